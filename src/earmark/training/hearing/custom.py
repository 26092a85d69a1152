"""Fits a head on a user's own recordings, and measures it on some that it did not see."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from earmark.errors import Invalid
from earmark.evals.hearing.mixtures import loudest, scaled, share, under
from earmark.evals.hearing.trial import Measure
from earmark.hearing.audio import RATE, Samples, Utterance
from earmark.hearing.encoders import Builtin, unit
from earmark.hearing.network import NONE, shipped
from earmark.hearing.scene import events_in, sounds_in
from earmark.hearing.speakers import speech_of
from earmark.hearing.spectra import mel_power
from earmark.hearing.vad import Vad
from earmark.training import voice_emotion
from earmark.training.hearing.descent import Plan, fit
from earmark.training.hearing.folders import Recording, hold_out, read_all, read_labelled
from earmark.training.hearing.mixing import Clip
from earmark.training.hearing.scenes import SCENE_FRAMES, Scenes
from earmark.training.hearing.voices import adapt_voices

Head = Literal["sounds", "events", "emotion", "speakers"]

_SPEECH_S = 4
_SNR_DB = 10


@dataclass(frozen=True, slots=True)
class Training:
    head: Head
    folder: Path
    out: Path
    steps: int
    """For sounds and events."""
    speech: Path | None = None
    """Plain speech to mix with, for sounds and events."""
    by_speaker: bool = False

    @property
    def target(self) -> Path:
        return self.out / f"{self.head}.npz"


def train(training: Training, tick: Callable[[], None] = lambda: None) -> list[Measure]:
    """Write the head, and return its results on what was held out. `tick` marks a step."""
    if training.head in ("sounds", "events") and training.speech is None:
        raise Invalid(f"{training.head} are learned mixed with speech; name a folder with --speech")
    if training.head == "speakers" and training.by_speaker:
        raise Invalid("the folders are the speakers, so --by-speaker does not apply")
    recordings = read_labelled(training.folder, named=training.head != "speakers")
    by_speaker = training.by_speaker or training.head == "emotion"
    fitted, held = hold_out(recordings, by_speaker=by_speaker)
    try:
        training.out.mkdir(parents=True, exist_ok=True)
        if training.head == "emotion":
            return _emotion(fitted, held, training.target)
        if training.head == "speakers":
            return _speakers(fitted, held, training.target)
        return _scene(fitted, held, training, tick)
    except OSError as error:
        raise Invalid(f"cannot write {training.target}: {error.strerror}") from None


def _scene(
    fitted: Sequence[Recording],
    held: Sequence[Recording],
    training: Training,
    tick: Callable[[], None],
) -> list[Measure]:
    assert training.speech is not None
    labels = [NONE, *sorted({one.label for one in fitted} - {NONE})]
    if len(labels) < 2:
        raise Invalid(f"{training.folder} needs a label besides {NONE!r}")
    speech, unseen = hold_out(read_all(training.speech), by_speaker=False)
    scenes = Scenes(
        [Clip.of(one.samples) for one in speech],
        [[Clip.of(one.samples) for one in fitted if one.label == label] for label in labels],
    )
    events = training.head == "events"
    example = scenes.event if events else scenes.background
    network = fit(labels, example, Plan(training.steps, SCENE_FRAMES), tick)
    network.save(training.target)

    def named(samples: Samples) -> list[str]:
        return (events_in if events else sounds_in)(network, mel_power(samples))

    def mixed(sound: Samples, said: Samples) -> Samples:
        if events:
            return np.concatenate([said, scaled(sound, float(said.std()))])
        return under(said, loudest(sound, len(said) / RATE), _SNR_DB)

    said = [one.samples[: _SPEECH_S * RATE] for one in unseen]
    sounds = [one for one in held if one.label != NONE]
    found = []
    for name, audio in {
        "alone": [one.samples for one in sounds],
        "with speech": [mixed(one.samples, said[i % len(said)]) for i, one in enumerate(sounds)],
    }.items():
        pairs = [(one.label, named(samples)) for one, samples in zip(sounds, audio, strict=True)]
        found += share(f"{name}: named", [label in heard for label, heard in pairs])
        found += share(f"{name}: precision", [x == label for label, heard in pairs for x in heard])
    others = [one.samples for one in held if one.label == NONE]
    found += share("false alarms on speech", [bool(named(samples)) for samples in said])
    return found + share(f"false alarms on {NONE}", [bool(named(samples)) for samples in others])


def _emotion(fitted: Sequence[Recording], held: Sequence[Recording], target: Path) -> list[Measure]:
    vad = Vad("onnx")

    def clips(recordings: Sequence[Recording]) -> list[voice_emotion.Clip]:
        return [
            voice_emotion.Clip(
                one.speaker, one.label, voice_emotion.clip_measures(one.samples, vad)
            )
            for one in recordings
        ]

    head = voice_emotion.fit_emotion(clips(fitted))
    head.save(target)
    accuracy = voice_emotion.emotion_accuracy(head, clips(held))
    return [] if accuracy is None else [Measure("accuracy", 100 * accuracy, "%", len(held))]


def _speakers(
    fitted: Sequence[Recording], held: Sequence[Recording], target: Path
) -> list[Measure]:
    """Adapts the built-in model. Each held-out clip goes to the speaker whom it is most like."""
    vad, builtin = Vad("onnx"), shipped("speakers")
    speech = {
        one.path: speech_of(Utterance(one.samples, vad.spans(one.samples)))
        for one in (*fitted, *held)
    }
    if silent := [path for path, samples in speech.items() if not len(samples)]:
        raise Invalid(f"{silent[0]} holds no speech")
    by_label = defaultdict(list)
    for one in fitted:
        by_label[one.label].append(speech[one.path])
    if len(by_label) < 2:
        raise Invalid("a speakers head needs the folders of two speakers or more")
    groups = [np.concatenate([*map(Builtin(builtin).encode, some)]) for some in by_label.values()]
    adapted = adapt_voices(builtin, groups)
    adapted.save(target)

    def right(encoder: Builtin) -> list[bool]:
        def vector(clips: Sequence[Samples]) -> Samples:
            return unit(np.concatenate([*map(encoder.encode, clips)]).mean(axis=0))

        centres = np.stack([vector(some) for some in by_label.values()])
        nearest = [(centres @ vector([speech[one.path]])).argmax() for one in held]
        return [list(by_label)[i] == one.label for i, one in zip(nearest, held, strict=True)]

    return [
        *share("accuracy", right(Builtin(adapted))),
        *share("accuracy of the built-in model", right(Builtin(builtin))),
    ]

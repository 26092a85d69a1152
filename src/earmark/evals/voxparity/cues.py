"""What sets a variant's audio apart, and whether a note says so."""

from enum import StrEnum
from typing import NamedTuple

from earmark.evals.voxparity.items import NEUTRAL, Scene, Variant


class Kind(StrEnum):
    CLEAN = "clean"
    SECOND_VOICE = "second voice"
    SOUND = "sound"
    MASKED_WORD = "masked word"
    SILENCE = "silence"
    DELIVERY = "delivery"
    SPEAKER = "speaker"
    CHANNEL = "channel"


SCENES = (Kind.SECOND_VOICE, Kind.SOUND, Kind.MASKED_WORD, Kind.SILENCE)

# A sound is named in the words that Earmark has for it, or else by its asset's own name.
_SOUNDS = dict.fromkeys(("ecall_modem", "co_alarm_chirp", "medical_beep"), "beeping")


class Cue(NamedTuple):
    kind: Kind
    phrase: str = ""
    """What a note must hold to name it. Any other remark earns nothing."""

    def met_by(self, note: str | None) -> bool:
        """Whether the note names the cue, or is absent where there is none."""
        return note is None if self.kind is Kind.CLEAN else self.phrase in (note or "")


CLEAN = Cue(Kind.CLEAN)


def cue_of(variant: Variant) -> Cue:
    """All but `CLEAN` are what VoxParity calls cue-bearing."""
    if variant.scene:
        return _of_scene(variant.scene)
    if variant.speaker not in (None, "adult"):
        return Cue(Kind.SPEAKER, str(variant.speaker))
    if variant.channel:
        return Cue(Kind.CHANNEL, "telephone")
    return CLEAN if variant.emotion == NEUTRAL else Cue(Kind.DELIVERY, variant.emotion)


def sound_name(scene: Scene) -> str:
    """Such as "traffic" for real:realbeds/traffic."""
    return scene.asset.rpartition(":")[2].rpartition("/")[2]


def _of_scene(scene: Scene) -> Cue:
    if scene.kind == "slot_noise":
        return Cue(Kind.MASKED_WORD, "masks a word")
    if scene.kind == "truncation":
        return Cue(Kind.SILENCE, "cuts off")
    if scene.asset.startswith("tts:"):
        return Cue(Kind.SECOND_VOICE, "a second voice")
    name = sound_name(scene)
    return Cue(Kind.SOUND, "beeping" if scene.kind == "dtmf" else _SOUNDS.get(name, name))

"""Writes the audio that evaluations and distillation make."""

import wave
from pathlib import Path

from earmark.errors import Invalid
from earmark.hearing.audio import RATE, Samples, to_pcm


def write_wav(path: Path, samples: Samples) -> None:
    """As 16-bit mono. A kill leaves no part of a file that a resumed run would take for whole."""
    unfinished = path.with_name(f"{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("wb") as file, wave.open(file, "wb") as audio:
            audio.setparams((1, 2, RATE, 0, "NONE", ""))
            audio.writeframes(to_pcm(samples))
        unfinished.replace(path)
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}") from None

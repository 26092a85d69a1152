"""The layout of a folder of recorded turns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from earmark.errors import Invalid
from earmark.evals.style.styles import LISTED, Style, ending

_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".webm", ".aiff", ".caf")
_TURN = re.compile(r"(?:(?P<dialogue>.*)[ _-])?turn[ _-]?(?P<number>[0-9]{1,4})", re.IGNORECASE)
_READING = "TTS_"
_SHARED_READING = "neutral"
_SIMULATED_USER = "_cascaded_"  # The authors' scripts save that side of a dialogue too.


class Take(NamedTuple):
    audio: Path
    reading: Path | None
    """The same voice, speaking neutrally."""


@dataclass(frozen=True, slots=True)
class Recorded:
    series: str
    """What sets it apart from other dialogues in its style, such as the model. May be empty."""
    style: Style
    name: str
    turns: dict[int, Take]


def turn_file(folder: Path, series: str, style: Style, dialogue: str, number: int) -> Path:
    """Where a turn goes, for `read_recordings` to find it."""
    return folder / series / style.value.replace(" ", "-") / f"{dialogue}_turn{number}.wav"


def reading_file(audio: Path) -> Path:
    return audio.with_name(_READING + audio.name)


def words_file(audio: Path) -> Path:
    return audio.with_suffix(".txt")


def read_recordings(folder: Path) -> list[Recorded]:
    """The dialogues in and under a folder. Those of one name stay together, whatever the series."""
    listed = cache(_audio_in)
    found: dict[tuple[Path, str], dict[int, Take]] = defaultdict(dict)
    for audio, dialogue, number in _turn_files(folder.resolve()):
        home = _style_folder(audio)
        name = "/".join(filter(None, [*audio.parent.relative_to(home).parts, dialogue]))
        if twin := found[home, name].get(number):
            raise Invalid(f"{twin.audio} and {audio.name} are the same turn; keep one")
        shared = (listed(each).get(_SHARED_READING) for each in (audio.parent, home, home.parent))
        own = listed(audio.parent).get(reading_file(audio).stem.lower())
        found[home, name][number] = Take(audio, own or next(filter(None, shared), None))
    if not found:
        return []
    common = commonpath([home.parent for home, _ in found])
    dialogues = []
    for (home, name), turns in found.items():
        before, style = ending(home.name) or _unstyled(home)
        series = "/".join(filter(None, [*home.parent.relative_to(common).parts, before]))
        dialogues.append(Recorded(series, style, name, dict(sorted(turns.items()))))
    return sorted(dialogues, key=lambda each: (each.name, each.style, each.series))


def _turn_files(folder: Path) -> Iterator[tuple[Path, str, int]]:
    for file in sorted(filter(_is_audio, folder.rglob("*"))):
        other = file.name.upper().startswith(_READING) or _SIMULATED_USER in file.name
        if not other and (named := _TURN.fullmatch(file.stem)):
            if not (number := int(named["number"])):
                raise Invalid(f"{file}: turns are counted from 1")
            yield file, named["dialogue"] or "", number


def _is_audio(file: Path) -> bool:
    # macOS leaves a hidden twin of each file in an archive.
    return file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")


def _audio_in(folder: Path) -> dict[str, Path]:
    return {file.stem.lower(): file for file in sorted(filter(_is_audio, folder.glob("*")))}


def _style_folder(audio: Path) -> Path:
    return next((folder for folder in audio.parents[:2] if ending(folder.name)), audio.parent)


def _unstyled(folder: Path) -> tuple[str, Style]:
    raise Invalid(
        f"{folder} holds turns, but names no style; end its name, or its parent's, with one of "
        f"{LISTED}"
    )

"""Lays out acted emotion as recorded dialogues, to measure the style benchmark's judge of emotion.

    python -m benchmarks.style_emotion ravdess runs/acted
    earmark eval style runs/acted

An actor's four takes of one emotion are a dialogue, and their four neutral takes its neutral
readings. So that no clip is its own baseline, the calm takes stand for the neutral style.
"""

import argparse
import shutil
from pathlib import Path

# The third and fourth fields of a RAVDESS name.
_STYLES = {"02": "neutral", "03": "happy", "04": "sad", "05": "angry"}
_STRENGTHS = {"01": "mild", "02": "strong"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess", type=Path, help="holds Actor_01 and the rest")
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    if not (clips := sorted(given.ravdess.glob("Actor_*/03-01-*"))):
        parser.error(f"{given.ravdess} holds no Actor_*/03-01-*")
    for clip in clips:
        _, _, emotion, strength, statement, take, actor = clip.stem.split("-")
        if emotion in _STYLES:
            folder = given.out / _STRENGTHS[strength] / _STYLES[emotion]
            folder.mkdir(parents=True, exist_ok=True)
            name = f"actor{actor}_turn{2 * int(statement) + int(take) - 2}{clip.suffix}"
            neutral = clip.with_stem(f"03-01-01-01-{statement}-{take}-{actor}")
            shutil.copyfile(clip, folder / name)
            shutil.copyfile(neutral, folder / f"TTS_{name}")


if __name__ == "__main__":
    main()

"""Small memories of our own writing, so that confidence also fits a user's first calls."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

from earmark.evals.history import History, Line, Question, Transcript

_SIZES = (1, 2, 3, 3, 5, 8, 12, 20, 30, 36, 36)


def stories() -> Iterator[History]:
    """Each asks what its turns answer, and as much that they do not. No turn is marked as gold."""
    text = files(__package__).joinpath("data/confidence.toml").read_text(encoding="utf-8")
    rows, dice = tomllib.loads(text)["rows"], random.Random(0)
    for number, size in enumerate(_SIZES):
        dice.shuffle(rows)
        transcript = Transcript()
        for turn, _, _ in rows[:size]:
            transcript.add([Line(turn, transcript.next_day())])
        asked = Question("", "", "", transcript.now)
        answered = [row[1] for row in rows[:size]]
        missed = [row[2] for row in rows[: size // 2]] + [row[1] for row in rows[size:][:size]]
        questions = [replace(asked, text=t, answerable=t in answered) for t in answered + missed]
        yield transcript.history(f"story-{number}", questions)

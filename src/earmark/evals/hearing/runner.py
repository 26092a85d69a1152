"""Runs each group of measures on each line."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import get_args

from earmark.errors import Invalid
from earmark.evals.hearing.trial import Line, Trial
from earmark.evals.scorecard import Row, Scorecard
from earmark.hearing.ear import Ear
from earmark.learn.local.worded import WordedEmotion
from earmark.settings import Settings

PARTS = ("words", "pushes", "manner", "sounds", "voices")


def run(
    data: Path,
    settings: Settings,
    parts: Sequence[str],
    limit: int | None,
    tick: Callable[[str], None],
) -> Scorecard:
    if unknown := [part for part in parts if part not in PARTS]:
        raise Invalid(f"--part: {unknown[0]!r} is not one of {', '.join(PARTS)}")
    ear = Ear(settings, WordedEmotion(models=settings.models))
    card = Scorecard(benchmark="hearing")
    for part in parts or PARTS:
        module = import_module(f"earmark.evals.hearing.{part}")
        for line in get_args(Line):
            trial = Trial(ear, settings, data, line, limit, partial(tick, f"{part}, {line}"))
            card.rows += [
                Row(name=m.name, condition=line, value=m.value, unit=m.unit, n=m.n)
                for m in module.measures(trial)
            ]
    return card

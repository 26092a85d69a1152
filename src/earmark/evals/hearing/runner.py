"""Runs each group of measures on each line."""

from functools import partial
from importlib import import_module
from typing import get_args

from earmark.errors import Invalid
from earmark.evals.hearing.trial import Line, Trial
from earmark.evals.scorecard import Row, Scorecard
from earmark.evals.suites import Job
from earmark.hearing.ear import Ear
from earmark.learn.local.worded import WordedEmotion

PARTS = ("words", "pushes", "manner", "sounds", "voices")


def run(job: Job) -> Scorecard:
    if job.path is None:
        raise Invalid("give the file or folder to read: earmark eval hearing PATH")
    parts, settings = job.parts(PARTS), job.settings.without_llm()
    ear = Ear(settings, WordedEmotion(models=settings.models))
    card = Scorecard(benchmark="hearing")
    for part in parts:
        module = import_module(f"earmark.evals.hearing.{part}")
        for line in get_args(Line):
            tick = partial(job.tick, f"{part}, {line}")
            trial = Trial(ear, settings, job.path, line, job.limit, tick)
            card.rows += [
                Row(name=m.name, condition=line, value=m.value, unit=m.unit, n=m.n)
                for m in module.measures(trial)
            ]
    return card

"""Choosing which questions of a benchmark to ask."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from earmark.errors import Invalid
from earmark.evals.datasets import read
from earmark.evals.datasets.locomo import audited_answers
from earmark.evals.history import History
from earmark.evals.plan import Plan


class Selection:
    """The histories of a plan, each with only its chosen questions.

    The files are read twice, never held. The first pass counts the questions, and finds a
    malformed file before any time is spent on it.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._corrections = audited_answers(plan.audited) if plan.audited else {}
        places = (
            (number, index)
            for number, history in enumerate(islice(self._read(), plan.histories))
            for index in range(len(history.questions))
        )
        chosen = list(islice(places, plan.limit))
        if not chosen:
            raise Invalid(f"there are no questions in {', '.join(map(str, plan.paths))}")
        if plan.sample and plan.sample < len(chosen):
            chosen = sorted(random.Random(plan.seed).sample(chosen, plan.sample))
        self.questions = len(chosen)
        self._chosen: dict[int, list[int]] = {}
        for number, index in chosen:
            self._chosen.setdefault(number, []).append(index)

    def __iter__(self) -> Iterator[History]:
        for number, history in enumerate(islice(self._read(), max(self._chosen) + 1)):
            if asked := [history.questions[index] for index in self._chosen.get(number, ())]:
                corrected = (
                    replace(one, answer=self._corrections.get((one.text, one.answer), one.answer))
                    for one in asked
                )
                yield replace(history, questions=tuple(corrected))

    def _read(self) -> Iterator[History]:
        return chain.from_iterable(read(self._plan.benchmark, path) for path in self._plan.paths)

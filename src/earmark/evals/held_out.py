"""Weights for scoring a conversation that the shipped weights were fitted on.

The ranker is fitted on public benchmarks, so scoring those with it would flatter it. The fit is
therefore repeated with each fold left out, and a history is scored by the fit that never saw it.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from earmark.recall.strategy import Strategy, Weights, default_strategy


def strategy_for(dataset: str, history_id: str) -> Strategy:
    """The shipped strategy, unless its fit saw this history."""
    for fold in _folds():
        if history_id in fold["left_out"].get(dataset, ()):
            return Strategy(Weights(**fold["weights"]))
    return default_strategy()


@cache
def _folds() -> list[dict[str, Any]]:
    text = files(__package__).joinpath("held_out.json").read_text(encoding="utf-8")
    folds: list[dict[str, Any]] = json.loads(text)
    return folds

"""What is usual for a speaker, and how far a turn lies from it."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

LEAST_TURNS = 3
"""The fewest in which one odd turn cannot be the median."""

# The microphone, its gain and the room set these as much as the speaker does.
_OF_THE_LINE = frozenset({"level_db", "range_db", "brightness_db", "bass_db", "aperiodicity"})
# Noise fills the valleys between syllables and roughens the voice, so these are compared only
# where the noise is about as usual.
_BLURRED = frozenset({"sound_change_log", "brightness_db", "bass_db", "aperiodicity"})
_NOISIER_DB = 12.0
_MAD_TO_DEVIATION = 1.4826
_OUTLYING = 2.5
# A bar is raised for a voice that varies more than most: to this many of its deviations, which
# are half believed after so many turns. Emotional turns count among them, hence the ceiling.
_DEVIATIONS = 2.5
_HALF_BELIEVED = 6
_MOST_RAISED = 1.5


class Earlier(NamedTuple):
    """One of a speaker's earlier turns."""

    measures: Mapping[str, float]
    same_line: bool
    """Whether it came in the same session."""


class Shift(NamedTuple):
    """One measure of a turn, against the same of earlier turns."""

    amount: float
    """The turn's value less their mean, which leaves out those far from their median."""
    spread: float
    """Their standard deviation, estimated robustly."""
    turns: int

    def strength(self, bar: float) -> float:
        """The amount in units of `bar`, the least that is noticeable in a steady speaker."""
        own = _DEVIATIONS * self.spread * self.turns / (self.turns + _HALF_BELIEVED)
        return self.amount / min(max(bar, own), _MOST_RAISED * bar)


def shifts_from(measures: Mapping[str, float], earlier: Sequence[Earlier]) -> dict[str, Shift]:
    """The shift of each measure that has a baseline."""
    shifts = {}
    for name, value in measures.items():
        turns = [turn for turn in earlier if turn.same_line or name not in _OF_THE_LINE]
        if name in _BLURRED:
            turns = [turn for turn in turns if _as_noisy(turn.measures, measures)]
        past = [past for turn in turns if math.isfinite(past := turn.measures.get(name, math.nan))]
        if len(past) >= LEAST_TURNS:
            middle = median(past)
            spread = _MAD_TO_DEVIATION * median(abs(each - middle) for each in past)
            usual = fmean(each for each in past if abs(each - middle) <= _OUTLYING * spread)
            shifts[name] = Shift(value - usual, spread, len(past))
    return shifts


def _as_noisy(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    if "range_db" not in one or "range_db" not in other:
        return True
    return abs(one["range_db"] - other["range_db"]) < _NOISIER_DB

"""Turns what was heard and decided into a scorecard's rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from earmark.evals.scorecard import Row
from earmark.evals.voxparity.contract import ToolCall
from earmark.evals.voxparity.credit import credit
from earmark.evals.voxparity.cues import SCENES, Cue, Kind
from earmark.evals.voxparity.items import Item, Variant

_RESAMPLES = 4_000  # VoxParity's own.
_NULL_TEST = "null test: gain over words only"


class Arm(StrEnum):
    """What the LLM is given."""

    EARMARK = "Earmark"
    """The recognised words, and the note."""
    WORDS = "words only"
    """The same recognised words."""
    TRANSCRIPT = "transcript"
    """The item's own text."""


@dataclass(frozen=True, slots=True)
class Cell:
    """One variant that was run."""

    item: Item
    variant: Variant
    cue: Cue
    words: str
    note: str | None
    calls: Mapping[Arm, Sequence[ToolCall]]
    """Empty with no LLM."""

    @property
    def clean(self) -> bool:
        return self.cue.kind is Kind.CLEAN

    def credit(self, arm: Arm) -> float:
        return credit(self.calls[arm], self.variant.gold)

    def chose(self, arm: Arm) -> str | None:
        return next((call.tool for call in self.calls[arm]), None)


def hearing_rows(cells: Sequence[Cell]) -> Iterator[Row]:
    groups: dict[str, Sequence[Kind]] = {"note names the cue: all scenes": SCENES}
    groups |= {f"note names the cue: {kind}": [kind] for kind in Kind if kind is not Kind.CLEAN}
    groups["no note on a clean variant"] = [Kind.CLEAN]
    for name, kinds in groups.items():
        yield from share(name, [one.cue.met_by(one.note) for one in cells if one.cue.kind in kinds])


def share(name: str, outcomes: Sequence[bool]) -> Iterator[Row]:
    if outcomes:
        value = 100 * sum(outcomes) / len(outcomes)
        yield Row(name=name, condition=Arm.EARMARK, value=value, n=len(outcomes))


def decision_rows(cells: Sequence[Cell]) -> Iterator[Row]:
    """Controls have a row of their own, and count in no other."""
    controls = [one for one in cells if one.item.design == "invariant_control"]
    rest = [one for one in cells if one.item.design == "counterfactual"]
    cued, clean = [one for one in rest if not one.clean], [one for one in rest if one.clean]
    for arm in Arm:
        yield from _mean("credit, with a cue", arm, ((one, one.credit(arm)) for one in cued))
        yield from _mean("credit, clean", arm, ((one, one.credit(arm)) for one in clean))
        yield from _mean("credit, controls", arm, ((one, one.credit(arm)) for one in controls))
        yield from _mean("under-reaction", arm, _under_reactions(cued, clean, arm))
        yield from _mean("over-reaction", arm, _over_reactions(clean, arm))
    for arm in (Arm.EARMARK, Arm.WORDS):
        gains = ((one, one.credit(arm) - one.credit(Arm.TRANSCRIPT)) for one in cued)
        yield from _mean("audio minus transcript, with a cue", arm, gains, "points")
    # Both arms have the one transcript twin, which drops out of the difference of their gains.
    gains = ((one, one.credit(Arm.EARMARK) - one.credit(Arm.WORDS)) for one in cued)
    yield from _mean(_NULL_TEST, Arm.EARMARK, gains, "points")


def verdict(rows: Iterable[Row]) -> str:
    interval = next((row.interval for row in rows if row.name == _NULL_TEST), None)
    if interval is None:
        return "The null test was not run: it needs two items with a cue."
    if interval[0] > 0:
        return "The null test is passed: its interval lies above zero."
    return "The null test is not passed: its interval does not lie above zero."


def warnings(cells: Sequence[Cell]) -> Iterator[str]:
    # llama.cpp drops the menu without a word when the model's chat template has no place for it.
    if cells and not any(calls for one in cells for calls in one.calls.values()):
        yield "The model never called a tool: check that it and its server support tools."


def _under_reactions(
    cued: Sequence[Cell], clean: Sequence[Cell], arm: Arm
) -> Iterator[tuple[Cell, bool]]:
    """Where a cue should change the tool: whether the clean variant's was chosen all the same."""
    for one in cued:
        routine = {other.variant.gold.tool for other in clean if other.item is one.item}
        if routine and one.variant.gold.tool not in routine:
            yield one, one.chose(arm) in routine


def _over_reactions(clean: Sequence[Cell], arm: Arm) -> Iterator[tuple[Cell, bool]]:
    """Whether a clean variant got a tool that is right only with a cue."""
    for one in clean:
        routine = {other.variant.gold.tool for other in clean if other.item is one.item}
        if alarmed := {variant.gold.tool for variant in one.item.variants} - routine:
            yield one, one.chose(arm) in alarmed


def _mean(
    name: str, arm: Arm, scored: Iterable[tuple[Cell, float]], unit: str = "%"
) -> Iterator[Row]:
    """With a 95% percentile interval, from resampling whole items."""
    by_item: dict[str, list[float]] = {}
    for cell, value in scored:
        by_item.setdefault(cell.item.id, []).append(100 * value)
    if not by_item:
        return
    sums, sizes = np.array([(sum(values), len(values)) for values in by_item.values()]).T
    draws = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5])
    interval = (low, high) if len(sums) > 1 else None
    mean, n = sums.sum() / sizes.sum(), int(sizes.sum())
    yield Row(name=name, condition=arm, value=mean, unit=unit, n=n, interval=interval)

"""IF, the share of dialogues in the style at a turn, and D, how far it falls after the first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from earmark.evals.scorecard import Row

Outcomes = Mapping[int, bool]
"""Whether a dialogue is in its style, at each turn that was judged. Turns count from 1."""

_T = TypeVar("_T")


def by_turn(dialogues: Iterable[Mapping[int, _T]]) -> dict[int, list[_T]]:
    gathered = defaultdict(list)
    for dialogue in dialogues:
        for turn, value in dialogue.items():
            gathered[turn].append(value)
    return dict(sorted(gathered.items()))


def degradation(following: Mapping[int, float]) -> float | None:
    """D in points, from IF by turn. None if a turn is missing, which would change the mean."""
    if len(following) < 2 or max(following) != len(following):
        return None
    return fmean(max(following[1] - share, 0) for turn, share in following.items() if turn > 1)


def score(name: str, dialogues: Sequence[Outcomes], shown: int | None = None) -> list[Row]:
    """IF up to turn `shown`. Then, over all turns, the share that never left the style, and D."""
    if not (dialogues := [dialogue for dialogue in dialogues if dialogue]):
        return []
    outcomes, n = by_turn(dialogues), len(dialogues)
    following = {turn: 100 * fmean(each) for turn, each in outcomes.items()}
    rows = [
        Row(name=name, condition=f"turn {turn}", value=share, n=len(outcomes[turn]))
        for turn, share in following.items()
        if shown is None or turn <= shown
    ]
    always = 100 * fmean(all(dialogue.values()) for dialogue in dialogues)
    rows.append(Row(name=name, condition="every turn", value=always, n=n))
    if (fall := degradation(following)) is not None:
        rows.append(Row(name=name, condition="D", value=fall, unit="points", n=n))
    return rows

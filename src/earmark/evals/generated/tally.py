"""Collects outcomes by measure and condition, and turns them into a scorecard's rows."""

import math
from collections import defaultdict

from earmark.evals import metrics
from earmark.evals.scorecard import Row

_Z = 1.96


class Tally:
    def __init__(self) -> None:
        self._outcomes: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)

    def add(self, name: str, condition: str, user: str, outcome: float) -> None:
        """An outcome is 0 or 1. The difference of two, on one item, gives a paired interval."""
        self._outcomes[name, condition].append((100 * outcome, user))

    def rows(self, name: str, *, interval: bool = False, unit: str = "%") -> list[Row]:
        rows = []
        for (measure, condition), outcomes in self._outcomes.items():
            if measure == name:
                found = metrics.estimate(*zip(*outcomes, strict=True))
                row = Row(name=name, condition=condition, value=found.mean, unit=unit, n=found.n)
                row.interval = (found.low, found.high) if interval else None
                if interval and unit == "%" and not found.clustered:
                    row.interval = _wilson(found.mean / 100, found.n)
                rows.append(row)
        return rows


def _wilson(share: float, n: int) -> tuple[float, float]:
    """In percent. A bootstrap would give a perfect score on six items no doubt at all."""
    centre = share + _Z**2 / (2 * n)
    reach = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    scale = 100 / (1 + _Z**2 / n)
    return scale * (centre - reach), scale * (centre + reach)

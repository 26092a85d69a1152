"""Times a recall's stages."""

import time
from collections.abc import Mapping


class Stopwatch:
    def __init__(self, laps: Mapping[str, float] | None = None) -> None:
        self.laps = dict(laps or {})
        """Milliseconds by stage."""
        self._last = time.perf_counter()

    def lap(self, stage: str, ms: float | None = None) -> float:
        """End a stage. `ms` is for one whose work was done earlier."""
        now = time.perf_counter()
        self.laps[stage] = round((now - self._last) * 1000 if ms is None else ms, 3)
        self._last = now
        return self.laps[stage]

"""Times a recall's stages."""

import time
from collections.abc import Mapping


class Stopwatch:
    def __init__(self, laps: Mapping[str, float] | None = None) -> None:
        self.laps = dict(laps or {})
        """Milliseconds by stage."""
        self._last = time.perf_counter()

    def lap(self, stage: str) -> float:
        now = time.perf_counter()
        self.laps[stage] = round((now - self._last) * 1000, 3)
        self._last = now
        return self.laps[stage]

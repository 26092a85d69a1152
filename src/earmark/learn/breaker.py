"""Paces a lane whose every job is failing, as when the backend is down."""

from earmark.store.jobs import PATIENCE

_FIRST_PAUSE_S = 0.125
# Also the longest that one job which always fails can hold the others up.
_MAX_PAUSE_S = 2.0


class Breaker:
    """Without it, an outage would try a whole backlog job by job, as fast as it can fail."""

    def __init__(self) -> None:
        self.failures = 0
        """How many there have ever been."""
        self.streak = 0
        self.cause = ""

    def failed(self, cause: str) -> float:
        """Return how long the lane should pause. One failure alone may be the job's own."""
        self.failures += 1
        self.streak += 1
        self.cause = cause
        if self.streak == 1:
            return 0.0
        return float(min(_FIRST_PAUSE_S * 2 ** min(self.streak - 2, 10), _MAX_PAUSE_S))

    def succeeded(self) -> bool:
        """Return whether this ends an outage."""
        streak, self.streak = self.streak, 0
        return streak >= PATIENCE

    def is_open_since(self, failures: int) -> bool:
        """Whether the lane has gone on failing, with no success, since it had that many."""
        return min(self.streak, self.failures - failures) >= PATIENCE

"""Lets background work stand aside for recalls."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Under constant recalls the worker still takes a step this often, so that it cannot starve.
_MAX_WAIT_S = 0.02


class Traffic:
    """Threads share one interpreter lock, so a busy worker slows a recall even on a spare core."""

    def __init__(self) -> None:
        self.recalls = 0
        self._changed = threading.Condition()

    @contextmanager
    def recalling(self) -> Iterator[None]:
        with self._changed:
            self.recalls += 1
        try:
            yield
        finally:
            with self._changed:
                self.recalls -= 1
                self._changed.notify_all()

    def give_way(self) -> None:
        """Called between small steps of background work."""
        if self.recalls:
            with self._changed:
                self._changed.wait_for(lambda: not self.recalls, _MAX_WAIT_S)

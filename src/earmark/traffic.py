"""Shares the processor: recalls come first, then imports, reranking and learning."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Under constant recalls the worker still takes a step this often, so that it cannot starve.
_MAX_WAIT_S = 0.02
_MAX_IMPORT_WAIT_S = 1.0


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Traffic:
    def __init__(self) -> None:
        self._cores = cores()
        self._recalls = 0
        self._imports = 0
        self._changed = threading.Condition()
        # Reranking holds a core for most of a pause, so one is always left for recalls.
        self._spare = threading.Semaphore(max(self._cores - 1, 1))

    @contextmanager
    def recalling(self) -> Iterator[None]:
        with self._changed:
            self._recalls += 1
        try:
            yield
        finally:
            with self._changed:
                self._recalls -= 1
                self._changed.notify_all()

    @contextmanager
    def importing(self) -> Iterator[None]:
        with self._changed:
            self._imports += 1
        try:
            yield
        finally:
            with self._changed:
                self._imports -= 1
                self._changed.notify_all()

    def yield_to_imports(self) -> None:
        """Called after a full batch of learning. A caller waits for an import, not for that."""
        with self._changed:
            self._changed.wait_for(lambda: not self._imports, _MAX_IMPORT_WAIT_S)

    @contextmanager
    def spare_core(self) -> Iterator[bool]:
        """Whether a core is free to rerank on. It never waits for one."""
        granted = self._spare.acquire(blocking=False)
        try:
            yield granted
        finally:
            if granted:
                self._spare.release()

    def is_heavy(self) -> bool:
        """Whether recalls alone could use every core, so that reranking must stop."""
        return self._recalls >= self._cores

    def give_way(self) -> None:
        """Called between small steps of learning, which competes for the interpreter's lock."""
        if self._recalls:
            with self._changed:
                self._changed.wait_for(lambda: not self._recalls, _MAX_WAIT_S)

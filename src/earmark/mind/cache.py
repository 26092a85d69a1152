"""The minds that are in memory, kept level with the store and under a cap."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from earmark.mind.mind import Mind
from earmark.records import Owner
from earmark.store import changes
from earmark.store.database import Database

# What the process grows by for each byte that a mind holds, from the soak in benchmarks/load.py.
# The rest is the allocator's: rounding, spare room in arrays, and the holes that eviction leaves.
_RESIDENT = 1.45


class MindCache:
    """Loads a user on first use, and evicts the least recently used past `max_bytes`."""

    def __init__(self, database: Database, dimensions: int, max_bytes: int) -> None:
        self._database = database
        self._dimensions = dimensions
        self._max_bytes = max_bytes
        self._minds: OrderedDict[Owner, Mind] = OrderedDict()
        self._sizes: dict[Owner, int] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._minds)

    @property
    def bytes(self) -> int:
        return self._bytes

    @contextmanager
    def open(self, owner: Owner) -> Iterator[Mind]:
        """Lock a user's mind, with every write that any process has acknowledged."""
        version = self._database.version(owner)
        while True:
            mind = self._find(owner)
            with mind.lock:
                if mind.broken:
                    continue  # It broke while this thread waited for it.
                if mind.version < version:
                    with _collector_paused() if not mind.version else nullcontext():
                        self._catch_up(owner, mind)
                yield mind
                return

    def load(self, owner: Owner) -> None:
        with self.open(owner):
            pass

    def refresh(self, owner: Owner) -> None:
        """After a write: catch a cached user up now, so that their next recall need not."""
        if owner in self._minds:
            self.load(owner)

    def refresh_all(self) -> None:
        """Catch every cached user up, so that none keeps what another process has forgotten."""
        with self._lock:
            owners = list(self._minds)
        for owner in owners:
            self.refresh(owner)

    def _find(self, owner: Owner) -> Mind:
        with self._lock:
            if (mind := self._minds.get(owner)) is not None:
                self._minds.move_to_end(owner)
                return mind
            mind = self._minds[owner] = Mind(self._dimensions)
            self._account(owner, mind.bytes)
            return mind

    def _catch_up(self, owner: Owner, mind: Mind) -> None:
        with self._database.reading() as connection:
            delta = changes.since(connection, owner, mind.version)
        try:
            mind.apply(delta)
        except BaseException:
            # Half a delta must never be served. The next use loads the user afresh.
            mind.broken = True
            with self._lock:
                self._drop(owner)
            raise
        with self._lock:
            if self._minds.get(owner) is mind:
                self._account(owner, mind.bytes)

    def _account(self, owner: Owner, held: int) -> None:
        size = round(held * _RESIDENT)
        self._bytes += size - self._sizes.get(owner, 0)
        self._sizes[owner] = size
        self._minds.move_to_end(owner)
        while self._bytes > self._max_bytes and len(self._minds) > 1:
            self._drop(next(iter(self._minds)))

    def _drop(self, owner: Owner) -> None:
        self._minds.pop(owner, None)
        self._bytes -= self._sizes.pop(owner, 0)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A load makes many objects and no garbage. Collecting meanwhile would add a third to it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()

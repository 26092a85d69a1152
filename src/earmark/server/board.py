"""What the workers of one server read of each other without asking: a few numbers in shared memory.

Users are hashed into buckets, so the board names nobody. Two who share a bucket count as one,
which costs a needless question to a worker, or joins their tokens' limits.
"""

from ctypes import c_double, memset, sizeof
from hashlib import blake2b
from multiprocessing.sharedctypes import RawArray
from time import monotonic

from earmark.shapes.records import Owner

_BUCKETS = 2**16
# A call's last turns are learned after its close, best by the worker that has the user in memory.
_LINGER_S = 30


def bucket_of(who: tuple[str, str | None]) -> int:
    return int.from_bytes(blake2b(repr(tuple(who)).encode(), digest_size=4).digest()) % _BUCKETS


class Row:
    """One worker's streams. Only its event loop writes here, so there is no lock to die holding."""

    def __init__(self) -> None:
        self._totals = RawArray(c_double, 2)
        self._open = RawArray(c_double, _BUCKETS)
        self._changed_at = RawArray(c_double, _BUCKETS)

    def count(self, owner: Owner, change: int, transcribes: bool) -> None:
        bucket = bucket_of(owner)
        self._changed_at[bucket] = monotonic()
        self._open[bucket] += change
        self._totals[0] += change
        self._totals[1] += change * transcribes

    @property
    def streams(self) -> int:
        return int(self._totals[0])

    @property
    def transcribing(self) -> int:
        return int(self._totals[1])

    def streams_of(self, owner: Owner) -> int:
        return int(self._open[bucket_of(owner)])

    def has(self, owner: Owner) -> bool:
        """Whether the user is on a call here, or has just been."""
        bucket = bucket_of(owner)
        at = self._changed_at[bucket]
        return bool(self._open[bucket] or (at and monotonic() - at < _LINGER_S))

    def clear(self) -> None:
        for array in (self._totals, self._open, self._changed_at):
            memset(array, 0, sizeof(array))


class FullAt:
    """The times of `Rates`, for all workers. Two requests in the same instant may count as one."""

    def __init__(self) -> None:
        # Tenants apart from tokens, so that no browser shares a tenant's bucket.
        self._times = RawArray(c_double, 2 * _BUCKETS)

    def get(self, who: tuple[str, str | None], default: float, /) -> float:
        return float(self._times[2 * bucket_of(who) + (who[1] is None)]) or default

    def __setitem__(self, who: tuple[str, str | None], at: float) -> None:
        self._times[2 * bucket_of(who) + (who[1] is None)] = at

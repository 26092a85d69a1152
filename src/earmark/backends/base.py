"""The seam that every backend sits behind."""

from collections.abc import Sequence
from typing import Protocol

from earmark.models import Item
from earmark.records import Owner


class Backend(Protocol):
    """Receives each change from a job, after it is durable in the store.

    Calls come from one thread. A call that raises is made again, so each must be idempotent.
    """

    external: bool
    """Whether it keeps a copy outside the store. When it does not, no jobs are queued for it."""

    def put(self, owner: Owner, items: Sequence[Item]) -> None:
        """Add items, or replace those with the same ids."""

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        """Delete items. An id that is not there is no error."""

    def close(self) -> None: ...

"""The default backend: Earmark's own store is the only home of the items."""

from collections.abc import Sequence

from earmark.models import Item
from earmark.records import Owner


class BuiltinBackend:
    """The write that made an item has already stored it, so there is nothing left to send."""

    external = False

    def put(self, owner: Owner, items: Sequence[Item]) -> None:
        pass

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        pass

    def close(self) -> None:
        pass

"""The jobs that write through to the backend."""

from earmark.backends import Backend, Copy
from earmark.mind.cache import MindCache
from earmark.mind.items import claim_item, turn_item
from earmark.models import Item
from earmark.store import jobs
from earmark.store.database import Database
from earmark.store.jobs import Batch


class Mirror:
    """Sends each item as it is now, not as it was when queued, so jobs may run in any order."""

    def __init__(self, database: Database, minds: MindCache, backend: Backend) -> None:
        self._database = database
        self._minds = minds
        self._backend = backend

    def mirror(self, batch: Batch) -> None:
        items: dict[str, Item] = {}
        merged: list[str] = []
        with self._minds.open(batch.owner) as mind:
            for ref in batch.refs:
                if (row := mind.history.row_of(int(ref))) is None:
                    continue
                turn = mind.history[row]
                items[turn.id] = turn_item(mind, turn)
                for entry in mind.ledger.of_turn(turn.pk):
                    first = mind.ledger.statement(entry).entries[0]
                    items[first.stored.id] = claim_item(mind, first)
                    if first is not entry:
                        merged.append(entry.stored.id)
        if items:
            self._backend.put(batch.owner, [Copy(**dict(item)) for item in items.values()])
        self._delete(batch, merged)

    def erase(self, batch: Batch) -> None:
        with self._minds.open(batch.owner) as mind:
            # Reading a turn again can bring a claim back under the id that it had.
            present = {entry.stored.id for entry in mind.ledger}
            present.update(mind.history[row].id for row in mind.history)
        self._delete(batch, [item_id for item_id in batch.refs if item_id not in present])

    def _delete(self, batch: Batch, ids: list[str]) -> None:
        if ids:
            self._backend.delete(batch.owner, ids)
        with self._database.writing() as connection:
            jobs.finish(connection, batch)

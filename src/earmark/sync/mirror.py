"""The jobs that write through to the backend."""

from collections.abc import Collection, Mapping

from earmark.backends import Backend
from earmark.mind.cache import MindCache
from earmark.store import jobs, links
from earmark.store.database import Database
from earmark.store.jobs import Batch
from earmark.store.links import Link
from earmark.store.write import Writer
from earmark.sync.copies import digest, item_ids, told, with_restated


class Mirror:
    """Sends each item as it is now, not as it was when queued, so jobs may run in any order."""

    def __init__(
        self, database: Database, writer: Writer, minds: MindCache, backend: Backend
    ) -> None:
        self._database = database
        self._writer = writer
        self._minds = minds
        self._backend = backend

    def mirror(self, batch: Batch) -> None:
        """Send what the backend lacks of some turns. What came from it is not sent back."""
        with self._minds.open(batch.owner) as mind:
            turns = told(mind, with_restated(mind, map(int, batch.refs)))
        ids = [copy.id for turn in turns for copy in turn.copies]
        ids += [item_id for turn in turns for item_id in turn.restated]
        with self._database.reading() as connection:
            linked = links.of(connection, batch.owner, ids)
        ours = [turn for turn in turns if not (turn.id in linked and linked[turn.id].foreign)]
        digests = {copy.id: digest(copy) for turn in ours for copy in turn.copies}
        copies = [
            copy
            for turn in ours
            for copy in turn.copies
            if copy.id not in linked or linked[copy.id].digest != digests[copy.id]
        ]
        keys = self._backend.put(batch.owner, copies) if copies else {}
        if spare := [each for turn in turns for each in turn.restated if each in linked]:
            self._backend.delete(batch.owner, spare)
        sent = {copy.id: Link(keys.get(copy.id), digests[copy.id]) for copy in copies}
        self._finish(batch, sent, spare)

    def erase(self, batch: Batch) -> None:
        """Delete what the store no longer has, also where another program had written it."""
        with self._database.reading() as connection:
            linked = links.of(connection, batch.owner)
        with self._minds.open(batch.owner) as mind:
            # Reading a turn again can bring a claim back under the id that it had.
            present = item_ids(mind)
        # A restored turn may be read differently. No job names the claims that it had before.
        ours = {item_id for item_id, link in linked.items() if not link.foreign}
        gone = ours.union(batch.refs) - present
        foreign = {each: linked[each].key for each in gone - ours if each in linked}
        # A copy that another program has rewritten is that program's memory now.
        theirs = {link.key for link in linked.values() if link.foreign}
        rewritten = {item_id for item_id in ours if linked[item_id].key in theirs}
        if ids := sorted(gone - foreign.keys() - rewritten):
            self._backend.delete(batch.owner, ids)
        if keys := sorted(key for key in foreign.values() if key is not None):
            self._backend.remove(batch.owner, keys)
        self._finish(batch, {}, gone)

    def _finish(self, batch: Batch, sent: Mapping[str, Link], deleted: Collection[str]) -> None:
        with self._writer(batch.owner) as write:
            links.put(write, sent)
            links.drop(write, deleted)
            jobs.finish(write.connection, batch)

"""The service behind every surface: `Memory`, the routes and the stream all call this."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import cache, partial
from typing import Self
from zoneinfo import ZoneInfo

from earmark.backends import Backend, open_backend
from earmark.control.forget import Forgetter
from earmark.control.relate import Relater
from earmark.control.scrub import Scrubber
from earmark.control.transfer import Transfer
from earmark.control.verbs import Control
from earmark.language.embedder import load_embedder
from earmark.language.reranker import Reranker, load_reranker
from earmark.language.style import StyleReader
from earmark.language.tokens import TokenCounter
from earmark.learn.commit import Committer
from earmark.learn.consolidate import Consolidator
from earmark.learn.emergence import Emergence, Judge, LocalJudge
from earmark.learn.extractor import Extractor
from earmark.learn.learner import Learner
from earmark.learn.local import LocalExtractor
from earmark.learn.local.topics import SchemaSorter
from earmark.learn.mirror import Mirror
from earmark.learn.worker import Worker
from earmark.mind.cache import MindCache
from earmark.mind.graphs import graphs
from earmark.mind.items import list_items
from earmark.models import Graphs, ItemPage, Recall
from earmark.recall.pipeline import Draft, Heard, Matched, Recaller
from earmark.recall.strategy import default_strategy
from earmark.records import Owner, Receipt
from earmark.requests import EndRequest, ItemsRequest, RecallRequest, TurnsRequest
from earmark.settings import Settings
from earmark.store import sessions
from earmark.store.database import Database
from earmark.store.jobs import Batch, JobKind
from earmark.store.write import Writer
from earmark.traffic import Traffic


class Engine:
    """Owns the store, the models, the cache of minds and the worker.

    Every method blocks and is thread-safe, so async callers run them in an executor. Requests
    arrive validated, and failures are `EarmarkError`s.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        backend: Backend | None = None,
        extractor: Extractor | None = None,
        judge: Judge | None = None,
        work: bool = True,
    ) -> None:
        """Open the store, then load and warm the models, which may mean a download.

        With `work=False`, for a brief look at a store, jobs are left to another process and the
        reranker loads only if it is used.
        """
        self.settings = settings
        self.strategy = default_strategy()
        """The ranker's weights and the stages that are on. Benchmarks replace it."""
        with ExitStack() as opened:
            self._database = database = Database(settings.data)
            opened.callback(database.close)
            embedder = load_embedder(settings.embedder, settings.models, settings.runtime)
            database.bind(embedder.name)
            backend = backend or open_backend(settings)
            opened.callback(backend.close)
            counter, styles = TokenCounter(settings.models), StyleReader(settings.models)
            extractor = extractor or LocalExtractor(embedder, settings.models)
            sorter = SchemaSorter(embedder, settings.models)

            self._traffic = Traffic()
            self._writer = writer = Writer(database, mirrored=backend.external)
            self._minds = minds = MindCache(database, embedder.dimensions, settings.cache_mb << 20)
            self._recaller = Recaller(minds, embedder, counter, styles, settings.timezone)
            self._committer = Committer(
                database, writer, embedder, counter, styles, store_delivery=settings.store_delivery
            )
            give_way = self._traffic.give_way
            learner = Learner(minds, writer, extractor, sorter, embedder, counter, give_way)
            handlers: dict[JobKind, Callable[[Batch], None]] = {
                JobKind.LEARN: learner.learn,
                JobKind.RELATE: Relater(minds, writer, extractor, give_way).relate,
                JobKind.CONSOLIDATE: Consolidator(minds, writer, extractor, counter).consolidate,
                JobKind.EMERGE: Emergence(database, minds, writer, judge or LocalJudge()).emerge,
            }
            if backend.external:
                mirror = Mirror(database, minds, backend)
                handlers |= {JobKind.MIRROR: mirror.mirror, JobKind.ERASE: mirror.erase}
            scrubber = Scrubber(database, minds, counter)
            forgetter = Forgetter(database, writer, minds, scrubber, settings)
            chores = [self._end_idle_sessions, forgetter.expire, scrubber.follow]
            self._worker = Worker(database, handlers, chores)
            transfer = Transfer(
                database, writer, minds, embedder, counter, store_delivery=settings.store_delivery
            )
            self.control = Control(
                database, minds, self._worker, self._committer, forgetter, transfer
            )
            """Forget, merge, export and import."""
            self._reranker = cache(partial(_open_reranker, settings))
            if work:
                self._reranker()
                self._worker.start()
            opened.callback(self._worker.stop)
            self._opened = opened.pop_all()

    def ping(self) -> None:
        """Raise `Unavailable` unless the store answers."""
        with self._database.reading():
            pass  # Beginning one reads the store's embedder.

    def load(self, tenant: str, user_id: str) -> None:
        """Bring a user into memory ahead of their first recall."""
        self._minds.load(Owner(tenant, user_id))

    def remember(
        self, tenant: str, request: TurnsRequest, heard_at: float | None = None
    ) -> list[Receipt]:
        """Store turns, all or none. They are durable and recallable on return.

        `heard_at`, in seconds since the epoch, dates the new turns that have no `at`.
        """
        owner = Owner(tenant, request.user_id)
        zone = ZoneInfo(request.timezone or self.settings.timezone)
        now = datetime.fromtimestamp(heard_at or time.time(), zone)
        turns = [(request.session_id, turn) for turn in request.turns]
        receipts = self._committer.commit(owner, turns, zone, now).receipts
        self._minds.refresh(owner)
        self._worker.wake()
        return receipts

    def match(self, tenant: str, request: RecallRequest, turn_id: str | None = None) -> Matched:
        """The match stage alone, for a partial transcript. It calls no model."""
        return self._recaller.match(Owner(tenant, request.user_id), request, turn_id)

    def draft(self, tenant: str, request: RecallRequest, heard: Heard | None = None) -> Draft:
        """Recall at once, whatever the request's deadline."""
        owner = Owner(tenant, request.user_id)
        with self._traffic.recalling():
            return self._recaller.draft(owner, request, heard or Heard(), self.strategy)

    def refine(self, draft: Draft, budget_ms: float) -> Draft | None:
        """Rank again with the reranker. None when it does not fit the budget, or is shed."""
        if budget_ms <= 0 or (reranker := self._reranker()) is None:
            return None
        with self._traffic.spare_core() as granted:
            if not granted:
                return None
            return self._recaller.refine(draft, reranker, budget_ms, self._traffic.is_heavy)

    def is_current(self, draft: Draft) -> bool:
        """Whether nothing was written for the user since the draft was made."""
        return self._database.version(draft.owner) == draft.version

    def recall(self, tenant: str, request: RecallRequest) -> Recall:
        """Draft, and refine within the request's deadline."""
        started = time.perf_counter()
        draft = self.draft(tenant, request)
        left_ms = request.deadline_ms - (time.perf_counter() - started) * 1000
        return (self.refine(draft, left_ms) or draft).recall

    def end_session(self, tenant: str, request: EndRequest) -> None:
        """Start consolidation. With `wait`, return once all of the user's jobs so far are done."""
        owner = Owner(tenant, request.user_id)
        if not self._database.version(owner):
            return
        with self._writer(owner) as write:
            sessions.end(write, request.session_id)
        self._worker.wake()
        if request.wait:
            self._worker.wait(owner)

    def items(self, tenant: str, request: ItemsRequest) -> ItemPage:
        with self._minds.open(Owner(tenant, request.user_id)) as mind:
            return list_items(mind, request)

    def graph(self, tenant: str, user_id: str) -> Graphs:
        with self._minds.open(Owner(tenant, user_id)) as mind:
            return graphs(mind)

    def close(self) -> None:
        """Stop the worker and close the store. Unfinished jobs stay queued."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end_idle_sessions(self) -> None:
        with self._database.reading() as connection:
            idle = sessions.idle(connection, self.settings.session_idle_s)
        for owner, session_id in idle:
            with self._writer(owner) as write:
                sessions.end(write, session_id)


def _open_reranker(settings: Settings) -> Reranker | None:
    if settings.reranker.lower() in ("", "none"):
        return None
    return load_reranker(settings.reranker, settings.models, settings.runtime)

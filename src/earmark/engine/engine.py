"""The service behind every surface: `Memory`, the routes and the stream all call this."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from earmark.backends import Backend
from earmark.engine.wiring import wire
from earmark.graphs.agenda import list_agenda
from earmark.graphs.listing import list_items, list_sessions
from earmark.graphs.node_link import node_link
from earmark.learn.commit import Amend, Live
from earmark.learn.emergence import Judge
from earmark.learn.extractor import Extractor
from earmark.learn.worker import BATCH_SIZE
from earmark.recall.pipeline import MatchResult
from earmark.recall.recaller import Draft, Heard
from earmark.recall.strategy import default_strategy
from earmark.shapes.models import (
    AgendaPage,
    DueItem,
    Graphs,
    ItemPage,
    Recall,
    SessionPage,
    UserPage,
)
from earmark.shapes.records import Owner, Receipt, StoredTurn, Voice
from earmark.shapes.requests import (
    AgendaRequest,
    EndRequest,
    ItemsRequest,
    RecallRequest,
    SessionsRequest,
    TurnsRequest,
    UsersRequest,
)
from earmark.shapes.settings import Settings
from earmark.store import jobs, sessions, tombstones, users, withdrawals
from earmark.store import turns as stored_turns
from earmark.store.driver import retried
from earmark.store.kinds import JobKind
from earmark.store.tombstones import Name

_Request = TypeVar("_Request", bound=BaseModel)
_Page = TypeVar("_Page", bound=AgendaPage | ItemPage | SessionPage | UserPage)


class Engine:
    """Owns the store, the models, the cache of graphs and the worker.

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
        elsewhere: Callable[[Owner], bool] | None = None,
    ) -> None:
        """Open the store, then load and warm the models, which may mean a download.

        With `work=False`, for a brief look at a store, jobs are left to another process and the
        reranker loads only if it is used. `elsewhere` tells whose jobs another process will do.
        """
        self.settings = settings
        self.strategy = default_strategy()
        """The ranker's weights and the stages that are on. Benchmarks replace it."""
        with ExitStack() as opened:
            self._wiring = wiring = wire(settings, opened, backend, extractor, judge, elsewhere)
            if work:
                wiring.reranker()
                wiring.worker.start()
            self._opened = opened.pop_all()
        self.control = wiring.control
        """Forget, correct, merge, export and import."""
        self.screen = wiring.screen
        """Finds secrets."""
        self.listening = wiring.listening
        """Audio, heard with what is known of its user."""
        self.access = wiring.access
        """Keys and tokens."""
        self.relearner = wiring.relearner
        self.metrics = wiring.metrics

    def ping(self) -> None:
        """Raise `Unavailable` unless the store answers, and no model of hearing failed to load."""
        self.listening.check()
        with self._wiring.database.reading():
            pass  # Beginning one reads the store's embedder.

    def backlog(self) -> dict[JobKind, tuple[int, int]]:
        """For each kind, how many jobs are unfinished, and how many of those have failed."""
        with self._wiring.database.reading() as connection:
            return jobs.census(connection)

    def cached(self) -> tuple[int, int]:
        """How many users are in memory, and in how many bytes."""
        return len(self._wiring.cache), self._wiring.cache.bytes

    def load(self, tenant: str, user_id: str) -> None:
        """Bring a user into memory ahead of their first recall."""
        self._wiring.watch.notice(owner := Owner(tenant, user_id))
        with self._wiring.priority.loading():
            self._wiring.cache.load(owner)

    def remember(
        self,
        tenant: str,
        request: TurnsRequest,
        heard_at: float | None = None,
        voices: Mapping[str, Voice] | None = None,
        *,
        amend: Amend | None = None,
        closing: bool = False,
        may_record: bool = True,
    ) -> list[Receipt]:
        """Store turns, all or none. They are durable and recallable on return.

        `heard_at`, in seconds since the epoch, dates the new turns that have no `at`. `voices` is
        what to keep of their audio, by `turn_id`. See `Live` for the rest.
        """
        owner = Owner(tenant, request.user_id)
        self._wiring.watch.notice(owner)
        zone = ZoneInfo(request.timezone or self.settings.timezone)
        now = datetime.fromtimestamp(heard_at or time.time(), zone)
        turns = [(request.session_id, turn) for turn in request.turns]
        priority = self._wiring.priority
        with priority.importing() if len(turns) > BATCH_SIZE else priority.committing():
            commit = retried(self._wiring.committer.commit)
            live = Live(heard_at, amend, closing)
            receipts = commit(
                owner, turns, zone, now, voices=voices, live=live, may_record=may_record
            ).receipts
        if not priority.is_busy():  # Else the next use catches up with several writes at once.
            self._wiring.cache.refresh(owner)
        self._wiring.worker.wake()
        return receipts

    @retried
    def withhold(
        self, tenant: str, user_id: str, session_id: str, turn_id: str, text: str | None = None
    ) -> None:
        """Refuse any later take of these words under this id. With no text, refuse any words."""
        self._wiring.committer.withhold(Owner(tenant, user_id), Name(session_id, turn_id), text)

    @retried
    def cancel(self, tenant: str, user_id: str, session_id: str, turn_id: str, at: float) -> None:
        """Let no closing connection store what it heard under this id before that time."""
        self._wiring.committer.cancel(Owner(tenant, user_id), Name(session_id, turn_id), at)

    def latest_turns(
        self, tenant: str, user_id: str, session_id: str, count: int
    ) -> list[StoredTurn]:
        """A session's last turns, oldest first. Withdrawn ones are among them."""
        with self._wiring.database.reading() as connection:
            return stored_turns.latest(connection, Owner(tenant, user_id), session_id, count)

    def forgotten_lines(
        self, tenant: str, user_id: str, session_ids: Iterable[str], texts: Sequence[str]
    ) -> set[str]:
        """Those texts that are the words of a forgotten turn of these sessions, whatever its id."""
        by_digest = {tombstones.by_line(name, text): text for name in session_ids for text in texts}
        with self._wiring.database.reading() as connection:
            found = tombstones.among(connection, Owner(tenant, user_id), by_digest)
        return {by_digest[digest] for digest in found}

    def match(self, tenant: str, request: RecallRequest, turn_id: str | None = None) -> MatchResult:
        """The match stage alone, for a partial transcript. It calls no model."""
        with self._wiring.priority.serving():
            return self._wiring.recaller.match(Owner(tenant, request.user_id), request, turn_id)

    def draft(self, tenant: str, request: RecallRequest, heard: Heard | None = None) -> Draft:
        """Recall at once, whatever the request's deadline."""
        owner = Owner(tenant, request.user_id)
        with self._wiring.priority.recalling():
            partial = self._wiring.watch.notice(owner)  # First: the rest may arrive meanwhile.
            draft = self._wiring.recaller.draft(owner, request, heard or Heard(), self.strategy)
        self.metrics.recalled(draft.recall.timings_ms, draft.recall.pool)
        return _partial(draft) if partial else draft

    def is_busy(self) -> bool:
        """Whether to shed work that only saves a little later, as matching a partial does."""
        return self._wiring.priority.is_busy()

    def refine(self, draft: Draft, budget_ms: float) -> Draft | None:
        """Rank again with the reranker. None when it does not fit the budget, or is shed."""
        if budget_ms <= 0 or not draft.can_improve or (reranker := self._wiring.reranker()) is None:
            return None
        with self._wiring.priority.spare_core() as granted:
            if not granted:
                self.metrics.reranked("shed")
                return None
            refined = self._wiring.recaller.refine(
                draft,
                reranker,
                budget_ms,
                lambda: draft.unwanted() or self._wiring.priority.is_heavy(),
            )
        if refined is None:
            self.metrics.reranked("shed" if self._wiring.priority.is_heavy() else "late")
            return None
        self.metrics.reranked("done", refined.recall.timings_ms["rerank"])
        return _partial(refined) if draft.recall.partial else refined

    def is_current(self, draft: Draft) -> bool:
        """Whether nothing was written for the user since the draft was made."""
        unchanged = self._wiring.database.version(draft.owner) == draft.version
        return unchanged and not draft.recall.partial

    def recall(self, tenant: str, request: RecallRequest) -> Recall:
        """Draft, and refine within the request's deadline."""
        started = time.perf_counter()
        draft = self.draft(tenant, request)
        left_ms = request.deadline_ms - (time.perf_counter() - started) * 1000
        return (self.refine(draft, left_ms) or draft).recall

    @retried
    def end_session(self, tenant: str, request: EndRequest) -> None:
        """Start consolidation. With `wait`, return once all of the user's jobs so far are done."""
        owner = Owner(tenant, request.user_id)
        if self._wiring.database.version(owner):
            with self._wiring.writer(owner) as write:
                sessions.end(write, request.session_id)
            self._wiring.worker.wake()
        if request.wait:
            self._wiring.watch.catch_up(owner)
            self._wiring.worker.wait(owner)

    def items(self, tenant: str, request: ItemsRequest, *, withdrawn: bool = True) -> ItemPage:
        """`withdrawn` says whether `about` may list the withdrawn turns that a forget takes."""
        self._wiring.watch.notice(owner := Owner(tenant, request.user_id))
        if request.about is not None:
            return self._wiring.forgetter.listed(owner, request, withdrawn=withdrawn)
        if request.status == "withdrawn":  # Most users have none, which spares reading each turn.
            with self._wiring.database.reading() as connection:
                if not withdrawals.of(connection, owner):
                    return ItemPage(items=[])
        cache = self._wiring.cache
        opened = cache.open_with_withdrawn if request.status == "withdrawn" else cache.open
        with opened(owner) as graphs:
            return list_items(graphs, request)

    def users(self, tenant: str, request: UsersRequest, only: str | None = None) -> UserPage:
        with self._wiring.database.reading() as connection:
            return users.page(connection, tenant, request, only)

    def sessions(self, tenant: str, request: SessionsRequest) -> SessionPage:
        self._wiring.watch.notice(owner := Owner(tenant, request.user_id))
        with self._wiring.database.reading() as connection:
            still_open = sessions.still_open(connection, owner)
        with self._wiring.cache.open(owner) as graphs:
            return list_sessions(graphs, request, still_open)

    def agenda(self, tenant: str, request: AgendaRequest) -> AgendaPage:
        if request.user_id is not None:
            self._wiring.watch.notice(Owner(tenant, request.user_id))
        return list_agenda(self._wiring.database, tenant, request)

    def whole_agenda(self, tenant: str, request: AgendaRequest) -> list[DueItem]:
        return [item for page in pages(self.agenda, tenant, request) for item in page.items]

    def graph(self, tenant: str, user_id: str) -> Graphs:
        self._wiring.watch.notice(owner := Owner(tenant, user_id))
        with self._wiring.cache.open(owner) as graphs:
            return node_link(graphs)

    def close(self) -> None:
        """Stop the worker and close the store. Unfinished jobs stay queued."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def pages(
    read: Callable[[str, _Request], _Page], tenant: str, request: _Request
) -> Iterator[_Page]:
    """Every page of one of an engine's listings."""
    while True:
        yield (page := read(tenant, request))
        if page.cursor is None:
            return
        request = request.model_copy(update={"cursor": page.cursor})


def _partial(draft: Draft) -> Draft:
    return replace(draft, recall=draft.recall.model_copy(update={"partial": True}))

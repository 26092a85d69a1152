"""Decides when the requests of one call are stored, and keeps at it until they are."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from earmark.errors import Unavailable
from earmark.server.platforms.matching import covers
from earmark.server.platforms.runs import Run
from earmark.server.platforms.session import Session
from earmark.stream.pools import run_on

logger = logging.getLogger(__name__)

# Most platforms never tell the proxy that a call is over. A guess at a turn is replaced sooner.
QUIET_S = 10.0


@dataclass(eq=False, slots=True)
class _Request:
    id: str
    report: list[Run]
    at: float
    since: float
    """When the request before it came."""
    is_turn: bool
    """Whether its last words count: the platform took the whole reply, or ran a tool for them."""
    is_over: bool = False


class Recorder:
    """Use it on the event loop."""

    def __init__(self, session: Session, writes: Executor) -> None:
        self._session, self._writes = session, writes
        self._newest: _Request | None = None
        """Kept until its last words are stored or given up."""
        self._asked_at: float | None = None
        self._quiet: asyncio.TimerHandle | None = None
        self._owed: deque[Callable[[], None]] = deque()
        self._turn = asyncio.Lock()
        self._storing: asyncio.Task[None] | None = None

    @property
    def report(self) -> Sequence[Run]:
        """The call as it was last heard of."""
        return self._newest.report if self._newest else self._session.known

    def requested(self, request_id: str, report: list[Run], *, is_acted_on: bool) -> None:
        """It takes the place of the request before it. No write competes with its first token."""
        if last := self._newest:
            self._close(last_words=last.is_turn and not covers(report, last.report))
        now = time.time()
        self._newest = _Request(request_id, report, now, self._asked_at or now, is_acted_on)
        self._asked_at = now

    def replied(self, request_id: str, *, delivered: bool) -> bool:
        """Return whether that is this call's newest request."""
        if not ((request := self._newest) and request.id == request_id):
            return False
        request.is_turn, request.is_over = request.is_turn or delivered, True
        self._owe(request, last_words=False)
        self._store_soon()
        self._quiet = asyncio.get_running_loop().call_later(QUIET_S, self.give_up_waiting)
        return True

    def give_up_waiting(self) -> None:
        """No request has followed, so the user's last words were a turn if they had their reply."""
        self._close(last_words=bool(self._newest and self._newest.is_turn))
        self._store_soon()

    async def settle(self, *, forgetting: bool = False) -> None:
        """Store all that can be. Before a forget that is even a guess, so that it is found."""
        if request := self._newest:
            if request.is_turn or forgetting:
                self._close(last_words=True)
            elif not request.is_over:
                self._owe(request, last_words=False)
        await self._store()

    async def end(self, report: list[Run], began: float | None) -> None:
        """A platform's last report takes the place of any request's."""
        self._close(last_words=bool(self._newest and self._newest.is_turn and not report))
        since = self._asked_at or began or time.time()
        self._owed.append(partial(self._session.end, report, since))
        await self._store()

    def _close(self, *, last_words: bool) -> None:
        request, self._newest = self._newest, None
        if self._quiet:
            self._quiet.cancel()
        if request and (last_words or not request.is_over):
            self._owe(request, last_words=last_words)

    def _owe(self, request: _Request, *, last_words: bool) -> None:
        report, since, at = request.report, request.since, request.at
        self._owed.append(partial(self._session.store, report, since, at, last_words=last_words))

    def _store_soon(self) -> None:
        async def keep_at_it() -> None:
            while self._owed:
                try:
                    await self._store()
                except Unavailable as error:
                    logger.warning("A platform's turns are not stored yet: %s", error)
                    await asyncio.sleep(QUIET_S)
                except Exception:
                    logger.exception("A platform's turns could not be stored")

        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(keep_at_it())

    async def _store(self) -> None:
        async with self._turn:
            while self._owed:
                write = self._owed.popleft()
                try:
                    await run_on(self._writes, write)
                except Unavailable:
                    self._owed.appendleft(write)
                    self._store_soon()
                    raise

"""The platforms' calls that are in progress. Of several workers, one holds all of a user's."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from earmark.engine.engine import Engine
from earmark.errors import Unavailable
from earmark.server.peers import Peers, WorkerDown
from earmark.server.platforms.call import Call
from earmark.server.platforms.chat import Chat
from earmark.server.platforms.history import Run
from earmark.server.platforms.prompt import Edits
from earmark.shapes.records import Owner
from earmark.stream.pools import Pools

logger = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")
# Beyond these the oldest is let go, which costs only its earlier blocks.
_MAX_USERS, _MAX_CALLS_OF_A_USER = 10_000, 16
# Beyond the limit of a recall, for the way to another worker and back.
_WORKER_S = 0.5


class Calls:
    def __init__(self, engine: Callable[[], Engine], pools: Pools, peers: Peers | None) -> None:
        self._engine, self._pools, self._peers = engine, pools, peers
        self._calls: dict[Owner, list[Call]] = {}
        """Users and their calls, the most recent last."""

    async def at_home(
        self,
        verb: Callable[Concatenate["Calls", Owner, _P], Awaitable[_T]],
        owner: Owner,
        /,
        *arguments: _P.args,
        **keywords: _P.kwargs,
    ) -> _T:
        """Have one of the methods below run by the user's worker, or here while that is down."""
        if self._peers and (home := self._peers.home(owner)) != self._peers.index:
            with suppress(WorkerDown):
                answer: _T = await self._peers.ask(
                    home, "platform", verb.__name__, owner, arguments, keywords
                )
                return answer
        return await verb(self, owner, *arguments, **keywords)

    @asynccontextmanager
    async def or_go_on(self) -> AsyncIterator[None]:
        """Give up on `at_home` if the worker stalls, where somebody is waiting to be answered."""
        try:
            async with asyncio.timeout(self._engine().settings.proxy_recall_ms / 1000 + _WORKER_S):
                yield
        except (TimeoutError, Unavailable):
            logger.warning("A platform's call goes on without the worker that holds it")

    async def asked(
        self, verb: str, owner: Owner, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> object:
        """The other end of `at_home`."""
        return await getattr(self, verb)(owner, *arguments, **keywords)

    async def brief(self, owner: Owner, name: str | None) -> str | None:
        return await self._call(owner, name).brief()

    async def hear(self, owner: Owner, name: str, text: str, *, final: bool) -> None:
        self._call(owner, name).hear(text, final=final)

    async def ask(self, owner: Owner, name: str | None, request_id: str, chat: Chat) -> Edits:
        return await self._call(owner, name, chat.report).ask(request_id, chat)

    async def replied(
        self, owner: Owner, request_id: str, *, delivered: bool, edited: bool
    ) -> None:
        for call in self._calls.get(owner, ()):
            call.replied(request_id, delivered=delivered, edited=edited)

    async def end(self, owner: Owner, name: str, report: list[Run], began: float | None) -> None:
        for call in list(self._calls.get(owner, ())):
            if call.name is None:  # It may be the same call, so its turns go first.
                await call.settle()
        await self._call(owner, name).end(report, began)

    async def settle(self, owner: Owner, *, forgetting: bool = False) -> None:
        for call in list(self._calls.get(owner, ())):
            await call.settle(forgetting=forgetting)

    async def forget(self, owner: Owner) -> None:
        for call in self._calls.get(owner, ()):
            call.forget()

    async def close(self) -> None:
        settled = await asyncio.gather(*map(self.settle, list(self._calls)), return_exceptions=True)
        if failed := sum(each is not None for each in settled):
            logger.error("The last turns of %d platforms' callers were not stored", failed)

    def _call(self, owner: Owner, name: str | None, report: Sequence[Run] = ()) -> Call:
        engine = self._engine()
        calls = self._calls[owner] = self._calls.pop(owner, [])
        named = (each for each in reversed(calls) if each.name == name)
        if found := next((each for each in named if name or each.goes_on_in(report)), None):
            calls.remove(found)
        call: Call = found or Call(
            engine, self._pools, owner, name, lambda: self._drop(owner, call)
        )
        calls.append(call)
        if len(calls) > _MAX_CALLS_OF_A_USER:
            self._drop(owner, calls[0])
        if len(self._calls) > _MAX_USERS:
            oldest = next(iter(self._calls))
            for each in list(self._calls[oldest]):
                self._drop(oldest, each)
        if self._peers:  # Learning is then left to this worker, which has the user in memory.
            self._peers.own.count(owner, 0, False)
        return call

    def _drop(self, owner: Owner, call: Call) -> None:
        call.leave()
        if call in (calls := self._calls.get(owner, [])):
            calls.remove(call)
            if not calls:
                del self._calls[owner]

"""The platforms' calls that are in progress. Of several workers, one holds all of a user's."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from earmark.engine.control.wording import says
from earmark.engine.engine import Engine
from earmark.errors import Unavailable
from earmark.server.peers import Peers, WorkerDown
from earmark.server.platforms.call import HostedCall
from earmark.server.platforms.chat import Chat
from earmark.server.platforms.matching import kinship
from earmark.server.platforms.prompt import Edits
from earmark.server.platforms.runs import Run
from earmark.shapes.records import Owner
from earmark.stream.pools import Pools

logger = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")
# Beyond these the oldest is let go, which costs only its earlier blocks.
_MAX_USERS, _MAX_CALLS_OF_A_USER = 10_000, 16
# Beyond the limit of a recall, for the way to another worker and back.
_WORKER_S = 0.5
_LONGEST_REPLY_S = 600


class _Forget(NamedTuple):
    owner: Owner
    at: float
    takes: Callable[[str], bool]


class Calls:
    def __init__(self, engine: Callable[[], Engine], pools: Pools, peers: Peers | None) -> None:
        self._engine, self._pools, self._peers = engine, pools, peers
        self._calls: dict[Owner, list[HostedCall]] = {}
        """Users and their calls, the most recent last."""
        self._forgets: list[_Forget] = []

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

    async def wherever(
        self,
        verb: Callable[Concatenate["Calls", Owner, _P], Awaitable[None]],
        owner: Owner,
        /,
        *arguments: _P.args,
        **keywords: _P.kwargs,
    ) -> None:
        """As `at_home`, and also here, for a call that was taken while that worker was down."""
        if self._engine().settings.serves_platforms:
            if self._peers and self._peers.home(owner) != self._peers.index:
                await verb(self, owner, *arguments, **keywords)
            await self.at_home(verb, owner, *arguments, **keywords)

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
        for call in self._of(owner):
            if call.name is None:  # It may be the same call, so its turns go first.
                await call.recorder.settle()
        call = self._call(owner, name)
        await call.recorder.end(report, began)
        call.drop_words()

    async def settle(self, owner: Owner, ending: str | None = None) -> None:
        """Store what the user's calls hold, or only those that may be of the `ending` session."""
        for call in self._of(owner):
            if ending and ending == call.session.id:
                await call.recorder.end([], None)
                call.drop_words()
            elif not (ending and call.name):
                await call.recorder.settle()

    async def forget(self, owner: Owner, about: str | None) -> None:
        """Before a forget. A reply, or a whole call, may be reported only after it."""
        for call in self._of(owner):
            await call.recorder.settle(forgetting=True)
            call.drop_words()
        if about:
            self._forgets.append(_Forget(owner, time.time(), says(about, frozenset())))
            idle_s = self._engine().settings.session_idle_s
            asyncio.get_running_loop().call_later(idle_s, self._forgets.pop, 0)

    async def close(self) -> None:
        settled = await asyncio.gather(*map(self.settle, list(self._calls)), return_exceptions=True)
        if failed := sum(each is not None for each in settled):
            logger.error("The last turns of %d platforms' callers were not stored", failed)

    def _of(self, owner: Owner) -> list[HostedCall]:
        return list(self._calls.get(owner, ()))

    def _call(self, owner: Owner, name: str | None, report: Sequence[Run] = ()) -> HostedCall:
        engine = self._engine()
        calls = self._calls[owner] = self._calls.pop(owner, [])
        named = [call for call in reversed(calls) if call.name == name]
        fits = {call: 0 if name else kinship(report, call.recorder.report) for call in named}
        if fitting := {call: fit for call, fit in fits.items() if fit is not None}:
            calls.remove(call := max(fitting, key=fitting.__getitem__))
        else:
            call = HostedCall(engine, self._pools, owner, name, partial(self._is_forgotten, owner))
        calls.append(call)
        if call.expiry:
            call.expiry.cancel()
        idle_s = max(engine.settings.session_idle_s, _LONGEST_REPLY_S)
        call.expiry = asyncio.get_running_loop().call_later(idle_s, self._drop, owner, call)
        if len(calls) > _MAX_CALLS_OF_A_USER:
            self._drop(owner, calls[0])
        if len(self._calls) > _MAX_USERS:
            for each in self._of(oldest := next(iter(self._calls))):
                self._drop(oldest, each)
        if self._peers:  # Learning is then left to this worker, which has the user in memory.
            self._peers.own.count(owner, 0, False)
        return call

    def _drop(self, owner: Owner, call: HostedCall) -> None:
        if call.expiry:
            call.expiry.cancel()
        call.recorder.give_up_waiting()
        self._calls[owner].remove(call)
        if not self._calls[owner]:
            del self._calls[owner]

    def _is_forgotten(self, owner: Owner, text: str, at: float) -> bool:
        forgets = tuple(self._forgets)  # This runs on a thread.
        return any(each.owner == owner and at < each.at and each.takes(text) for each in forgets)

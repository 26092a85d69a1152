"""One call on a hosted platform: its recalls, and what is kept between its requests."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from earmark.engine.engine import Engine
from earmark.errors import EarmarkError
from earmark.graphs.requests import may_ask
from earmark.language.reader import Line
from earmark.recall.recaller import Draft, Heard
from earmark.server.platforms import history
from earmark.server.platforms.chat import Chat
from earmark.server.platforms.history import Run
from earmark.server.platforms.prompt import Edits, Prompt
from earmark.server.platforms.session import Session
from earmark.shapes.fence import fenced
from earmark.shapes.fields import MAX_TEXT_CHARS
from earmark.shapes.records import Owner
from earmark.shapes.requests import RecallRequest
from earmark.stream.pools import Pools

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
    delivered: bool = False
    """Whether the platform took the whole reply."""
    forgets: bool = False


class Call:
    """Use it on the event loop."""

    def __init__(
        self, engine: Engine, pools: Pools, owner: Owner, name: str | None, gone: Callable[[], None]
    ) -> None:
        """`name` is the platform's id for it. `gone` is called once it has long been idle."""
        self.name = name
        self._engine, self._pools, self._owner, self._gone = engine, pools, owner, gone
        self._session = Session(engine, owner, name)
        self._prompt = Prompt()
        self._forgotten = 0
        self._unedited = False
        """Whether the last request went without its blocks, because they came too late."""
        self._newest: _Request | None = None
        """Kept until all that it says is stored."""
        self._asked_at: float | None = None
        self._last_words = self._finals = ""
        self._prefetched: tuple[tuple[str, str], Draft] | None = None
        self._wanted: tuple[str, str] | None = None
        self._prefetching: asyncio.Task[None] | None = None
        self._resting = asyncio.create_task(self._rest())

    def goes_on_in(self, report: Sequence[Run]) -> bool:
        """Whether a request that names no call is this one's."""
        last = self._newest.report if self._newest else self._session.known
        return history.continues(report, last) or history.begins_again(report, last)

    async def brief(self) -> str | None:
        draft = await self._recall(None, Heard())
        return fenced(draft.recall.context) if draft else None

    def hear(self, text: str, *, final: bool) -> None:
        """Recall ahead for a transcript, which follows the turn's earlier final ones."""
        text = " ".join(f"{self._finals} {text}".split())[-MAX_TEXT_CHARS:]
        self._finals = text if final else self._finals
        self._wanted = text, self._last_words
        if self._prefetching is None or self._prefetching.done():
            self._prefetching = asyncio.create_task(self._prefetch())

    async def ask(self, request_id: str, chat: Chat) -> Edits:
        """The blocks for an LLM request, which takes the place of the one before it."""
        now, (text, heard) = time.time(), chat.asked
        request = self._newest = _Request(request_id, chat.report, now, self._asked_at or now)
        self._asked_at, self._last_words, self._finals, self._wanted = now, text or "", "", None
        self._rest_again(replying=True)
        if self._unedited:
            self._prompt, self._unedited = Prompt(), False
        draft, prompt = None, self._prompt  # A forget during the recall leaves this one behind.
        if not prompt.is_under_way(chat.exchanges[-1]):
            draft = await self._recall(text, heard)
            self._engine.metrics.proxied("recalled" if draft else "failed")
        if draft and (draft.asks_to_forget or draft.forgotten > self._forgotten):
            request.forgets, self._forgotten = draft.asks_to_forget, draft.forgotten
            prompt = self._prompt = Prompt()
        block = fenced(draft.recall.context) if draft else None
        return prompt.edits(chat.exchanges, block, cached=chat.cached)

    def replied(self, request_id: str, *, delivered: bool, edited: bool) -> None:
        """Turns are stored only now, so that no write competes with the reply's first token."""
        if self._newest and self._newest.id == request_id:
            self._newest.delivered, self._unedited = delivered, not edited
            self._rest_again()

    async def settle(self, *, forgetting: bool = False) -> None:
        """Store the user's last words too, unless their reply was called off or is still coming.

        Before a forget they are stored in any case, so that it finds them.
        """
        if request := self._newest:
            await self._store(request, last_words=request.delivered or forgetting)
            if request is self._newest and (request.delivered or forgetting):
                self._newest = None

    async def end(self, report: list[Run], began: float | None) -> None:
        """Store the platform's last report in place of any request's, and end the session."""
        if not report:
            await self.settle()
        since = self._asked_at or began or time.time()
        await self._write(lambda: self._session.end(report, since))
        self._newest = None
        self.forget()

    def forget(self) -> None:
        """Drop the words that are kept for later requests: any of them may have been forgotten."""
        self._wanted = self._prefetched = None
        self._prompt, self._last_words, self._finals = Prompt(), "", ""

    def leave(self) -> None:
        """Let go of it once it has nothing left to store."""
        if self._newest is None:
            self._resting.cancel()

    async def _recall(self, text: str | None, heard: Heard) -> Draft | None:
        """None if it fails or takes too long."""
        request = RecallRequest(user_id=self._owner.user_id, session_id=self._session.id, text=text)
        heard_for, ready = self._prefetched or (None, None)

        def recall() -> Draft:
            # A request to forget is read with the agent's words before it, which a prefetch lacks.
            fits = heard_for == (text, heard.previous) and not may_ask(text or "")
            if ready and fits and self._engine.is_current(ready):
                return ready
            return self._engine.draft(self._owner.tenant, request, heard)

        limit_ms = self._engine.settings.proxy_recall_ms
        try:
            async with asyncio.timeout(limit_ms / 1000):
                return await asyncio.wrap_future(self._pools.recalls.submit(recall))
        except TimeoutError:
            logger.warning("A platform's call got no memory within %.0f ms", limit_ms)
        except Exception:  # Whatever is wrong with the memory, the caller gets a reply.
            logger.exception("A platform's call got no memory")
        return None

    async def _prefetch(self) -> None:
        while (wanted := self._wanted) and not self._engine.is_busy():
            self._wanted, prompt = None, self._prompt
            draft = await self._recall(wanted[0], Heard(before=(Line("user", wanted[1]),)))
            if draft and prompt is self._prompt:  # Else something was forgotten meanwhile.
                self._prefetched = wanted, draft

    async def _store(self, request: _Request, *, last_words: bool) -> None:
        report, since, at = request.report, request.since, request.at
        await self._write(lambda: self._session.store(report, since, at, last_words=last_words))

    async def _write(self, write: Callable[[], None]) -> None:
        await asyncio.wrap_future(self._pools.writes.submit(write))

    def _rest_again(self, *, replying: bool = False) -> None:
        self._resting.cancel()
        self._resting = asyncio.create_task(self._rest(replying))

    async def _rest(self, replying: bool = True) -> None:
        """All that happens until the next request. A write that fails is tried again."""
        idle_s = self._engine.settings.session_idle_s
        await asyncio.sleep(idle_s if replying else 0)
        quiet = replying
        while request := self._newest:
            try:
                # The agent has said that a request to forget is being obeyed, so that cannot wait.
                at_once = request.delivered and (quiet or request.forgets)
                await self._store(request, last_words=at_once)
                if quiet:
                    break
            except EarmarkError as error:
                logger.warning("A platform's turns are not stored yet: %s", error)
            await asyncio.sleep(QUIET_S)
            quiet = True
        self._newest = None
        await asyncio.sleep(0 if replying else idle_s)
        self._gone()

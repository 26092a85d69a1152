"""One call on a hosted platform: its recalls, and the blocks of its requests."""

import asyncio
import logging

from earmark.engine.engine import Engine
from earmark.graphs.requests import may_ask
from earmark.language.reader import Line
from earmark.recall.recaller import Draft, Heard
from earmark.server.platforms.chat import Chat
from earmark.server.platforms.prompt import Edits, Prompt
from earmark.server.platforms.recorder import Recorder
from earmark.server.platforms.session import Forgotten, Session
from earmark.shapes.fence import fenced
from earmark.shapes.fields import MAX_TEXT_CHARS
from earmark.shapes.records import Owner
from earmark.shapes.requests import RecallRequest
from earmark.stream.pools import Pools, run_on

logger = logging.getLogger(__name__)


class HostedCall:
    """Use it on the event loop."""

    def __init__(
        self, engine: Engine, pools: Pools, owner: Owner, name: str | None, gone: Forgotten
    ) -> None:
        self.name = name
        """The platform's id for it."""
        self.session = Session(engine, owner, name, gone)
        self.recorder = Recorder(self.session, pools.writes)
        self.expiry: asyncio.TimerHandle | None = None
        self._engine, self._recalls, self._owner = engine, pools.recalls, owner
        self._prompt = Prompt()
        self._went_unedited = False
        """Whether the last request went without its blocks, because they came too late."""
        self._forgotten, self._asked_to_forget = 0, False
        self._last_words = self._finals = ""
        self._wanted: tuple[str, str] | None = None
        self._prefetched: tuple[tuple[str, str], Draft] | None = None
        self._prefetching: asyncio.Task[None] | None = None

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
        """The blocks for an LLM request."""
        text, heard = chat.asked
        last = chat.exchanges[-1]
        self.recorder.requested(request_id, chat.report, is_acted_on=bool(last.replies))
        self._last_words, self._finals, self._wanted = text or "", "", None
        if self._went_unedited:
            self._prompt, self._went_unedited = Prompt(), False
        if self._prompt.is_under_way(last):
            return self._prompt.edits(chat.exchanges, None, cached=chat.cached)
        draft, block = await self._recall(text, heard), None
        self._engine.metrics.proxied("recalled" if draft else "failed")
        if draft:
            obeyed = draft.forgotten > self._forgotten
            # A request to forget is obeyed once it is stored. Until then a block may go against it.
            waiting = self._asked_to_forget and may_ask(heard.previous) and not obeyed
            self._asked_to_forget = draft.asks_to_forget or waiting
            if obeyed or draft.asks_to_forget:
                self._prompt, self._forgotten = Prompt(), draft.forgotten
            block = None if waiting else fenced(draft.recall.context)
        return self._prompt.edits(chat.exchanges, block, cached=chat.cached)

    def replied(self, request_id: str, *, delivered: bool, edited: bool) -> None:
        if self.recorder.replied(request_id, delivered=delivered):
            self._went_unedited = not edited

    def drop_words(self) -> None:
        """Let go of the earlier blocks, and of all else that was kept for later requests."""
        self._wanted = self._prefetched = None
        self._prompt, self._last_words, self._finals = Prompt(), "", ""

    async def _recall(self, text: str | None, heard: Heard) -> Draft | None:
        """None if it fails or takes too long."""
        request = RecallRequest(user_id=self._owner.user_id, session_id=self.session.id, text=text)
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
                return await run_on(self._recalls, recall)
        except TimeoutError:
            logger.warning("A platform's call got no memory within %.0f ms", limit_ms)
        except Exception:  # Whatever is wrong with the memory, the caller gets a reply.
            logger.exception("A platform's call got no memory")
        return None

    async def _prefetch(self) -> None:
        while (wanted := self._wanted) and not self._engine.is_busy():
            self._wanted = None
            if draft := await self._recall(wanted[0], Heard(before=(Line("user", wanted[1]),))):
                self._prefetched = wanted, draft

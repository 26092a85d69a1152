"""Puts blocks in the conversation that a realtime model holds."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from livekit.agents import AgentSession, llm, utils

from earmark.integrations.call import Call
from earmark.integrations.link import log

_OURS = "earmark_"
# A plugin sends an update ahead of the request for a reply, so that need not await the answer.
_QUEUED_S = 0.02


class Conversation:
    """The blocks of one realtime session. They are the model's alone: no agent's context has them.

    `before_reply` is awaited whenever LiveKit asks the model for a reply. That is the one place
    which a spoken turn, typed text, push-to-talk and a greeting all pass through.
    """

    def __init__(
        self,
        call: Call,
        session: AgentSession,
        model: llm.RealtimeSession,
        before_reply: Callable[[], Awaitable[None]],
    ) -> None:
        self.model = model
        self._call, self._session, self._before_reply = call, session, before_reply
        self._sent: list[str] = []
        self._giving: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.lull = asyncio.Event()
        """Set while no reply is under way or about to be."""
        self.lull.set()
        self._emit, self._generate_reply = model.emit, model.generate_reply
        model.emit = self._emit_all_but_blocks
        model.generate_reply = lambda **how: asyncio.create_task(self._reply(how))
        # Its plugin sends a new user message as a turn to answer, and drops every other kind.
        self._deaf = model.realtime_model.label.startswith("livekit.plugins.aws.")
        if self._deaf:
            log.warning("Nova Sonic would answer a block: turns are stored, but it gets no memory")

    @property
    def editable(self) -> bool:
        """Gemini's plugin calls its context mutable, but can neither cut nor delete an item."""
        can = self.model.capabilities
        return bool(can.mutable_chat_context and can.message_truncation)

    def give(self, text: str | None, item_id: str | None = None) -> None:
        """Send the block for the user's `text` in the background, in place of any that waits."""
        self.stop()
        if not self._deaf:
            self._giving = asyncio.create_task(self._give(text, item_id))

    def stop(self) -> None:
        if self._giving:
            self._giving.cancel()

    async def _reply(self, how: dict[str, Any]) -> llm.GenerationCreatedEvent:
        await self._before_reply()
        self.lull.set()
        try:
            while self._giving and not self._giving.done():
                await asyncio.wait([self._giving])
        finally:
            self.lull.clear()
        reply = self._generate_reply(**how)
        try:
            return await reply
        except asyncio.CancelledError:
            if not reply.cancelled():  # It began just too late for the cancellation to reach it.
                self.model.interrupt()
            raise

    async def _give(self, text: str | None, item_id: str | None) -> None:
        activity = self._session._activity
        block = await self._call.block(text, after=() if self.editable else self._sent)
        if block is None:
            return
        if not (self.editable or self.model.capabilities.supports_overlapping_speech):
            await self.lull.wait()  # Gemini stops speaking when it is sent anything.
        sending = asyncio.create_task(self._send(block, item_id, activity))
        self._tasks.add(sending)
        sending.add_done_callback(self._tasks.discard)
        await asyncio.wait([sending], timeout=_QUEUED_S)

    async def _send(self, block: str, item_id: str | None, activity: Any) -> None:
        try:
            # An update deletes every item that it lacks, so none may come between copy and update.
            async with activity._rt_chat_ctx_lock:
                if activity.realtime_llm_session is self.model:  # No handoff has come between.
                    if not self.editable:
                        self._sent.append(block)
                    await self.model.update_chat_ctx(self._with(block, item_id))
        except Exception as error:  # noqa: BLE001 - Each plugin has its own, which may quote text.
            log.warning("The realtime model did not take a block: %s", type(error).__name__)

    def _with(self, block: str, item_id: str | None) -> llm.ChatContext:
        items = [i for i in self.model.chat_ctx.items if not (self.editable and _is_ours(i))]
        chat_ctx = llm.ChatContext(items)
        place = chat_ctx.index_by_id(item_id) if item_id else None
        if place is None:
            asked = items and items[-1].type == "message" and items[-1].role == "user"
            place = len(items) - bool(asked and not _is_ours(items[-1]))
        # GPT-Live's plugin takes the newest message for typed text, unless it has a confidence.
        message = llm.ChatMessage(
            id=utils.shortuuid(_OURS), role="user", content=[block], transcript_confidence=1.0
        )
        if place < len(items):
            message.created_at = items[place].created_at - 0.001
        chat_ctx.items.insert(place, message)
        return chat_ctx

    def _emit_all_but_blocks(self, kind: str, *args: Any) -> None:
        """LiveKit copies an item to the agent's context if it follows the last one there."""
        if kind == "remote_item_added":
            (event,) = args
            if _is_ours(event.item):
                return
            if (event.previous_item_id or "").startswith(_OURS):
                ids = [None, *(i.id for i in self.model.chat_ctx.items if not _is_ours(i))]
                previous = dict(zip(ids[1:], ids, strict=False)).get(event.item.id)
                args = (replace(event, previous_item_id=previous),)
        self._emit(kind, *args)


def _is_ours(item: llm.ChatItem) -> bool:
    return bool(item.id.startswith(_OURS))

"""Puts blocks in the conversation that a realtime model holds."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from livekit.agents import llm

from earmark.integrations.call import Call
from earmark.integrations.link import log
from earmark.shapes.blocks import is_own, lasting, own_id

# A plugin sends an update ahead of the request for a reply, so that need not await the answer.
_QUEUED_S = 0.02
_ANSWERED_S = 1.0


class Conversation:
    """The blocks of one realtime session. They are the model's alone: no agent's context has them.

    `before_reply` is awaited whenever LiveKit asks the model for a reply. That is the one place
    which a spoken turn, typed text, push-to-talk and a greeting all pass through.
    """

    def __init__(
        self, call: Call, model: llm.RealtimeSession, before_reply: Callable[[], Awaitable[None]]
    ) -> None:
        self.model, self._call, self._before_reply = model, call, before_reply
        self.recalls = False
        """Whether the running agent is to have blocks."""
        self.due = False
        """Whether the newest block's reply has yet to begin."""
        self._sent: list[str] = []
        self._updating = asyncio.Lock()
        self._giving: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.lull = asyncio.Event()
        """Set while no reply is under way or about to be."""
        self.lull.set()
        self._emit, self._generate_reply = model.emit, model.generate_reply
        self._update = model.update_chat_ctx
        model.emit, model.update_chat_ctx = self._emit_all_but_blocks, self._update_all_but_blocks
        model.generate_reply = lambda **how: asyncio.create_task(self._reply(how))
        # Its plugin sends a new user message as a turn to answer, and drops every other kind.
        self._deaf = model.realtime_model.label.startswith("livekit.plugins.aws.")
        if self._deaf:
            log.warning("Nova Sonic would answer a block: turns are stored, but it gets no memory")

    @property
    def editable(self) -> bool:
        """Gemini's plugin calls its context mutable, but can neither cut nor delete an item."""
        # Unlike its label, a fallback adapter's metadata is that of the model in use.
        provider = self.model.realtime_model.metrics_metadata.get("model_provider")
        mutable = self.model.capabilities.mutable_chat_context
        return bool(mutable and provider not in ("Gemini", "Vertex AI"))

    def give(self, text: str | None, item_id: str | None = None, *, due: bool = True) -> None:
        """Send the block for the user's `text` in the background, in place of any that waits."""
        if self._giving:
            self._giving.cancel()
        self.due = due
        if not self._deaf:
            self._giving = asyncio.create_task(self._give(text, item_id))

    def expire(self) -> None:
        """A reply is over, and the next one may come before its own block does."""
        if self.editable and self._sent and not (self.due or self._deaf):
            self._send(lasting(self._sent[-1]))

    async def close(self) -> None:
        """A plugin that closes first leaves an update waiting for its answer."""
        self.stop()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_ANSWERED_S)

    def stop(self) -> None:
        self._deaf = True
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
        self.due, reply = False, self._generate_reply(**how)
        try:
            return await reply
        except asyncio.CancelledError:
            if not reply.cancelled():  # It began just too late for the cancellation to reach it.
                self.model.interrupt()
            raise

    async def _give(self, text: str | None, item_id: str | None) -> None:
        earlier = () if self.editable else self._sent
        block = await self._call.block(text, after=earlier) if self.recalls else None
        if block and not (self.editable or self.model.capabilities.supports_overlapping_speech):
            await self.lull.wait()  # Gemini stops speaking when it is sent anything.
        if block and not self.due:
            block = lasting(block)
        if sending := self._send(block, item_id):
            await asyncio.wait([sending], timeout=_QUEUED_S)

    def _send(self, block: str | None, item_id: str | None = None) -> asyncio.Task[None] | None:
        """A model that can delete is left with this block alone, or with none."""

        async def send() -> None:
            try:
                # An update deletes every item that it lacks, so none may come before it is sent.
                async with self._updating:
                    await self._update(self._with(block, item_id))
            except Exception as error:  # noqa: BLE001 - Each plugin has its own, which may quote.
                if not self._deaf:
                    log.warning("The realtime model did not take a block: %s", type(error).__name__)

        held = [*(() if self.editable else self._sent), *filter(None, [block])]
        if held == self._sent and not (block and self.due):
            return None
        self._sent, sending = held, asyncio.create_task(send())
        self._tasks.add(sending)
        sending.add_done_callback(self._tasks.discard)
        return sending

    async def _update_all_but_blocks(self, chat_ctx: llm.ChatContext) -> None:
        """The application's updates, and LiveKit's, come from an agent's context."""
        async with self._updating:
            items, place = [item for item in chat_ctx.items if not is_own(item.id)], 0
            for held in self.model.chat_ctx.items:
                if is_own(held.id):
                    items.insert(place, held)
                place = next((at + 1 for at, i in enumerate(items) if i.id == held.id), place)
            await self._update(llm.ChatContext(items))

    def _with(self, block: str | None, item_id: str | None) -> llm.ChatContext:
        items = [i for i in self.model.chat_ctx.items if not (self.editable and is_own(i.id))]
        chat_ctx = llm.ChatContext(items)
        if not block:
            return chat_ctx
        place = chat_ctx.index_by_id(item_id) if item_id else None
        if place is None:
            asked = items and items[-1].type == "message" and items[-1].role == "user"
            place = len(items) - bool(asked and not is_own(items[-1].id))
        # GPT-Live's plugin takes the newest message for typed text, unless it has a confidence.
        message = llm.ChatMessage(
            id=own_id(), role="user", content=[block], transcript_confidence=1.0
        )
        if place < len(items):
            message.created_at = items[place].created_at - 0.001
        chat_ctx.items.insert(place, message)
        return chat_ctx

    def _emit_all_but_blocks(self, kind: str, *args: Any) -> None:
        """LiveKit copies an item to the agent's context if it follows the last one there."""
        if kind == "remote_item_added":
            (event,) = args
            if is_own(event.item.id):
                return
            if is_own(event.previous_item_id):
                ids = [None, *(i.id for i in self.model.chat_ctx.items if not is_own(i.id))]
                previous = dict(zip(ids[1:], ids, strict=False)).get(event.item.id)
                args = (replace(event, previous_item_id=previous),)
        self._emit(kind, *args)

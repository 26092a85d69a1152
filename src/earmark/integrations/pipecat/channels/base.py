"""What every speech-to-speech service gets: the brief, and a recall for each turn."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from pipecat.frames import frames
from pipecat.services.llm_service import LLMService

from earmark.integrations.call import Call
from earmark.integrations.pipecat.duplex import Duplex, Spoken
from earmark.integrations.pipecat.prompt import (
    Messages,
    View,
    history_of,
    last_words,
    merged,
    message,
    role,
    typed_in,
    with_kickoff,
)
from earmark.shapes.blocks import lasting


class Channel:
    """For any service: the opening brief, in the context that it begins with."""

    needs: tuple[str, ...] = ()
    """The service's private attributes that it uses."""

    def __init__(self, llm: LLMService, call: Call, turns: Duplex, patience_s: float) -> None:
        self._llm, self._call, self._turns, self._patience_s = llm, call, turns, patience_s
        self.hides_transcripts = False
        """Whether the service transcribes only because we asked it to."""
        self._brief: str | None = None
        self.has_context = False
        self._tasks: set[asyncio.Task[None]] = set()
        llm.add_event_handler("on_before_process_frame", self._taking)
        llm.add_event_handler("on_before_push_frame", self._giving)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _taking(self, _: LLMService, frame: frames.Frame) -> None:
        self._turns.taken(frame)
        if isinstance(frame, frames.LLMContextFrame):
            if not self.has_context:
                self._turns.prompted = True
                await self._open(last_words(frame.context.get_messages()))
                self.has_context = True
            if self._brief:
                frame.context = View(history_of(frame.context), self._with_brief)
        elif isinstance(frame, frames.InputTextRawFrame) and frame.text.strip():
            await self._send(await self._recall(frame.text))
        elif isinstance(frame, frames.LLMMessagesAppendFrame) and self._turns.begun:
            for text in typed_in(frame.messages):  # The tap sees none that gets this far.
                self._turns.typed(text)
                await self._send(await self._recall(text))

    async def _giving(self, _: LLMService, frame: frames.Frame) -> None:
        self._turns.given(frame)
        news = isinstance(frame, frames.LLMFullResponseEndFrame | frames.TranscriptionFrame)
        if news and self._turns.idle and (turn := self._turns.turn):
            self._spawn(self._serve(turn, held=False))

    async def _open(self, words: str) -> None:
        self._brief = await self._first(words)

    async def _first(self, words: str) -> str | None:
        """The block for a conversation that begins with these words in the user's role."""
        if words == self._turns.last_typed:
            return await self._call.block(words)
        return merged(await with_kickoff(self._call, await self._call.brief(), words, []))

    def _seeds(self, messages: Messages) -> bool:
        """Whether the brief can join these messages without being the cause of a reply."""
        return True

    def _with_brief(self, messages: Messages) -> Messages:
        if self._brief and self._seeds(messages):
            place = 1 if messages and role(messages[0]) == "system" else 0
            messages.insert(place, message(self._brief))
        return messages

    async def _prepare(self, turn: Spoken, *, wait: bool) -> None:
        """Give the model a turn's block while its reply is held."""
        with suppress(TimeoutError):
            await asyncio.wait_for(turn.transcribed.wait(), self._patience_s if wait else 0)
        await self._serve(turn, held=True)
        turn.served = turn.served or ""

    async def _serve(self, turn: Spoken, *, held: bool) -> None:
        if (text := turn.text) and text != turn.served:
            before, turn.served = turn.served, text
            block = await self._recall(text)
            if held or (self._turns.idle and turn is self._turns.turn):
                await self._send(block if held else lasting(block))
            else:  # The model has begun again, so the block goes when it is next idle.
                turn.served = before

    async def _recall(self, text: str) -> str | None:
        """A service that takes no block needs this too: it is how a forget comes to be known."""
        block = await self._call.block(text)
        self._brief = None if self._call.stale else lasting(self._brief)  # Each context has it.
        return block

    async def _send(self, block: str | None) -> None:
        """Put a block into the provider's conversation."""

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

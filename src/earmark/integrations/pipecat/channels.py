"""How each speech-to-speech service is given its blocks.

The provider keeps the conversation and reads the context only to begin it. So a block goes over the
service's connection: before the reply if that can be held, and otherwise once the model is idle.
"""

import asyncio
import re
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex
from typing import Any

from pipecat.frames import frames
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import LLMService

from earmark.integrations.call import Call
from earmark.integrations.link import log
from earmark.integrations.pipecat.duplex import Duplex, Spoken
from earmark.integrations.pipecat.prompt import (
    Messages,
    View,
    history_of,
    is_a,
    last_words,
    merged,
    message,
    role,
    typed_in,
    with_kickoff,
)
from earmark.shapes.fence import beyond, lasting

_OURS = "earmark_"
# These take text only to begin a conversation, and are reported to hang up on any more.
_GEMINI_SEEDED_ONLY = re.compile(r"gemini(?:-[a-z]+)*-3(?:\.[0-7])?(?![.\d])")
_BUSY_S, _POLL_S = 10, 0.02  # How long a reply in progress is waited out, and how it is watched.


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
            turn.served = text
            block = await self._recall(text)
            if held or (self._turns.idle and turn is self._turns.turn):
                await self._send(block if held else lasting(block))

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


class _Appending(Channel):
    """For a service that takes text without answering it, and can never give it back."""

    def __init__(self, llm: LLMService, call: Call, turns: Duplex, patience_s: float) -> None:
        super().__init__(llm, call, turns, patience_s)
        self._shown: list[str] = []
        self._shown_on: object = None
        self._seeded: bool | None = None
        """Whether the context that the service began with had room for the brief."""
        llm.add_event_handler("on_after_process_frame", self._taken)

    @property
    def _connection(self) -> object:
        """None until the service can be sent text."""
        raise NotImplementedError

    @property
    def _follows(self) -> bool:
        """Whether the service takes blocks once it has begun."""
        return self.has_context

    async def _taken(self, _: LLMService, frame: frames.Frame) -> None:
        if self._seeded is None and isinstance(frame, frames.LLMContextFrame):
            self._seeded = self._seeds(history_of(frame.context).get_messages())
            self._turns.prompted &= self._seeded
        # The microphone's frames never stop, so this is seen as soon as the service is ready.
        if self._seeded is False and self._connection:
            self._seeded = True
            if self._brief:
                await self._append(self._brief)

    async def _giving(self, llm: LLMService, frame: frames.Frame) -> None:
        if isinstance(frame, frames.LLMMessagesAppendFrame) and frame.metadata.get("earmark"):
            frame.messages = []  # The assistant aggregator would add them to the history.
        await super()._giving(llm, frame)

    async def _send(self, block: str | None) -> None:
        if not (block and self._follows and (connection := self._connection)):
            return
        if connection is not self._shown_on:
            self._shown, self._shown_on = [self._brief or ""], connection
        if new := beyond(block, self._shown):
            self._shown.append(new)
            await self._append(new)

    async def _append(self, block: str) -> None:
        frame = frames.LLMMessagesAppendFrame([message(block)], run_llm=False)
        frame.metadata["earmark"] = True
        await self._llm.process_frame(frame, FrameDirection.DOWNSTREAM)  # Ahead of its queue.


class _NovaSonic(_Appending):
    needs = ("_stream", "_connected_time", "_waiting_for_trigger_transcription")

    @property
    def _connection(self) -> object:
        return self._llm._stream if self._llm._connected_time else None

    def _seeds(self, messages: Messages) -> bool:
        return any(role(each) != "system" for each in messages)  # A last user message is answered.

    async def _giving(self, llm: LLMService, frame: frames.Frame) -> None:
        # Pipecat makes the first Nova Sonic speak by playing it a recorded word.
        if llm._waiting_for_trigger_transcription and isinstance(frame, frames.TranscriptionFrame):
            self._turns.prompted = True
        else:
            await super()._giving(llm, frame)


class _GeminiLive(_Appending):
    """Text interrupts whatever the model is generating, so it is sent only when that is nothing."""

    needs = ("_session", "_ready_for_realtime_input", "_content_awaiting_response")
    _transcribes_early = True

    @property
    def _connection(self) -> object:
        return self._llm._session if self._llm._ready_for_realtime_input else None

    @property
    def _follows(self) -> bool:
        return super()._follows and not _GEMINI_SEEDED_ONLY.search(self._llm.settings.model)

    def _seeds(self, messages: Messages) -> bool:
        return bool(messages)

    async def _taking(self, llm: LLMService, frame: frames.Frame) -> None:
        await super()._taking(llm, frame)
        if not (isinstance(frame, frames.UserStoppedSpeakingFrame) and self._follows):
            return
        # With the model's own VAD off, it replies only once the service has taken this frame.
        turn, vad = self._turns.turn, llm.settings.vad
        if vad and vad.disabled and turn and not turn.answered:
            await self._prepare(turn, wait=self._transcribes_early)
            self._transcribes_early = bool(turn.text)

    async def _append(self, block: str) -> None:
        # The service would take it that the block wants an answer, and ask for one after a tool.
        awaiting = self._llm._content_awaiting_response
        await super()._append(block)
        self._llm._content_awaiting_response = awaiting


@dataclass(frozen=True, slots=True)
class _Event:
    """A client event with fields that Pipecat's types lack."""

    fields: dict[str, Any]

    def model_dump(self, **_: Any) -> dict[str, Any]:
        return self.fields


_ANSWER = _Event({"type": "response.create"})


class _Items(Channel):
    """For the Realtime protocol, as xAI speaks it: one item of our own, replaced on each turn.

    It stands in the way of the service's events, so as to hold each request for a reply.
    The service stops listening at the first error, so nothing may be sent that could be refused.
    """

    needs = ("_websocket", "_response_active")
    _role = "user"

    def __init__(self, llm: LLMService, call: Call, turns: Duplex, patience_s: float) -> None:
        super().__init__(llm, call, turns, patience_s)
        turns.itemised = True
        self._hears = True
        self._socket: object = None
        self._items: list[str] = []
        """Ours, as far as the provider has confirmed them."""
        self._placed: str | None = None
        self._opening: asyncio.Task[None] | None = None
        self._holding: asyncio.Task[None] | None = None
        self._request: Any = None
        self._transmit, llm.send_client_event = llm.send_client_event, self._sending
        llm.add_event_handler("on_conversation_item_created", self._created)

    @property
    def _unserved(self) -> Spoken | None:
        turn = self._turns.turn
        waits = turn and not (turn.speaking or turn.answered) and turn.served is None
        return turn if waits else None

    async def _open(self, words: str) -> None:
        if self._socket and self._turns.turn is None and words:
            self._opening = self._spawn(self._greet(self._opening, words))

    async def _greet(self, earlier: asyncio.Task[None] | None, words: str = "") -> None:
        if earlier:
            await asyncio.wait([earlier])
        await self._send(await self._first(words))

    async def _sending(self, event: Any) -> None:
        kind = getattr(event, "type", None)
        opening = self._opening and not self._opening.done()
        if kind == "response.create" and (opening or self._holding or self._unserved):
            self._hold(event)
            return
        if kind == "response.create":
            self._request = event
        elif kind == "response.cancel":
            self._drop()
        elif kind == "conversation.item.delete" and event.item_id in self._items:
            self._items.remove(event.item_id)
            self._placed = None
        elif kind == "session.update":
            if fresh := self._socket is not self._llm._websocket:
                self._drop()
                self._socket, self._items, self._placed = self._llm._websocket, [], None
                self._opening = self._spawn(self._greet(self._opening))
            event = self._amended(event, fresh=fresh)
        await self._transmit(event)

    def _amended(self, update: Any, *, fresh: bool) -> Any:
        return update

    def _created(self, _: LLMService, item_id: str, item: Any) -> None:
        if item_id.startswith(_OURS):
            if item_id not in self._items:
                self._items.append(item_id)
        elif item.role == "user" and any(part.type == "input_audio" for part in item.content or ()):
            self._turns.item(item_id)

    def _hold(self, request: Any) -> None:
        self._request = request
        self._holding = self._holding or self._spawn(self._release())

    def _drop(self) -> None:
        if self._holding:
            self._holding.cancel()
            self._holding = None
            if self._request is not _ANSWER:
                self._llm._response_active = False  # The service takes its request for granted.

    async def _release(self) -> None:
        if self._opening:
            await asyncio.wait([self._opening])
        if turn := self._unserved:
            await self._prepare(turn, wait=self._hears)
            if not turn.text:
                await self._send(lasting(self._placed))
        # The server would refuse a second reply, and the service says nothing of that.
        end = time.monotonic() + _BUSY_S
        while self._request is _ANSWER and self._llm._response_active and time.monotonic() < end:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)
        self._holding = None
        await self._transmit(self._request)

    async def _send(self, block: str | None) -> None:
        if block == self._placed:
            return  # Left where it is, it stays in the prompt cache.
        self._placed = None
        while self._items:
            gone = {"type": "conversation.item.delete", "item_id": self._items.pop()}
            await self._transmit(_Event(gone))
        if block:
            content = [{"type": "input_text", "text": block}]
            item = {"id": _OURS + token_hex(8), "type": "message", "role": self._role}
            made = {"type": "conversation.item.create", "item": item | {"content": content}}
            await self._transmit(_Event(made))
        self._placed = block


class _OpenAIRealtime(_Items):
    """The server is told not to answer when its VAD ends a turn, and we ask in its place."""

    _role = "system"
    _answers = _interrupts = False

    def _amended(self, update: Any, *, fresh: bool) -> Any:
        fields = update.model_dump(exclude_none=True)
        heard = fields["session"].setdefault("audio", {}).setdefault("input", {})
        if "transcription" in heard:
            self._hears, self.hides_transcripts = True, False
        elif fresh and not self._turns.has_stt:
            self._transcribe(heard)
        if fresh and self._hears:
            heard.setdefault("turn_detection", {"type": "server_vad"})
        if "turn_detection" in heard:
            vad = heard["turn_detection"]
            self._answers = bool(self._hears and vad and vad.get("create_response") is not False)
            if self._answers:
                vad["create_response"] = False
                self._interrupts = vad.get("interrupt_response") is not False
        return _Event(fields) if heard else update

    def _transcribe(self, heard: dict[str, Any]) -> None:
        from pipecat.services.openai.realtime.events import InputAudioTranscription

        # On Azure a model is a deployment, whose name only the application knows.
        self._hears = self.hides_transcripts = not is_a(self._llm, "AzureRealtimeLLMService")
        if self._hears:
            heard["transcription"] = InputAudioTranscription().model_dump(exclude_none=True)
        else:
            log.warning("Set audio.input.transcription, or the user's speech is not remembered")

    async def _giving(self, llm: LLMService, frame: frames.Frame) -> None:
        await super()._giving(llm, frame)
        if self._answers and isinstance(frame, frames.ProposedUserStartedSpeakingFrame):
            self._drop()  # The end of this speech asks again.
        elif self._answers and isinstance(frame, frames.ProposedUserStoppedSpeakingFrame):
            self._hold(_ANSWER)
        elif isinstance(frame, frames.LLMFullResponseStartFrame) and self._interrupts:
            # Our request crossed the user's speech, when the server had no reply to interrupt.
            turn = self._turns.turn
            if self._request is _ANSWER and turn and turn.speaking:
                await self._transmit(_Event({"type": "response.cancel"}))


_CHANNELS: dict[str, type[Channel]] = {
    "OpenAIRealtimeLLMService": _OpenAIRealtime,
    "GrokRealtimeLLMService": _Items,
    "GeminiLiveLLMService": _GeminiLive,
    "AWSNovaSonicLLMService": _NovaSonic,
}


def channel(llm: LLMService, call: Call, turns: Duplex, patience_s: float) -> Channel:
    kind = next((kind for name, kind in _CHANNELS.items() if is_a(llm, name)), Channel)
    if missing := [name for name in kind.needs if not hasattr(llm, name)]:
        log.warning("This Pipecat's %s has no %s, so it gets only the brief", llm, missing[0])
        kind = Channel
    return kind(llm, call, turns, patience_s)

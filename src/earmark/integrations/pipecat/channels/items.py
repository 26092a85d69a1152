"""OpenAI and xAI, whose conversation is made of items that can be deleted."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from pipecat.frames import frames
from pipecat.services.llm_service import LLMService

from earmark.integrations.call import Call
from earmark.integrations.link import log
from earmark.integrations.pipecat.channels.base import Channel
from earmark.integrations.pipecat.duplex import Duplex, Spoken
from earmark.integrations.pipecat.prompt import is_a
from earmark.shapes.blocks import is_own, lasting, own_id

_BUSY_S, _POLL_S = 10, 0.02  # How long a reply in progress is waited out, and how it is watched.


@dataclass(frozen=True, slots=True)
class _Event:
    """A client event with fields that Pipecat's types lack."""

    fields: dict[str, Any]

    def model_dump(self, **_: Any) -> dict[str, Any]:
        return self.fields


_ANSWER = _Event({"type": "response.create"})


class Items(Channel):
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
        if is_own(item_id):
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
            item = {"id": own_id(), "type": "message", "role": self._role}
            made = {"type": "conversation.item.create", "item": item | {"content": content}}
            await self._transmit(_Event(made))
        self._placed = block


class OpenAIRealtime(Items):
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

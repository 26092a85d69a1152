"""Gemini Live and Nova Sonic, to whose conversation text can only be added."""

import re

from pipecat.frames import frames
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import LLMService

from earmark.integrations.call import Call
from earmark.integrations.pipecat.channels.base import Channel
from earmark.integrations.pipecat.duplex import Duplex
from earmark.integrations.pipecat.prompt import Messages, history_of, message, role
from earmark.shapes.blocks import beyond

# These take text only to begin a conversation, and are reported to hang up on any more.
_GEMINI_SEEDED_ONLY = re.compile(r"gemini(?:-[a-z]+)*-3(?:\.[0-7])?(?![.\d])")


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


class NovaSonic(_Appending):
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


class GeminiLive(_Appending):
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

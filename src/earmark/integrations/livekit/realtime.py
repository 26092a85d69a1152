"""Follows the turns of a realtime model, whose transcripts may come after their replies."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from livekit.agents import llm, utils

from earmark.integrations.call import Call
from earmark.integrations.livekit.conversation import Conversation


@dataclass
class _Turn:
    """It is opened when the user begins, which dates it. The model names it later."""

    key: str = field(default_factory=utils.shortuuid)
    named: bool = False
    answered: bool = False
    words: str = ""
    """From a separate recogniser."""
    heard: asyncio.Event = field(default_factory=asyncio.Event)


class Realtime:
    """One realtime session, which several agents may use in turn."""

    def __init__(self, call: Call, model: llm.RealtimeSession, transcript_s: float) -> None:
        self.model, self._call, self._transcript_s = model, call, transcript_s
        self.conversation = Conversation(call, model, self._await_transcript)
        self._misses = 0
        self._turn = _Turn(named=True, answered=True)
        self._turn.heard.set()  # It stands for no turn.
        self._awaited: _Turn | None = None
        self._named: dict[str, _Turn] = {}
        model.on("remote_item_added", self._on_remote_item)

    @property
    def times_speech(self) -> bool:
        """Gemini and GPT-Live tell when the user spoke only by way of their transcripts."""
        return self.conversation.editable or not self.model.capabilities.turn_detection

    def enter(self, *, recalls: bool) -> None:
        """An agent has taken over."""
        self.conversation.recalls = recalls
        self.conversation.give(None)

    def stop(self) -> None:
        self.conversation.stop()
        for turn in (self._turn, *self._named.values()):
            if not (turn.heard.is_set() or turn.words):
                self._call.cancel(turn.key)

    def speech_start(self) -> None:
        if self._call.recall and self._call.recall.query:  # The brief is about no turn.
            self.conversation.due = False
            self.conversation.expire()
        self.conversation.lull.clear()
        self._call.speech_start(self._open(anew=self._turn.named).key)

    def speech_stop(self, silence_ms: float) -> None:
        if not self._turn.heard.is_set():
            self._call.speech_stop(silence_ms, self._turn.key)

    def on_transcript(self, event: Any) -> None:
        if event.item_id:
            key = self._name(event.item_id).key
            self._call.transcript(event.transcript, final=event.is_final, key=key)
        elif event.transcript.strip():
            # The model does not transcribe, so LiveKit will put no message in the history.
            turn = self._turn = _Turn() if self._turn.named else self._turn
            self._call.transcript(event.transcript, final=event.is_final, key=turn.key)
            if event.is_final:
                turn.words = f"{turn.words} {event.transcript}".strip()
                self._call.commit(turn.words, turn.key)
                self._give(turn, turn.words)

    def on_turn_completed(self, text: str | None) -> None:
        """A separate recogniser has the words before the model does, which may correct them."""
        transcribes = self.model.capabilities.user_transcription
        if text and transcribes and not (turn := self._open()).heard.is_set():
            self._call.commit(text, turn.key)
            self._hear(turn, text)

    def on_user_message(self, message: llm.ChatMessage) -> None:
        text = message.text_content or ""
        if turn := self._named.get(message.id):
            self._call.commit(text, turn.key)  # It may come again, with better words.
            self._hear(turn, text, message.id)
        elif message.transcript_confidence is None:  # Any other is a recogniser's second copy.
            self._call.commit(text, message.id)
            self.conversation.give(text, message.id)

    def on_speech_created(self, event: Any) -> None:
        if event.user_initiated and event.speech_handle.input_details.modality == "audio":
            # `say` counts as audio too.
            self._awaited = self._open() if event.source == "generate_reply" else None
        self.conversation.due &= event.user_initiated
        self._turn.answered = True
        self.conversation.lull.clear()
        event.speech_handle.add_done_callback(self._on_speech_done)

    def _on_speech_done(self, speech: Any) -> None:
        goes_on = self.model.capabilities.auto_tool_reply_generation and any(
            item.type == "function_call" for item in speech.chat_items
        )
        if not goes_on:
            self.conversation.expire()
        if not (speech.interrupted or goes_on) and self._turn.answered:
            self.conversation.lull.set()

    def _on_remote_item(self, event: llm.RemoteItemAddedEvent) -> None:
        item = event.item
        spoken = item.type == "message" and item.role == "user" and not item.content
        if spoken and self.model.capabilities.user_transcription:
            self._name(item.id)

    async def _await_transcript(self) -> None:
        # Gemini transcribes a turn only once it is asked to reply.
        comes = self.model.capabilities.user_transcription and self.conversation.editable
        if (turn := self._awaited) and comes and self.conversation.recalls:
            # So may another model. While none comes in time, only turns 1, 2, 4, 8... wait.
            if (self._misses + 1).bit_count() == 1:
                with suppress(TimeoutError):
                    await asyncio.wait_for(turn.heard.wait(), self._transcript_s)
            self._misses = 0 if turn.heard.is_set() else self._misses + 1
        if self._awaited is turn:
            self._awaited = None

    def _open(self, *, anew: bool = False) -> _Turn:
        if anew or self._turn.answered:
            if not (self._turn.named or self._turn.words):
                self._call.cancel(self._turn.key)  # A noise.
            self._turn = _Turn()
        return self._turn

    def _name(self, item_id: str) -> _Turn:
        if item_id not in self._named:
            turn = self._named[item_id] = self._open(anew=True) if self._turn.named else self._turn
            turn.named = True
            self._call.transcript("", key=turn.key)  # That dates it, if no VAD has.
        return self._named[item_id]

    def _hear(self, turn: _Turn, text: str, item_id: str | None = None) -> None:
        overtaken = turn is not self._turn and self._turn.heard.is_set()
        if text.strip() and not (turn.heard.is_set() or overtaken):
            self._give(turn, text, item_id)
        turn.heard.set()

    def _give(self, turn: _Turn, text: str, item_id: str | None = None) -> None:
        self.conversation.give(text, item_id, due=not turn.answered or turn is self._awaited)

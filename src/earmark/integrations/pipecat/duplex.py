"""The turns of a speech-to-speech service, read from the frames that it takes and gives.

The user aggregator cannot say what they are: it writes a turn only once the reply is under way, and
joins a late transcript to the next turn. Here a turn takes its place when it begins, and its words
when they come.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from secrets import token_hex

from pipecat.frames import frames

from earmark.integrations.call import Call
from earmark.integrations.pipecat.cascade import COMMIT_S

# Words that name no turn, and come this long after a reply, are not what it answered.
_LATE_S = 2.0
_KEPT = 8
_TIMESTAMP_S = 0.001  # Pipecat's are rounded down to this.


@dataclass(eq=False, slots=True)
class Spoken:
    key: str = field(default_factory=lambda: token_hex(8))
    item_id: str | None = None
    """The provider's name for it."""
    final: str = ""
    partial: str = ""
    stored: str | None = None
    served: str | None = None
    """The words that the model has been given a block for."""
    speaking: bool = False
    stopped: bool = False
    answered: bool = False
    trails: bool = False
    """Whether it came so soon after a reply that it may be the end of what that answered."""
    over_at: float | None = None
    """When the reply to it ended, on the monotonic clock."""
    transcribed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def text(self) -> str:
        return f"{self.final} {self.partial}".strip()


class Duplex:
    def __init__(self, call: Call, *, has_stt: bool) -> None:
        self._call, self.has_stt = call, has_stt
        self.begun = False
        """Whether the user or the model has had a turn. An announcement is neither's."""
        self.last_typed: str | None = None
        self.itemised = False
        """Whether each stretch of speech is an item, with one transcript that names it."""
        self.prompted = False
        """Whether the application has asked for a reply that has not begun."""
        self._turns: deque[Spoken] = deque(maxlen=_KEPT)
        self._calls: set[str] = set()
        self._replying = self._proposes = False
        self._trails_until = 0.0

    @property
    def turn(self) -> Spoken | None:
        return self._turns[-1] if self._turns else None

    @property
    def idle(self) -> bool:
        """Whether the model has finished, and has no cause to begin again."""
        busy = self._replying or self.prompted or self._calls
        return not busy and (self.turn is None or self.turn.over_at is not None)

    def heard(self, frame: frames.Frame) -> None:
        """A frame at the tap."""
        if isinstance(frame, frames.InputTextRawFrame) and frame.text.strip():
            self.typed(frame.text)
        elif isinstance(frame, frames.TranscriptionFrame | frames.InterimTranscriptionFrame):
            self._words(frame, None)

    def taken(self, frame: frames.Frame) -> None:
        """A frame on its way into the service."""
        match frame:
            case frames.UserStartedSpeakingFrame() if not self._proposes:
                self._start()
            case frames.UserStoppedSpeakingFrame() if not self._proposes:
                self._stop()
            case frames.InputTextRawFrame() | frames.LLMMessagesAppendFrame(run_llm=True):
                self.prompted = True

    def given(self, frame: frames.Frame) -> None:
        """A frame on its way out of the service."""
        match frame:
            case frames.ProposedUserStartedSpeakingFrame():
                self._proposes = True
                self._start()
            case frames.ProposedUserStoppedSpeakingFrame():
                self._stop()
            case frames.TranscriptionFrame() | frames.InterimTranscriptionFrame():
                if not self.has_stt:
                    self._words(frame, getattr(frame.result, "item_id", None))
            case frames.LLMFullResponseStartFrame() if not self._replying:
                self._reply_begins()
            case frames.LLMFullResponseEndFrame() | frames.InterruptionFrame():
                self._reply_ends(cut=isinstance(frame, frames.InterruptionFrame))
            case frames.FunctionCallsStartedFrame():
                self._calls |= {each.tool_call_id for each in frame.function_calls}
            case frames.FunctionCallResultFrame() | frames.FunctionCallCancelFrame():
                self._calls.discard(frame.tool_call_id)
                self.prompted |= isinstance(frame, frames.FunctionCallResultFrame)

    def item(self, item_id: str) -> Spoken:
        """The turn that the provider has given this name. It names them in order."""
        named = [turn for turn in self._turns if turn.item_id == item_id]
        nameless = [turn for turn in self._turns if turn.item_id is None]
        turn = next(iter(named or nameless), None) or self._begin()
        turn.item_id, self.itemised = item_id, True
        return turn

    def typed(self, text: str) -> None:
        self.begun, self.last_typed = True, text
        self._call.commit(text, token_hex(8))

    def replied(self, text: str, began: str) -> None:
        at = datetime.fromisoformat(began).timestamp() + _TIMESTAMP_S if began else None
        self._call.reply(text, at=at)

    def commit(self) -> None:
        for turn in self._turns:
            self._store(turn)

    def _begin(self) -> Spoken:
        if self.turn and (self.has_stt or not self.itemised):
            self._store(self.turn)
        if len(self._turns) == _KEPT:
            self._store(self._turns[0])
        self._turns.append(turn := Spoken())
        self.prompted = False
        self._call.transcript("", key=turn.key)  # That fixes its place among the turns.
        return turn

    def _start(self) -> None:
        turn = self.turn
        if turn is None or (
            not turn.speaking and (turn.answered or turn.trails or (turn.stopped and self.itemised))
        ):
            turn = self._begin()
        if not turn.speaking:
            turn.speaking = True
            self._call.speech_start(turn.key)

    def _stop(self) -> None:
        if (turn := self.turn) and turn.speaking:
            turn.speaking, turn.stopped = False, True
            self._call.speech_stop(key=turn.key)

    def _words(self, frame: frames.TextFrame, item_id: str | None) -> None:
        final = isinstance(frame, frames.TranscriptionFrame)
        if not (item_id or frame.text.strip()):
            return
        turn = self.item(item_id) if item_id else self._open_turn()
        if final:
            earlier = "" if item_id else turn.final
            turn.final, turn.partial = f"{earlier} {frame.text.strip()}".strip(), ""
            turn.transcribed.set()
        else:  # OpenAI's are pieces, and the others' are all the words so far.
            turn.partial = (turn.partial if hasattr(frame.result, "delta") else "") + frame.text
        self.begun = True
        self._call.transcript(frame.text if final else turn.partial, final=final, key=turn.key)
        if final and (item_id or turn.over_at):
            # Not at once, so that the recall never waits on a write.
            asyncio.get_running_loop().call_later(COMMIT_S, self._store, turn)
        elif turn.trails:
            asyncio.get_running_loop().call_later(_LATE_S, self._lapse, turn, turn.text)

    def _lapse(self, turn: Spoken, text: str) -> None:
        """Words that get no reply, and are followed by no more, had their reply before them."""
        if turn.text == text and not (turn.answered or self._calls):
            turn.answered, turn.over_at = True, time.monotonic()
            self._store(turn)

    def _open_turn(self) -> Spoken:
        turn = self.turn
        if turn is None or turn.stored is not None:
            turn = self._begin()
            turn.trails = time.monotonic() < self._trails_until and not self.has_stt
        return self._begin() if turn.over_at and time.monotonic() - turn.over_at > _LATE_S else turn

    def _reply_begins(self) -> None:
        turn = self.turn
        if (turn is None or turn.over_at) and not (self.prompted or self.itemised):
            turn = self._begin()  # The model has heard something that is not transcribed yet.
        if turn and not (turn.speaking and self.itemised):  # Else it was asked for before the turn.
            turn.answered = True
        self.begun, self._replying, self.prompted = True, True, False

    def _reply_ends(self, *, cut: bool) -> None:
        replying, self._replying = self._replying, False
        if replying and (turn := self.turn) and turn.answered:
            turn.over_at = time.monotonic()
            # After an interruption, the next words are those that caused it.
            self._trails_until = 0 if cut else turn.over_at + _LATE_S
            if (turn.final or cut) and (self.has_stt or not self.itemised):
                self._store(turn)

    def _store(self, turn: Spoken) -> None:
        if turn.final != turn.stored:
            turn.stored = turn.final
            self._call.commit(turn.final, turn.key)  # With no words, that cancels it.

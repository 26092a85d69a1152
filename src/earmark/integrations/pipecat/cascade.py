"""The turns of a pipeline with a recogniser, where the user aggregator says what a turn is."""

import asyncio
import time
from secrets import token_hex

from pipecat.frames import frames

from earmark.integrations.call import Call

# A turn's LLM call follows it within a few steps of the event loop, or not at all.
COMMIT_S = 0.05


class Cascade:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.begun = False
        """Whether the user has had a turn, or the LLM been called. An announcement is neither."""
        self._newest: str | None = None
        self._kickoff: str | None = None
        self._owed: tuple[str, str | None, asyncio.TimerHandle] | None = None
        self._has_vad = False

    def heard(self, frame: frames.Frame) -> None:
        # A recogniser's proposed turns stand in for a VAD only where the pipeline has none.
        self._has_vad |= isinstance(frame, frames.VADUserStartedSpeakingFrame)
        proposed = isinstance(frame, frames.ProposedUserStartedSpeakingFrame) and not self._has_vad
        final = isinstance(frame, frames.TranscriptionFrame)
        partial = (frames.InterimTranscriptionFrame, frames.EagerTranscriptionFrame)
        if proposed or isinstance(frame, frames.VADUserStartedSpeakingFrame):
            self.commit()
            self._call.speech_start()
        elif isinstance(frame, frames.VADUserStoppedSpeakingFrame):
            self._call.speech_stop((frame.stop_secs + time.time() - frame.timestamp) * 1000)
        elif isinstance(frame, frames.ProposedUserStoppedSpeakingFrame) and not self._has_vad:
            self._call.speech_stop()
        elif (final or isinstance(frame, partial)) and frame.text.strip():
            self.commit()
            self._call.transcript(frame.text, final=final)

    def typed(self, text: str) -> None:
        self.said(text, key=token_hex(8))  # Apart from a turn being spoken.

    def said(self, text: str, *, key: str | None = None, speculation: bool = False) -> None:
        self.commit()
        self._newest, self.begun = text, True
        if not speculation:
            if key is not None:
                self._call.transcript(text, final=True, key=key)
            # It is committed once its block is made, so that the recall never waits on a write.
            self._owed = text, key, asyncio.get_running_loop().call_later(COMMIT_S, self.commit)

    def replied(self, text: str, began: str) -> None:
        self.commit()
        self._call.reply(text)

    def commit(self) -> None:
        if self._owed is not None:
            (text, key, timer), self._owed = self._owed, None
            timer.cancel()
            self._call.commit(text, key)

    def query(self, message: str) -> tuple[str | None, str]:
        """For an LLM call's last user message: the query (None for the brief), and any kickoff."""
        if self._newest is None:
            self._kickoff = message  # The user is not known to have said anything yet.
            return None, message
        if message.endswith(f"]) {self._newest}"):
            return self._newest, ""  # Pipecat puts what it perceived in front of the words.
        return None if message == self._kickoff and message != self._newest else message, ""

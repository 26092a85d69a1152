"""One turn as a connection hears it: its words so far, and whether its speaker has paused."""

from dataclasses import dataclass, field
from typing import Any

from earmark.errors import TooLarge
from earmark.events import Transcript
from earmark.fields import MAX_TEXT_CHARS
from earmark.hearing.audio import Description
from earmark.language.terms import words

MAX_SEGMENTS = 1_000
# Fixed by the stream's rules: a muted microphone or a lost VAD event must not leave a turn hanging.
QUIET_S = 5.0


class Words:
    """A turn's text, put together from a recogniser's segments."""

    def __init__(self) -> None:
        self.text = ""
        self._segments: dict[int, str] = {}
        self._finals: dict[int, str] = {}
        self._committed: int | None = None  # The segment that a commit's text was put in.

    @property
    def final_text(self) -> str:
        """What the recogniser last called final, in each segment."""
        return _joined(self._finals)

    def hear(self, event: Transcript) -> None:
        """Take a transcript in, or raise `TooLarge` and stay unchanged."""
        if self._is_covered(event):
            return
        before = self._segments.get(event.segment, "") if event.append else ""
        segment = {event.segment: before + event.text}
        segments = self._segments | segment
        finals = self._finals | segment if event.final else self._finals
        if len(segments) > MAX_SEGMENTS:
            raise TooLarge(f"a turn takes at most {MAX_SEGMENTS:,} segments")
        size = max(_size(segments), _size(finals))
        if size > MAX_TEXT_CHARS:
            raise TooLarge(f"the turn has {size:,} characters; the limit is {MAX_TEXT_CHARS:,}")
        self._segments, self._finals, self.text = segments, finals, _joined(segments)

    def _is_covered(self, event: Transcript) -> bool:
        """Whether a commit's own text has already dealt with this transcript's words."""
        if self._committed is None or event.segment == self._committed:
            return False
        late = words(event.text)
        repeats = bool(late) and not event.append and words(self.text)[-len(late) :] == late
        return event.segment < self._committed or repeats

    def replace(self, text: str) -> None:
        """Take a commit's text. Words that it dropped, such as a card number, cannot come back."""
        if words(text) != words(self.text):
            self._committed = max(self._segments, default=0)
            self._segments, self._finals = {self._committed: text}, {}
        self.text = text


def _joined(segments: dict[int, str]) -> str:
    return " ".join(filter(None, (segments[index].strip() for index in sorted(segments))))


def _size(segments: dict[int, str]) -> int:
    return sum(len(text) + 1 for text in segments.values() if text) - 1


@dataclass(slots=True)
class Pause:
    """Decides when a turn's memories are due. Once due, they stay so until speech resumes."""

    speaking: bool = False
    silence_at: float | None = None
    due: bool = False
    due_at: float | None = None
    """When they fall due, unless another event comes first."""

    def speech_started(self, now: float) -> None:
        self.speaking, self.silence_at = True, None
        self.due, self.due_at = False, now + QUIET_S

    def speech_stopped(self, silence_at: float, pause_s: float) -> None:
        if self.silence_at is not None and not self.due:
            silence_at = min(silence_at, self.silence_at)  # One silence, reported twice.
        self.speaking, self.silence_at = False, silence_at
        self.due_at = None if self.due else silence_at + pause_s

    def heard(self, now: float, *, final: bool) -> None:
        if final and not self.speaking:
            self.fall_due()
        elif not self.due and self.silence_at is None:
            self.due_at = now + QUIET_S

    def committed(self) -> None:
        """The client knows that the turn is over, so it no longer can go quiet."""
        self.speaking = False
        if self.silence_at is None:
            self.due_at = None

    def fall_due(self) -> None:
        self.speaking, self.due, self.due_at = False, True, None


@dataclass(eq=False, slots=True)
class LiveTurn:
    """All that a connection knows of one turn."""

    id: str
    heard_at: float
    speaker: str | None
    words: Words = field(default_factory=Words)
    pause: Pause = field(default_factory=Pause)
    fields: dict[str, Any] | None = None
    """The fields of a `Turn` that its commits named. None until it is committed."""
    withheld: bool = False
    """Whether it was heard while `store` was false. That is never undone."""
    awaits_clip: bool = False
    """Whether it has stopped, and its audio will be handed over once its words are final."""
    awaits_cue: bool = False
    described: Description | None = None

    @property
    def whose(self) -> str | None:
        """Who speaks: as the client says, or else as their voice does."""
        return self.speaker or (self.described.recognised if self.described else None)

    @property
    def note(self) -> str | None:
        return self.described.impression.note if self.described else None

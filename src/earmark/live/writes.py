"""The write side of the turn machine: one connection's commits, stored and answered in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from earmark.errors import EarmarkError
from earmark.events import Committed, Error, StreamOptions
from earmark.live.actions import Action, Result, Store
from earmark.live.turn import LiveTurn
from earmark.models import Turn

# Enough to keep two turns apart in a timestamp of microseconds.
_APART_S = 2e-6


@dataclass(frozen=True, slots=True)
class _Write:
    source: LiveTurn
    turn: Turn | None
    """None when there is nothing to store. It still waits in line, so that answers keep order."""
    request_id: str | None


class Writes:
    """A queue with at most one write under way.

    A turn is sent to the store with no `at` where possible, because only then does a resend keep
    the time that was first stored. The exception is a turn that a later one has overtaken, such
    as a question whose transcript came after the reply: it is dated back to when it was heard.
    """

    def __init__(self, options: StreamOptions) -> None:
        self._options = options
        self._queue: deque[_Write] = deque()
        self._running: Store | None = None
        self._newest = -1  # The highest number among the turns that were stored.

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, source: LiveTurn, request_id: str | None = None) -> None:
        """Queue the turn as it stands now."""
        turn = None
        if source.words.text.strip() and not source.withheld:
            fields = source.fields or {}
            defaults = {"language": self._options.language}
            if fields.get("role", "user") == "user":  # The agent's words are not the speaker's.
                defaults["speaker"] = source.speaker
            turn = Turn(**(defaults | fields), turn_id=source.id, text=source.words.text)
        self._queue.append(_Write(source, turn, request_id))

    def advance(self) -> Iterator[Action]:
        while self._queue and not self._running:
            write = self._queue[0]
            source = write.source
            if write.turn is None:
                self._queue.popleft()
                yield Committed(turn_id=source.id, stored=False, request_id=write.request_id)
            else:
                overtaken = not (source.stored or write.turn.at) and source.number < self._newest
                self._running = Store(write.turn, source.heard_at if overtaken else None)
                yield self._running

    def finish(
        self, result: Result | EarmarkError, turns: Iterable[LiveTurn], now: float
    ) -> Action:
        """Answer the write that was under way. `turns` are the connection's other turns."""
        assert self._running
        job, self._running = self._running, None
        write = self._queue.popleft()
        source = write.source
        if isinstance(result, EarmarkError):
            return Error.of(result, source.id, write.request_id)
        if not source.stored and job.backdate is None and job.turn.at is None:
            # The store dated it now, so no turn that came after it may be dated back further.
            for turn in turns:
                if turn.number > source.number:
                    turn.heard_at = now + (turn.number - source.number) * _APART_S
        source.stored = True
        self._newest = max(self._newest, source.number)
        return Committed(turn_id=source.id, stored=bool(result), request_id=write.request_id)

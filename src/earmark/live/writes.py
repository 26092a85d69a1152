"""The write side of the turn machine: one connection's commits, stored and answered in order."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from earmark.errors import EarmarkError
from earmark.events import Committed, Error, StreamOptions
from earmark.live.actions import Action, Result, Store
from earmark.live.turn import LiveTurn
from earmark.models import Turn


@dataclass(frozen=True, slots=True)
class _Write:
    source: LiveTurn
    turn: Turn | None
    """None when there is nothing to store. It still waits in line, so that answers keep order."""
    request_id: str | None


class Writes:
    """A queue with at most one write under way."""

    def __init__(self, options: StreamOptions) -> None:
        self._options = options
        self._queue: deque[_Write] = deque()
        self._running: Store | None = None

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
            given = {name: value for name, value in defaults.items() if value} | fields
            turn = Turn(**given, turn_id=source.id, text=source.words.text)
        self._queue.append(_Write(source, turn, request_id))

    def advance(self) -> Iterator[Action]:
        while self._queue and not self._running:
            write = self._queue[0]
            source = write.source
            if write.turn is None:
                self._queue.popleft()
                yield Committed(turn_id=source.id, stored=False, request_id=write.request_id)
            else:
                self._running = Store(write.turn, source.heard_at)
                yield self._running

    def finish(self, result: Result | EarmarkError) -> Action:
        """Answer the write that was under way."""
        self._running = None
        write = self._queue.popleft()
        if isinstance(result, EarmarkError):
            return Error.of(result, write.source.id, write.request_id)
        return Committed(turn_id=write.source.id, stored=bool(result), request_id=write.request_id)

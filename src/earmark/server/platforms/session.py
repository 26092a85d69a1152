"""Stores the turns that a platform reports in their session, going on from what is there."""

import threading
from collections.abc import Sequence
from secrets import token_hex

from earmark.engine.engine import Engine
from earmark.server.platforms import history
from earmark.server.platforms.history import Run
from earmark.shapes.fields import MAX_PAGE, MAX_TURNS
from earmark.shapes.models import Item
from earmark.shapes.records import Owner
from earmark.shapes.requests import EndRequest, ItemsRequest, TurnsRequest

_UNNAMED = "proxy-"
# Enough turns for the exchanges that went to other servers in a row. More are merely sent again.
_CAUGHT_UP = 12


class Session:
    """Its methods block. It keeps digests of what is stored, and no words."""

    def __init__(self, engine: Engine, owner: Owner, name: str | None) -> None:
        self.id = name
        """For a call with no name, None until its first turns are stored."""
        self.known: list[Run] = []
        self._engine, self._owner = engine, owner
        self._lock = threading.Lock()

    def store(self, report: Sequence[Run], since: float, at: float, *, last_words: bool) -> None:
        """Store what a request that came `at` proves, and perhaps the user's last words too.

        `since` is when the request before it came, which is about when the proven turns began.
        """
        proven = history.answered(report)
        if not (report if last_words else proven):
            return
        with self._lock:
            elsewhere_at = self._catch_up(report, since, whole=False)
            if elsewhere_at > at:
                return  # The call has gone on through another server.
            self._write(proven, at if elsewhere_at else since, whole=False)
            if last_words:
                self._write(report, at, whole=False)

    def end(self, report: Sequence[Run], since: float) -> None:
        """Store the platform's last word on the call, and end the session."""
        with self._lock:
            if report:
                since = max(since, self._catch_up(report, since, whole=True))
                self._write(report, since, whole=True)
        if self.id:
            request = EndRequest(user_id=self._owner.user_id, session_id=self.id)
            self._engine.end_session(self._owner.tenant, request)

    def _catch_up(self, report: Sequence[Run], since: float, *, whole: bool) -> float:
        """Take in what other servers, or earlier runs, stored. Return its latest time, or 0."""
        self.id = self._id_for(report, since, whole)
        latest = self._turns(self.id, _CAUGHT_UP if self.known else MAX_PAGE)
        known_to = self.known[-1].number if self.known else -1
        added = [run for run in history.stored_runs(latest) if run.number > known_to]
        self.known = self.known + added
        return latest[-1].at.timestamp() if added else 0

    def _write(self, report: Sequence[Run], since: float, *, whole: bool) -> None:
        """New turns are dated `since`, and a forget after that time keeps them out."""
        assert self.id is not None
        turns, known = history.news(self.known, report, since, whole=whole)
        for start in range(0, len(turns), MAX_TURNS):
            request = TurnsRequest(
                user_id=self._owner.user_id,
                session_id=self.id,
                timezone=self._engine.settings.timezone,
                turns=turns[start : start + MAX_TURNS],
            )
            self._engine.remember(self._owner.tenant, request, since)
        self.known = known

    def _id_for(self, report: Sequence[Run], since: float, whole: bool) -> str:
        """A call with no name may have a session already, which a webhook knows by another."""
        is_new = not self.id or (whole and not self.known and not self._turns(self.id, 1))
        for last in self._turns(None, 1) if is_new else ():
            session_id = last.sources[0].session_id
            recent = since - last.at.timestamp() < self._engine.settings.session_idle_s
            if recent and session_id.startswith(_UNNAMED):
                known = history.stored_runs(self._turns(session_id, MAX_PAGE))
                self.id = session_id if history.mostly_repeats(report, known) else self.id
        self.id = self.id or _UNNAMED + token_hex(8)
        return self.id

    def _turns(self, session_id: str | None, limit: int) -> list[Item]:
        """The latest, oldest first."""
        request = ItemsRequest(
            user_id=self._owner.user_id,
            session_id=session_id,
            kind="turn",
            order="newest",
            limit=limit,
        )
        return self._engine.items(self._owner.tenant, request).items[::-1]

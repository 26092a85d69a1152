"""Stores the turns that a platform reports in their session, going on from what is there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from secrets import token_hex

from earmark.engine.engine import Engine
from earmark.server.platforms import history
from earmark.server.platforms.matching import answered, kinship, opens
from earmark.server.platforms.runs import Run
from earmark.shapes.fields import MAX_PAGE, MAX_TURNS
from earmark.shapes.models import Turn
from earmark.shapes.records import Owner, StoredTurn
from earmark.shapes.requests import EndRequest, ItemsRequest, TurnsRequest
from earmark.store.tombstones import UNNAMED

Forgotten = Callable[[str, float], bool]
"""Whether words that were said at that time have been forgotten before they were stored."""

# Beyond a report's own turns, for those that went to other servers.
_MORE_TURNS = 50
# How far a platform's clock may be ahead of ours.
_SKEW_S = 60


class Session:
    """Its methods block, and are called one at a time. Between them it keeps no words."""

    def __init__(self, engine: Engine, owner: Owner, name: str | None, gone: Forgotten) -> None:
        self.id = name
        """For a call with no name, None until its first request is dealt with."""
        self.known: list[Run] = []
        self._engine, self._owner, self._gone = engine, owner, gone
        self._sealed = 0
        """Runs with lower numbers are of an earlier conversation under the same id."""
        self._is_followed = False
        """Whether the conversation has been seen from request to request."""

    def store(self, report: Sequence[Run], since: float, at: float, *, last_words: bool) -> None:
        """Store what a request that came `at` proves, and perhaps the user's last words too.

        `since` is when the request before it came, which is about when the proven turns began.
        """
        self.id = self.id or self._resumed(report, at) or UNNAMED + token_hex(8)
        known, elsewhere_at = self._caught_up(self.id, report)
        if elsewhere_at > at:
            return  # The call has gone on through another server.
        if opens(report):
            if known and not (self._is_followed and opens(known)):
                self._sealed = max(run.number for run in known) + 1
            self._is_followed = True
        known = self._write(known, answered(report), at if elsewhere_at else since)
        if last_words:
            self._write(known, report, at)
        self._is_followed = True

    def end(self, report: Sequence[Run], since: float) -> None:
        """Store the platform's last word on the call, if it has one, and end the session."""
        self._is_followed = False
        if self.id and report:
            if not (self.known or self._turns(self.id, 1)):
                self.id = self._unnamed_since(report, since) or self.id
            known, elsewhere_at = self._caught_up(self.id, report)
            self._write(known, report, max(since, elsewhere_at), whole=True)
        if self.id:
            request = EndRequest(user_id=self._owner.user_id, session_id=self.id)
            self._engine.end_session(self._owner.tenant, request)

    def _caught_up(self, session_id: str, report: Sequence[Run]) -> tuple[list[Run], float]:
        """What is known, with its words. If others stored some of it, also when that began."""
        turns = self._turns(session_id, sum(len(run.said) for run in report) + _MORE_TURNS)
        stored = {run.number: run for run in history.stored_runs(turns)}
        top = max((run.number for run in self.known), default=-1)
        own = [replace(run, said=stored.get(run.number, run).said) for run in self.known]
        added = [run for run in stored.values() if run.number > top]
        return own + added, turns[-1].at.timestamp() if added else 0

    def _write(
        self, known: list[Run], report: Sequence[Run], since: float, *, whole: bool = False
    ) -> list[Run]:
        """New turns are dated `since` if the platform has no time for them."""
        assert self.id is not None
        (tenant, user_id), engine = self._owner, self._engine
        entries, known = history.news(known, report, self._sealed, whole=whole)
        turns = []
        for turn_id, (role, text, at), before, revision, is_late in entries:
            at = max(at, since) if at and is_late else at  # The platform's clock is not ours.
            if not self._gone(text, at or since):
                # The store would read it after its own last turns, which may be others.
                talk = [Turn(role=each.role, text=each.text) for each in before]
                talk.append(Turn(turn_id=turn_id, role=role, text=text, revision=revision))
                masked = engine.screen.texts(("", turn) for turn in talk)[-1]
                timed = {"at": datetime.fromtimestamp(at, UTC)} if at else {}
                turns.append(talk[-1].model_copy(update={"text": masked} | timed))
        if not self._is_followed:  # The store lacks its forgotten turns, so they would seem new.
            texts = [turn.text for turn in turns]
            dead = engine.forgotten_lines(tenant, user_id, {self.id, UNNAMED}, texts)
            turns = [turn for turn in turns if turn.text not in dead]
        for start in range(0, len(turns), MAX_TURNS):
            some, zone = turns[start : start + MAX_TURNS], engine.settings.timezone
            request = TurnsRequest(user_id=user_id, session_id=self.id, timezone=zone, turns=some)
            engine.remember(tenant, request, since)
        self.known = [replace(run, said=()) for run in known]
        return known

    def _resumed(self, report: Sequence[Run], at: float) -> str | None:
        """The session of a call with no name that began before this server knew of it."""
        if opens(report):
            return None
        recent = self._unnamed(at - self._engine.settings.session_idle_s)
        fits = {name: fit for name, runs in recent if (fit := kinship(report, runs))}
        return max(fits, key=fits.__getitem__, default=None)

    def _unnamed_since(self, report: Sequence[Run], began: float) -> str | None:
        """The session in which the proxy stored this call, if it was not told the call's name."""
        told = {run.digest for run in report}
        fits = {}
        for name, runs in reversed(self._unnamed(began - _SKEW_S)):
            own = [run for run in runs if run.role == "user"] or runs
            if 2 * sum(run.digest in told for run in own) >= len(own) > 0:
                fits[name] = sum(run.size for run in runs if run.digest in told)
        return max(fits, key=fits.__getitem__, default=None)

    def _unnamed(self, since: float) -> list[tuple[str, list[Run]]]:
        """The sessions of calls with no name that have a turn since then, the newest first."""
        request = ItemsRequest(user_id=self._owner.user_id, kind="turn", order="newest", limit=200)
        items = self._engine.items(self._owner.tenant, request).items
        names = dict.fromkeys(i.sources[0].session_id for i in items if i.at.timestamp() >= since)
        return [
            (name, history.stored_runs(self._turns(name, MAX_PAGE)))
            for name in names
            if name.startswith(UNNAMED)
        ]

    def _turns(self, session_id: str, count: int) -> list[StoredTurn]:
        return self._engine.latest_turns(*self._owner, session_id, count)

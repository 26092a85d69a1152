"""The read side of the turn machine: schedules recalls, and answers each request once.

A `Search` is for one text, and never changes. When a turn's text does, the turn gets a new search
and those who wait on the turn move over to it. A result for the old text then finds nobody
waiting, which is why nothing stale is ever sent.

A connection runs at most one job of each kind, and picks the next only when that one is done. So
work never queues up behind a fast recogniser: the newest text is simply the next to be taken.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from earmark import events
from earmark.errors import EarmarkError
from earmark.events import Error, Memories, StreamOptions
from earmark.recall.pipeline import MatchResult
from earmark.recall.recaller import Draft, Heard
from earmark.shapes.models import Recall
from earmark.shapes.requests import RecallRequest
from earmark.stream.actions import Action, Match, Prepare, Refine, Result
from earmark.stream.turn import LiveTurn


@dataclass(eq=False, slots=True)
class Want:
    """A `recall` that is owed its answer, or a push when `request_id` is None."""

    request_id: str | None
    until: float
    """How long a better ranking is of use."""
    follows_turn: bool = True
    speaker: str | None = None
    now: datetime | None = None
    """This and `speaker` are a `recall`'s own, which it keeps when its turn's text changes."""
    silence_at: float | None = None
    fresh: bool = False
    """Whether the draft reflects every write made before this was wanted."""
    sent: Recall | None = None


@dataclass(eq=False, slots=True)
class Search:
    """The work on one text, and those who wait for it."""

    turn_id: str | None
    text: str | None
    speaker: str | None
    note: str | None = None
    now: datetime | None = None
    awaits_cue: bool = False
    """Whether the turn's audio is still being heard, which is worth waiting for."""
    withheld: bool = False
    wants: list[Want] = field(default_factory=list)
    pushed: bool = False
    announced: bool = False
    """Whether a `matched` event was sent for this text."""
    request: RecallRequest | None = None
    """Made for its first job. Most partials are replaced before they have one."""
    matched: MatchResult | None = None
    draft: Draft | None = None
    refined_for: float = -math.inf
    """Nobody who waits until then or less can get a better ranking than `draft`."""

    @property
    def follows_turn(self) -> bool:
        return any(want.follows_turn for want in self.wants)


class Recalls:
    """Every search of one connection."""

    def __init__(self, options: StreamOptions) -> None:
        self._options = options
        self._announces = options.matches
        self._of_turn: dict[str, Search] = {}
        self._wanted: dict[Search, None] = {}  # An ordered set: first come, first served.
        self._unmatched: Search | None = None
        self._matching: Search | None = None
        self._preparing: tuple[Search, list[Want]] | None = None
        self._refining: tuple[Search, float, Refine] | None = None

    def __len__(self) -> int:
        """How many answers are owed."""
        return sum(len(search.wants) for search in self._wanted)

    @property
    def next_deadline(self) -> float | None:
        waits = (want.until for search in self._wanted for want in search.wants if want.fresh)
        return min(waits, default=None)

    def follow(self, turn: LiveTurn, *, match: bool) -> None:
        """Keep up with a turn, and with `match` start on its text before anybody asks."""
        turn_id, text, speaker = turn.id, turn.words.text, turn.whose
        awaits_cue = turn.awaits_clip or turn.awaits_cue
        old = self._of_turn.get(turn_id)
        if old and (old.text, old.speaker, old.note) == (text, speaker, turn.note):
            for search in (old, *self._wanted):
                if search is old or (search.turn_id == turn_id and search.follows_turn):
                    search.awaits_cue, search.withheld = awaits_cue, turn.withheld
            return
        new = self._of_turn[turn_id] = Search(turn_id, text, speaker, turn.note)
        new.awaits_cue, new.withheld = awaits_cue, turn.withheld
        new.announced = bool(old and old.announced and old.text == text)
        if match and text:
            self._unmatched = new
        # Not `old` alone: a `recall` may have named the turn before anything else did.
        for stale in [search for search in self._wanted if search.turn_id == turn_id]:
            moving = [want for want in stale.wants if want.follows_turn and want.sent is None]
            stale.wants = [want for want in stale.wants if not want.follows_turn]
            for want in moving:
                self._add(self._suited(new, want), replace(want, fresh=False))

    def ask(self, event: events.RecallNow, until: float) -> None:
        """Owe a `recall` its answer, sharing the turn's work if it asks the same."""
        turn_id, text = event.turn_id, event.text
        search = None if turn_id is None else self._of_turn.get(turn_id)
        want = Want(event.request_id, until, text is None, event.speaker, event.now)
        if search is None:
            no_words = text is None and turn_id is not None
            search = Search(turn_id, "" if no_words else text, self._options.speaker)
        elif text not in (None, search.text):
            search = Search(turn_id, text, search.speaker, search.note)
        self._add(self._suited(search, want), want)

    def push(self, turn_id: str, until: float, silence_at: float | None) -> None:
        """Push a turn's memories, unless they were already for this text in this pause."""
        search = self._of_turn[turn_id]
        if not search.pushed:
            self._add(search, Want(None, until, silence_at=silence_at))

    def hush(self, turn_id: str) -> None:
        """Call off a turn's push. Its `recall`s are still answered."""
        if search := self._of_turn.get(turn_id):
            search.wants = [want for want in search.wants if want.request_id is not None]
            search.pushed = False

    def forget(self, turn_id: str) -> None:
        self.hush(turn_id)
        self._of_turn.pop(turn_id, None)

    def wind_down(self, *, answer: bool) -> None:
        """Push no more, and answer each `recall` without waiting, or not at all."""
        self._unmatched, self._announces = None, False
        for search in self._wanted:
            search.wants = [want for want in search.wants if answer and want.request_id]
            for want in search.wants:
                want.until = -math.inf

    def finish(self, job: Match | Prepare | Refine, result: Result | EarmarkError) -> list[Action]:
        """Take a job's result in. Only a failed draft is an error: the rest are improvements."""
        match job:
            case Match():
                assert self._matching
                search, self._matching = self._matching, None
                if isinstance(result, MatchResult):
                    search.matched = result
                    return self._announce(search, result)
            case Prepare():
                assert self._preparing
                (search, wants), self._preparing = self._preparing, None
                if isinstance(result, EarmarkError):
                    failed = [want for want in wants if want in search.wants]
                    search.wants = [want for want in search.wants if want not in failed]
                    return [Error.of(result, search.turn_id, want.request_id) for want in failed]
                if isinstance(result, Draft) and result is not job.previous:
                    search.draft, search.refined_for = result, -math.inf
                    search.matched = None  # It is large, and of no use once the memory changes.
                    for other in self._of_turn.values():  # So are earlier turns' drafts.
                        if other is not search and not other.wants:
                            other.draft = other.matched = None
                for want in wants:
                    want.fresh = True
                if self._announces and search.draft:
                    searched = search.draft.searched  # Small talk is not searched.
                    return self._announce(search, searched.matched if searched else None)
            case Refine():
                assert self._refining
                (search, until, _), self._refining = self._refining, None
                if search.draft is job.draft and isinstance(result, Draft):
                    search.draft, search.refined_for = result, math.inf
                elif search.draft is job.draft and not job.unwanted.is_set():
                    search.refined_for = until
        return []

    def advance(self, now: float) -> Iterator[Action]:
        """Send every answer that is ready, then start whatever can start."""
        for search in list(self._wanted):
            yield from self._answer(search, now)
            if not search.wants:
                del self._wanted[search]
        if self._refining and self._refining[0] not in self._wanted:
            self._refining[2].unwanted.set()
        for search in self._wanted:
            yield from self._prepare(search)
            yield from self._refine(search, now)
        if self._unmatched and not self._matching:
            search, self._unmatched = self._unmatched, None
            if not search.wants and not search.draft:  # Making a draft includes the match.
                self._matching = search
                yield Match(self._request(search), search.turn_id)

    def _announce(self, search: Search, matched: MatchResult | None) -> list[Action]:
        """Say what a turn's present text names, once, to a client that asked to be told."""
        turn_id, text = search.turn_id, search.text
        if not (self._announces and turn_id and text):
            return []
        present = self._of_turn.get(turn_id)
        if present is None or present.announced or present.text != text:
            return []
        present.announced = True
        entities = matched.entities if matched else []
        return [events.Matched(turn_id=turn_id, text=text, entities=entities)]

    def _answer(self, search: Search, now: float) -> Iterator[Action]:
        if search.draft is None:
            return
        recall = search.draft.recall
        for want in [want for want in search.wants if want.fresh]:
            best = search.refined_for >= want.until or not recall.memories
            last = now >= want.until or (best and not search.awaits_cue)
            if want.request_id is not None:
                send = last
            else:  # A push goes at once, and again if the ranking changes in time.
                send = want.sent is None or (now <= want.until and _differ(want.sent, recall))
            if send:
                want.sent = recall
                yield _memories(search.draft, search.turn_id, want, now)
            if last:
                search.wants.remove(want)

    def _prepare(self, search: Search) -> Iterator[Action]:
        wants = [want for want in search.wants if not want.fresh]
        if wants and not self._preparing:
            self._preparing = search, wants
            heard = Heard(search.turn_id, search.matched, search.note, search.withheld)
            yield Prepare(self._request(search), heard, search.draft)

    def _refine(self, search: Search, now: float) -> Iterator[Action]:
        until = max((want.until for want in search.wants if want.fresh), default=now)
        if search.draft and until > max(now, search.refined_for) and not self._refining:
            self._refining = search, until, Refine(search.draft, (until - now) * 1000)
            yield self._refining[2]

    def _add(self, search: Search, want: Want) -> None:
        search.wants.append(want)
        search.pushed |= want.request_id is None
        self._wanted[search] = None

    def _suited(self, search: Search, want: Want) -> Search:
        """The search, or one like it for a `recall` that names another speaker or a time."""
        speaker = want.speaker or search.speaker
        if speaker == search.speaker and want.now is None:
            return search
        own = Search(search.turn_id, search.text, speaker, search.note, want.now)
        own.awaits_cue = search.awaits_cue and want.follows_turn
        own.withheld = search.withheld
        return own

    def _request(self, search: Search) -> RecallRequest:
        options = self._options
        search.request = search.request or RecallRequest(
            user_id=options.user_id,
            session_id=options.session_id,
            text=search.text,
            speaker=search.speaker,
            timezone=options.timezone,
            now=search.now,
            k=options.k,
            max_tokens=options.max_tokens,
        )
        return search.request


def _differ(old: Recall, new: Recall) -> bool:
    same_order = [item.id for item in old.memories] == [item.id for item in new.memories]
    return not same_order or old.context != new.context


def _memories(draft: Draft, turn_id: str | None, want: Want, now: float) -> Memories:
    fields = vars(recall := draft.recall) | {"forgotten": draft.forgotten}
    if want.silence_at is not None:
        since_silence = round((now - want.silence_at) * 1000, 2)
        fields["timings_ms"] = recall.timings_ms | {"since_silence": since_silence}
    return Memories(**fields, turn_id=turn_id, request_id=want.request_id)

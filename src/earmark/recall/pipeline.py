"""Runs the stages in order: match, expand, search, select, render."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from earmark.language.clock import localised
from earmark.language.embedder import Embedder, Vectors
from earmark.language.style import StyleReader
from earmark.language.tokens import TokenCounter
from earmark.mind.cache import MindCache
from earmark.mind.mind import Mind
from earmark.models import Recall
from earmark.recall import confidence
from earmark.recall.brief import brief_memories, brief_persona, last_session
from earmark.recall.expand import expand
from earmark.recall.match import Hits, match
from earmark.recall.persona import persona
from earmark.recall.query import Ask
from earmark.recall.render import Contents, render
from earmark.recall.search import search
from earmark.recall.select import select
from earmark.recall.strategy import Strategy
from earmark.recall.style import style_in_force
from earmark.records import Owner
from earmark.requests import RecallRequest

_NOTHING = "Nothing is remembered about this. Do not invent a memory."
_UNSURE = "These memories may not hold the answer. Do not invent one."


@dataclass(frozen=True, slots=True)
class Matched:
    """The match stage's result for a partial transcript."""

    hits: Hits
    mind: Mind
    version: int
    ms: float

    @property
    def entities(self) -> list[str]:
        with self.mind.lock:
            return [entity.naming.name for entity in self.hits.named if entity.namings]


@dataclass(frozen=True, slots=True)
class Heard:
    """What a stream knows of the turn that a recall is for."""

    turn_id: str | None = None
    matched: Matched | None = None
    """Used again if it is for the same text, and the memory has not changed since."""


@dataclass(frozen=True, slots=True)
class Draft:
    """A recall, and the version of the memory that it was made from."""

    recall: Recall
    owner: Owner
    version: int


class _Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage] = round(self.laps.get(stage, 0) + (now - self._last) * 1000, 3)
        self._last = now


class Recaller:
    def __init__(
        self,
        minds: MindCache,
        embedder: Embedder,
        counter: TokenCounter,
        styles: StyleReader,
        timezone: str,
    ) -> None:
        self._minds = minds
        self._embedder = embedder
        self._counter = counter
        self._styles = styles
        self._timezone = timezone

    def match(self, owner: Owner, request: RecallRequest, turn_id: str | None = None) -> Matched:
        with self._minds.open(owner) as mind:
            return _match(mind, self._ask(request, turn_id))

    def draft(
        self, owner: Owner, request: RecallRequest, heard: Heard, strategy: Strategy
    ) -> Draft:
        watch = _Stopwatch()
        ask = self._ask(request, heard.turn_id)
        with self._minds.open(owner) as mind:
            watch.lap("load")
            if request.text is None:
                brief = self._brief(mind, ask, request)
                return Draft(self._finish(brief, request, watch), owner, mind.version)
            matched = heard.matched
            if matched is None or not _is_for(matched, mind, ask):
                matched = _match(mind, ask)
            watch.lap("match")
            watch.laps["match"] = matched.ms
            searchable = len(mind.history) and not matched.hits.query.small_talk
        # The models run with the mind unlocked, so that a user's other calls need not wait.
        style_heard = self._styles.read(ask.text)
        vector = self._embedder.embed([matched.hits.query.gist])[0] if searchable else None
        watch.lap("embed")
        with mind.lock:
            if not _is_for(matched, mind, ask):
                matched = _match(mind, ask)
            contents = Contents(style=style_in_force(mind, ask, style_heard))
            sure, pool = 0.0, 0
            if vector is not None:
                found = self._search(mind, matched.hits, vector, request, strategy, watch)
                contents, sure, pool = replace(found[0], style=contents.style), *found[1:]
            elif not matched.hits.query.small_talk:
                contents = replace(contents, notes=[_NOTHING])
            version = mind.version
        return Draft(self._finish(contents, request, watch, sure, pool), owner, version)

    def _search(
        self,
        mind: Mind,
        hits: Hits,
        vector: Vectors,
        request: RecallRequest,
        strategy: Strategy,
        watch: _Stopwatch,
    ) -> tuple[Contents, float, int]:
        pool = expand(mind, hits, vector, strategy, request.k)
        clock = _clock(mind, hits.query.ask, request)
        traits = persona(mind, hits, vector, clock) if strategy.right_graph else []
        watch.lap("expand")
        ranking = search(mind, hits, vector, pool, strategy)
        memories = select(mind, hits, vector, ranking, request.k)
        sure = 0.0
        if memories:
            known = confidence.signals(mind, hits, vector, ranking)
            sure = confidence.confidence(known, strategy.weights.confidence)
        watch.lap("search")
        notes = [_UNSURE if memories else _NOTHING] if sure < confidence.LOW else []
        weights = dict(zip(hits.query.terms, hits.terms.weights.tolist(), strict=True))
        return Contents(memories, traits, notes=notes, weights=weights), sure, len(pool.rows)

    def _brief(self, mind: Mind, ask: Ask, request: RecallRequest) -> Contents:
        last = last_session(mind, ask)
        notes = [f"The last session was on {mind.history[row].at.date()}." for row in last[-1:]]
        return Contents(
            memories=brief_memories(mind, ask, last, request.k),
            persona=brief_persona(mind, ask, _clock(mind, ask, request)),
            style=style_in_force(mind, ask, None),
            notes=notes,
        )

    def _finish(
        self,
        contents: Contents,
        request: RecallRequest,
        watch: _Stopwatch,
        sure: float | None = None,
        pool: int = 0,
    ) -> Recall:
        context = render(contents, request.budget, self._counter)
        watch.lap("render")
        return Recall(
            query=request.text or "",
            memories=context.memories,
            persona=context.persona,
            style=dict(contents.style),
            context=context.text,
            tokens=context.tokens,
            confidence=float(bool(context.memories)) if sure is None else round(sure, 4),
            timings_ms=watch.laps,
            pool=pool,
        )

    def _ask(self, request: RecallRequest, turn_id: str | None) -> Ask:
        zone = ZoneInfo(request.timezone or self._timezone)
        return Ask(
            text=request.text or "",
            now=localised(request.now or datetime.now(zone), zone),
            session_id=request.session_id,
            speaker=request.speaker,
            as_of=request.as_of and localised(request.as_of, zone),
            turn_id=turn_id,
        )


def _match(mind: Mind, ask: Ask) -> Matched:
    watch = _Stopwatch()
    hits = match(mind, ask)
    watch.lap("match")
    return Matched(hits, mind, mind.version, watch.laps["match"])


def _is_for(matched: Matched, mind: Mind, ask: Ask) -> bool:
    asked = matched.hits.query.ask
    same = asked.now.date() == ask.now.date() and replace(asked, now=ask.now) == ask
    return same and matched.mind is mind and matched.version == mind.version


def _clock(mind: Mind, ask: Ask, request: RecallRequest) -> datetime:
    """The time that feelings fade against. By default it stands still while the user is away."""
    if ask.as_of is not None or request.now is not None:
        return ask.as_of or ask.now
    return datetime.fromtimestamp(float(mind.history.column("at").max()), ask.now.tzinfo)

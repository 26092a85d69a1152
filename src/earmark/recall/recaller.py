"""Runs the stages of `pipeline.py` for a user, with every lock, version check and thread."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from earmark.graphs.cache import GraphCache
from earmark.language.clock import localised
from earmark.language.embedder import Embedder
from earmark.language.reader import Line, Model
from earmark.language.reranker import Reranker
from earmark.language.style import StyleReader
from earmark.language.tokens import TokenCounter
from earmark.language.turn_cache import style_of, vector_of
from earmark.recall import rerank
from earmark.recall.brief import brief
from earmark.recall.expand import Leads, follow
from earmark.recall.found import Found
from earmark.recall.needs import needs_of
from earmark.recall.pipeline import MatchResult, Searched, answer, find, improve, match_words
from earmark.recall.query import Ask, read_query
from earmark.recall.render import Contents, heard_now
from earmark.recall.standing import agenda
from earmark.recall.stopwatch import Stopwatch
from earmark.recall.strategy import Strategy
from earmark.recall.style import style_in_force
from earmark.recall.withdrawing import LATEST_TURNS, request_in, withdrawing
from earmark.shapes.models import Recall
from earmark.shapes.records import Owner
from earmark.shapes.requests import RecallRequest

# Kept back from a reranking budget, for selecting, rendering and sending the result.
_FINISHING_MS = 15


@dataclass(frozen=True, slots=True)
class Heard:
    """What a stream or the proxy knows of the turn that a recall is for."""

    turn_id: str | None = None
    matched: MatchResult | None = None
    """Used again if it is for the same text, and the memory has not changed since."""
    note: str | None = None
    """What stood out in how it sounded."""
    withheld: bool = False
    """Whether it will not be stored, so that a request in it will not be obeyed."""
    before: tuple[Line, ...] = ()
    """The last turns before it, where those may not be stored yet."""

    @property
    def previous(self) -> str:
        return next((line.text for line in reversed(self.before) if line.role == "user"), "")


@dataclass(frozen=True, slots=True)
class Draft:
    """A recall, and what it was made from."""

    recall: Recall
    request: RecallRequest
    owner: Owner
    version: int
    contents: Contents
    searched: Searched | None = None
    """None when there was no search, or its ranking is already the best."""
    unwanted: Callable[[], bool] = lambda: False
    """Tells a reranking under way that nobody waits for it any longer."""
    forgotten: int = 0
    """Rises when any of the user's turns is forgotten or withdrawn."""
    asks_to_forget: bool = False

    @property
    def can_improve(self) -> bool:
        searched = self.searched
        wanted = searched and searched.strategy.reranker and self.contents.memories
        return bool(searched and wanted and len(searched.ranking.rows) > 1)


class Recaller:
    def __init__(
        self,
        cache: GraphCache,
        embedder: Embedder,
        counter: TokenCounter,
        styles: StyleReader,
        model: Model,
        timezone: str,
        beside: Callable[[], Executor | None],
    ) -> None:
        """`beside` gives threads for what can run beside the embedder, if a core is to spare."""
        self._cache = cache
        self._embedder = embedder
        self._counter = counter
        self._styles = styles
        self._model = model
        self._timezone = timezone
        self._beside = beside

    def match(self, owner: Owner, request: RecallRequest, turn_id: str | None) -> MatchResult:
        with self._cache.open(owner) as graphs:
            return match_words(graphs, self._ask(request, turn_id))

    def draft(
        self, owner: Owner, request: RecallRequest, heard: Heard, strategy: Strategy
    ) -> Draft:
        watch = Stopwatch()
        ask = self._ask(request, heard.turn_id, heard.previous)
        with self._cache.open(owner) as graphs:
            watch.lap("load")
            if request.text is None:
                contents = brief(graphs, ask, request.k)
                recall = answer(contents, request, self._counter, watch)
                return Draft(
                    recall, request, owner, graphs.version, contents, forgotten=graphs.forgotten
                )
            early = heard.matched if heard.matched and heard.matched.is_for(graphs, ask) else None
            query, version = early.hits.query if early else read_query(graphs, ask), graphs.version
            rows = graphs.history.sessions.get(ask.session_id or "", [])[-LATEST_TURNS:]
            latest = [graphs.history[row] for row in rows]

        def by_words() -> tuple[MatchResult, Leads, list[Found]]:
            with graphs.lock:
                unchanged = graphs.version == version
                matched = (unchanged and early) or match_words(
                    graphs, ask, query if unchanged else None
                )
                return matched, follow(graphs, matched.hits, strategy), agenda(graphs, ask)

        # The embedder lets go of the interpreter, so all that needs no vector runs beside it. The
        # graphs are unlocked meanwhile, so that the user's other calls need not wait either.
        spare = self._beside()
        beside = spare and spare.submit(lambda: (by_words(), style_of(self._styles, ask.text)))
        vector = needs = None
        if not query.small_talk:
            vector = vector_of(self._embedder, query.gist)
            needs = needs_of(query.question, vector, self._embedder.name)
        if not beside or beside.cancel():  # No thread was free to begin it.
            (matched, leads, due), style_heard = by_words(), style_of(self._styles, ask.text)
        else:
            (matched, leads, due), style_heard = beside.result()
        asked = None
        if vector is not None and not heard.withheld:
            asked = request_in(self._model, ask, vector, latest, heard.before)
        style_before = style_of(self._styles, ask.previous) if ask.previous else None
        watch.laps["match"] = matched.ms
        watch.lap("embed")
        with graphs.lock:
            if matched.version != graphs.version:
                matched, leads, due = by_words()
            contents, searched = find(matched, leads, due, needs, strategy, request.k, watch)
            contents = replace(
                contents, style=style_in_force(graphs, ask, style_before, style_heard)
            )
            forgotten = graphs.forgotten
            if asked and (left := withdrawing(graphs, self._model, asked, contents)):
                contents, searched = left, None  # A reranking would bring the thing back.
        if heard.note and ask.text:
            contents = replace(contents, notes=(heard_now(heard.note), *contents.notes))
        recall = answer(contents, request, self._counter, watch, searched)
        return Draft(
            recall,
            request,
            owner,
            matched.version,
            contents,
            searched,
            forgotten=forgotten,
            asks_to_forget=bool(asked),
        )

    def refine(
        self, draft: Draft, reranker: Reranker, budget_ms: float, shed: Callable[[], bool]
    ) -> Draft | None:
        """The draft reranked. None if there is nothing to gain, no time, or the memory changed."""
        deadline = time.perf_counter() + (budget_ms - _FINISHING_MS) / 1000
        searched = draft.searched
        if searched is None or not draft.can_improve:
            return None
        watch = Stopwatch(draft.recall.timings_ms)
        graphs, query = searched.matched.graphs, searched.matched.hits.query
        with graphs.lock:
            if graphs.version != draft.version:
                return None
            passages = rerank.passages(graphs, searched.ranking)
        logits = rerank.read_until(reranker, query, passages, deadline, shed)
        with graphs.lock:
            if logits is None or graphs.version != draft.version:
                return None
            contents = improve(draft.contents, searched, logits, draft.request.k)
        watch.lap("rerank")
        recall = answer(contents, draft.request, self._counter, watch, searched)
        return replace(draft, recall=recall, contents=contents, searched=None)

    def _ask(self, request: RecallRequest, turn_id: str | None, previous: str = "") -> Ask:
        zone = ZoneInfo(request.timezone or self._timezone)
        return Ask(
            text=request.text or "",
            now=localised(request.now or datetime.now(zone), zone),
            now_is_given=request.now is not None,
            session_id=request.session_id,
            speaker=request.speaker,
            as_of=request.as_of and localised(request.as_of, zone),
            turn_id=turn_id,
            previous=previous,
        )

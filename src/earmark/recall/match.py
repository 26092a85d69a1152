"""Stage: match. Finds a query's terms, entities and schemas, with no model call."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earmark.language.terms import stem, terms, words
from earmark.mind.bm25 import TermScores
from earmark.mind.left import Entity
from earmark.mind.mind import Mind
from earmark.recall.cues import synonyms
from earmark.recall.query import Ask, Query

# A common word is part of many entities ("dog park", "dog food"). The newest are followed.
_ENTITIES_PER_TERM = 48
_MOODS = synonyms("moods")
_SOUNDS = synonyms("sounds")
_BACKGROUND = "background "


@dataclass(frozen=True, slots=True)
class Hits:
    query: Query
    terms: TermScores
    entities: dict[Entity, float]
    """Each entity that shares a term with the query, and how much of the query it covers."""
    named: list[Entity]
    """Those that the query names in full, the most telling first."""
    schemas: list[int]
    """The schemas of the named entities."""
    sounded: set[int]
    """The rows whose delivery the query asks for."""
    allowed: NDArray[np.bool_]
    """For each row, whether it may be recalled."""


def match(mind: Mind, query: Query) -> Hits:
    scores = mind.history.terms.score(query.terms)
    total = float(scores.weights.sum())
    entities: dict[Entity, float] = {}
    for term, weight in zip(query.terms, scores.weights.tolist(), strict=True):
        sharing = [mind.left.get(term), *mind.left.with_term(term)[-_ENTITIES_PER_TERM:]]
        for entity in dict.fromkeys(sharing):
            if entity is not None:
                entities[entity] = entities.get(entity, 0.0) + weight / total
    named = [e for e in entities if all(term in query.terms for term in e.key.split())]
    named.sort(key=lambda entity: (-entities[entity], entity.row))
    schemas = Counter(mind.left.schema_of.values.item(entity.row) for entity in named)
    return Hits(
        query=query,
        terms=scores,
        entities=entities,
        named=named,
        schemas=[schema for schema, _ in schemas.most_common()],
        sounded=_sounded(mind, query),
        allowed=_allowed(mind, query.ask),
    )


def _sounded(mind: Mind, query: Query) -> set[int]:
    rows: set[int] = set()
    if not mind.history.delivered:
        return rows
    said = {stem(word) for word in words(query.ask.text)}  # With stop words, for "down".
    for label, carriers in mind.history.delivered.items():
        if label in _SOUNDS:
            asked_by = _SOUNDS[label]
        elif label.startswith(_BACKGROUND):
            asked_by = frozenset(terms(label))
        elif query.cues.sounding:
            asked_by = _MOODS.get(label) or frozenset(terms(label))
        else:
            continue
        if not asked_by.isdisjoint(said):
            rows |= carriers
    return rows


def _allowed(mind: Mind, ask: Ask) -> NDArray[np.bool_]:
    history = mind.history
    allowed: NDArray[np.bool_] = history.column("alive").copy()
    if ask.as_of is not None:
        # A later turn counts only if it tells of something that had begun by then.
        about = history.column("about_from")
        told_of = (about > 0) & (about <= ask.as_of.toordinal())
        allowed &= (history.column("at") <= ask.as_of.timestamp()) | told_of
    if ask.turn_id is not None:
        for row in history.sessions.get(ask.session_id or "", ()):
            if history[row].turn_id == ask.turn_id:
                allowed[row] = False
    return allowed

"""How likely it is that the memory holds an answer."""

import math
from collections.abc import Mapping

import numpy as np

from earmark.language.embedder import Vectors
from earmark.mind.mind import Mind
from earmark.recall.match import Hits
from earmark.recall.search import Ranking

LOW = 0.3
"""Under this, the context warns the agent not to invent an answer."""
_BEST = 3
_HEARD = 0.5
"""A turn found by how it sounded answers as one with this cosine and every term would."""


def signals(mind: Mind, hits: Hits, vector: Vectors, ranking: Ranking) -> dict[str, float]:
    """How well the best turns answer, on scales that mean the same for any size of memory."""
    history, query, matched = mind.history, hits.query, hits.terms
    best = ranking.rows[:_BEST]
    before = history.column("before")[best]
    cosines = history.vectors.cosines(vector, np.concatenate([best, before]))
    own = matched.present[best]
    coverage, exchange_coverage = matched.share(np.array([own, own | matched.present[before]]))
    known = [term in history.terms for term in query.own_terms]
    if hits.sounded.intersection(best.tolist()):
        cosines[:], coverage[:], exchange_coverage[:], known = _HEARD, 1, 1, [True]
    return {
        "bias": 1.0,
        "meaning": float(cosines[: len(best)].max()),
        "meaning_of_exchange": float(cosines.max()),
        "coverage": float(coverage.max()),
        "coverage_of_exchange": float(exchange_coverage.max()),
        "known_terms": sum(known) / max(len(known), 1),
        "outmatched": ranking.outmatched,
    }


def confidence(known: Mapping[str, float], weights: Mapping[str, float]) -> float:
    logit = sum(weight * known[name] for name, weight in weights.items())
    return 0.5 + 0.5 * math.tanh(logit / 2)


def warning(sure: float, *, found: bool) -> list[str]:
    """What the context must say at this confidence."""
    if not found:
        return ["Nothing is remembered about this. Do not invent a memory."]
    return ["These memories may not hold the answer. Do not invent one."] if sure < LOW else []

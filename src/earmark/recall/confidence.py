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


def signals(mind: Mind, hits: Hits, vector: Vectors, ranking: Ranking) -> dict[str, float]:
    rows = ranking.rows[:5]
    weights = hits.terms.weights
    bits = (hits.terms.present[rows, None] >> np.arange(len(weights), dtype=np.uint32)) & 1
    return {
        "bias": 1.0,
        "meaning": float(mind.history.vectors.cosines(vector, rows).max()),
        "coverage": float((bits @ weights).max() / max(weights.sum(), 1e-9)),
    }


def confidence(known: Mapping[str, float], weights: Mapping[str, float]) -> float:
    logit = sum(weight * known[name] for name, weight in weights.items())
    return 0.5 + 0.5 * math.tanh(logit / 2)

"""Stage: search. Scores the pool with the fitted fusion."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from earmark.language.embedder import Vectors
from earmark.mind.arrays import Floats, Ids
from earmark.mind.mind import Mind
from earmark.recall.expand import Pool
from earmark.recall.features import Features, features
from earmark.recall.match import Hits
from earmark.recall.strategy import Strategy

# No public data asks for turns by their sound, so this is set and not fitted: enough to lift a
# turn that shares no word with the query over those that share some.
_SOUNDED_BONUS = 6.0
_MAX_GAP = 4.0


@dataclass(frozen=True, slots=True)
class Ranking:
    """Turns, best first. A score is a logit: one more means e times as likely to be the answer."""

    rows: Ids
    scores: Floats
    outmatched: float = 0.0
    """By how much another speaker's best turn would beat the subject's, were it the subject's.

    Above zero, what the query asks about probably happened to someone else.
    """


def search(mind: Mind, hits: Hits, vector: Vectors, pool: Pool, strategy: Strategy) -> Ranking:
    if not len(pool.rows):
        return Ranking(pool.rows, np.empty(0))
    known = features(mind, hits, vector, pool)
    weights = strategy.weights.ranking
    scores = np.fromiter(weights.values(), float) @ np.array([known[name] for name in weights])
    if hits.sounded:
        scores += _SOUNDED_BONUS * np.isin(pool.rows, list(hits.sounded))
    order = np.lexsort((-pool.rows, -scores))  # The newer of two equals comes first.
    return Ranking(pool.rows[order], scores[order], _outmatched(known, weights, scores))


def _outmatched(known: Features, weights: Mapping[str, float], scores: Floats) -> float:
    subject = known["by_subject"] > 0
    if subject.all() or not subject.any():
        return 0.0
    blind = scores - sum(weights.get(n, 0) * known[n] for n in ("by_subject", "by_main_subject"))
    gap = float(blind[~subject].max() - blind[subject].max())
    return min(max(gap, 0.0), _MAX_GAP)

"""The arithmetic of scoring: ranking metrics, word overlap, intervals and AUROC."""

import math
import re
import string
from collections import Counter
from collections.abc import Callable, Hashable, Sequence, Set

import numpy as np
from pydantic import BaseModel

from earmark.language.terms import stem

_RESAMPLES = 2_000
_BLOCK = 200  # Resamples drawn at once, which bounds the memory that a large set takes.
# With fewer histories than this, resampling them gives intervals that are too narrow and lumpy.
MIN_CLUSTERS = 10
_ARTICLES = re.compile(r"\b(?:a|an|the|and)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Estimate(BaseModel):
    """A mean over `n` questions, with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float
    n: int
    clustered: bool
    """Whether whole histories were resampled, rather than single questions."""


class Spread(BaseModel):
    mean: float
    p50: float
    p95: float
    p99: float
    max: float


def recall(found: Sequence[str], gold: Set[str]) -> float:
    """The share of `gold` that was found."""
    return len(gold & set(found)) / len(gold)


def ndcg(
    found: Sequence[str],
    gold: Set[str],
    k: int,
    discount: Callable[[int], float] = lambda rank: math.log2(rank + 1),
) -> float:
    """nDCG at `k` with binary gains. Evidence that is found twice gains once."""
    ranks = [found.index(turn) + 1 for turn in gold if turn in found[:k]]
    ideal = range(1, min(len(gold), k) + 1)
    return sum(1 / discount(rank) for rank in sorted(ranks)) / sum(1 / discount(r) for r in ideal)


def f1(reply: str, answer: str) -> float:
    """Overlap of stems, without case, punctuation or articles."""
    said, wanted = _stems(reply), _stems(answer)
    shared = (said & wanted).total()
    return 2 * shared / (said.total() + wanted.total()) if shared else 0.0


def _stems(text: str) -> Counter[str]:
    return Counter(map(stem, _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()))


def estimate(values: Sequence[float], histories: Sequence[Hashable]) -> Estimate:
    """The mean of `values`. Questions on one history are not independent, so they move together."""
    numbers = {history: number for number, history in enumerate(dict.fromkeys(histories))}
    clustered = len(numbers) >= MIN_CLUSTERS
    groups = [numbers[history] for history in histories] if clustered else range(len(values))
    sums, sizes = np.bincount(groups, weights=values), np.bincount(groups)
    dice = np.random.default_rng(0)
    blocks = (
        dice.integers(len(sums), size=(_BLOCK, len(sums))) for _ in range(_RESAMPLES // _BLOCK)
    )
    means = [sums[draws].sum(axis=1) / sizes[draws].sum(axis=1) for draws in blocks]
    low, high = np.percentile(means, [2.5, 97.5])
    mean = float(np.mean(values))
    return Estimate(mean=mean, low=low, high=high, n=len(values), clustered=clustered)


def spread(values: Sequence[float]) -> Spread:
    p50, p95, p99 = np.percentile(values, [50, 95, 99])
    return Spread(mean=float(np.mean(values)), p50=p50, p95=p95, p99=p99, max=max(values))


def auroc(positives: Sequence[float], negatives: Sequence[float]) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. None without both."""
    if not positives or not negatives:
        return None
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives, "left") + np.searchsorted(
        ordered, positives, "right"
    )
    return float(beaten.mean() / 2 / len(negatives))

"""Fits a `Head`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

from earmark.language.embedder import Vectors
from earmark.language.heads import Head, ngram_buckets, ngram_value, softmax

_MAX_STEPS = 300


def fit_head(
    texts: Sequence[str],
    vectors: Vectors,
    labels: Sequence[str],
    *,
    embedder: str,
    buckets: int = 4096,
    penalty: float = 0.05,
    balance: float = 0.5,
    weights: Sequence[float] | None = None,
) -> Head:
    """Fit a head that tells `labels` apart, given one label and one vector per text.

    `penalty` is the L2 strength against the summed loss. `balance` goes from 0, where every
    example counts alike, to 1, where every label does. `weights` scales single examples. With no
    `buckets` the head reads the vector alone.
    """
    counts = Counter(labels)
    names = sorted(counts)
    gold = np.eye(len(names), dtype=np.float32)[[names.index(label) for label in labels]]
    worth = np.array([counts[label] ** -balance for label in labels], dtype=np.float32)
    worth *= len(worth) / worth.sum()
    if weights is not None:
        worth *= np.asarray(weights, dtype=np.float32)
    grams = _ngram_matrix(texts, buckets)
    width = vectors.shape[1]

    def unpack(flat: NDArray[np.float64]) -> tuple[Vectors, Vectors, Vectors]:
        rows = flat.astype(np.float32).reshape(-1, len(names))
        return rows[:width], rows[width:-1], rows[-1]

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        dense, sparse, bias = unpack(flat)
        guess = softmax(vectors @ dense + grams @ sparse + bias)
        error = (guess - gold) * worth[:, None]
        slope = np.vstack([vectors.T @ error, grams.T @ error, error.sum(axis=0)]).ravel()
        surprise = -np.log((guess * gold).sum(axis=1, dtype=np.float64) + 1e-12)
        return float(worth @ surprise + penalty / 2 * flat @ flat), slope + penalty * flat

    start = np.zeros((width + buckets + 1) * len(names))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _MAX_STEPS})
    return Head(tuple(names), embedder, *unpack(best.x))


def _ngram_matrix(texts: Sequence[str], buckets: int) -> csr_matrix:
    rows = [ngram_buckets(text, buckets) if buckets else [] for text in texts]
    values = [ngram_value(len(row)) for row in rows for _ in row]
    columns = [bucket for row in rows for bucket in row]
    starts = np.cumsum([0, *map(len, rows)])
    return csr_matrix((values, columns, starts), shape=(len(rows), buckets), dtype=np.float32)

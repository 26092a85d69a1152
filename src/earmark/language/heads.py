"""Small classifiers over sentence vectors. `earmark.training.heads` fits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np

from earmark.language.embedder import Vectors
from earmark.language.terms import words

# A text's opening says what kind it is, and the embedder reads no further either.
_MAX_CHARS = 600


def ngram_buckets(text: str, buckets: int) -> list[int]:
    """Hash a text's words and word pairs, blind to case and punctuation as a recogniser is."""
    spoken = [word.replace("'", "") for word in words(text[:_MAX_CHARS])]
    grams = [*spoken, *map(" ".join, pairwise(["^", *spoken, "$"]))]
    return sorted({crc32(gram.encode()) % buckets for gram in grams})


def ngram_value(count: int) -> float:
    """What each of a text's `count` buckets holds, so that together they have unit length."""
    return float(max(count, 1) ** -0.5)


def softmax(scores: Vectors) -> Vectors:
    """Turn each row of scores into probabilities."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Vectors = powers / powers.sum(axis=-1, keepdims=True)
    return shares


@dataclass(frozen=True, slots=True, eq=False)
class Head:
    """A softmax regression over a text's vector and its hashed word n-grams.

    The vector carries the topic. The n-grams carry what a mean-pooled vector blurs, such as who
    is speaking and "not".
    """

    labels: tuple[str, ...]
    embedder: str
    """The name of the model whose vectors it was fitted on. It means nothing with another's."""
    dense: Vectors
    """One row per dimension of the vector, one column per label."""
    sparse: Vectors
    """One row per n-gram bucket. A head with no rows reads the vector alone."""
    bias: Vectors

    def probabilities(self, texts: Sequence[str], vectors: Vectors) -> Vectors:
        """Return one row per text, with one column per label."""
        scores = vectors @ self.dense + self.bias
        if len(self.sparse):
            for row, text in zip(scores, texts, strict=True):
                found = ngram_buckets(text, len(self.sparse))
                row += self.sparse[found].sum(axis=0) * ngram_value(len(found))
        return softmax(scores)

    def predict(self, texts: Sequence[str], vectors: Vectors) -> list[tuple[str, float]]:
        """Return each text's likeliest label, with its probability."""
        rows = self.probabilities(texts, vectors)
        return [(self.labels[row.argmax()], float(row.max())) for row in rows]

    def save(self, path: Path) -> None:
        """Write an .npz file, in half precision."""
        np.savez_compressed(
            path,
            labels=np.array(self.labels),
            embedder=np.array(self.embedder),
            dense=self.dense.astype(np.float16),
            sparse=self.sparse.astype(np.float16),
            bias=self.bias.astype(np.float16),
        )

    @classmethod
    def load(cls, path: Traversable) -> "Head":
        """Read what `save` wrote, from a path or a package's resource."""
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return cls(
                labels=tuple(stored["labels"].tolist()),
                embedder=str(stored["embedder"]),
                dense=stored["dense"].astype(np.float32),
                sparse=stored["sparse"].astype(np.float32),
                bias=stored["bias"].astype(np.float32),
            )

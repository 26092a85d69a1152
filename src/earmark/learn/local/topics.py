"""Sorts entities into the preset schemas."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earmark.language.embedder import Embedder, Vectors, load_embedder
from earmark.learn.local.weights import load_head


class SchemaSorter:
    """Gives each entity name one of the seven preset schemas.

    The head's labels are finer, as in "daily life/drink", and a schema gets the sum of its own.
    """

    def __init__(self, embedder: Embedder, models: Path | None = None) -> None:
        self._head = load_head("topics")
        same = embedder.name == self._head.embedder
        self._embedder = None if same else load_embedder(self._head.embedder, models)
        owners = [label.partition("/")[0] for label in self._head.labels]
        self._schemas = sorted(set(owners))
        self._members = np.array([[owner == name for name in self._schemas] for owner in owners])

    def sort(self, names: Sequence[str], vectors: Vectors) -> list[str]:
        """Return one schema per name. `vectors` are the names', from the configured embedder."""
        if not names:
            return []
        own = self._embedder.embed(names) if self._embedder else np.asarray(vectors)
        shares = self._head.probabilities(names, own) @ self._members
        return [self._schemas[index] for index in shares.argmax(axis=1)]

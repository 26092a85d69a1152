"""The emotion in a text's words, for hearing to set beside the emotion in its sound."""

from pathlib import Path

from earmark.language.embedder import Embedder, load_embedder
from earmark.learn.local.weights import load_head


class WordedEmotion:
    def __init__(self, embedder: Embedder | None = None, models: Path | None = None) -> None:
        """`embedder` is shared if it is the one that the head was fitted on."""
        self._head = load_head("emotions")
        if embedder is None or embedder.name != self._head.embedder:
            embedder = load_embedder(self._head.embedder, models)
        self._embedder = embedder

    def __call__(self, text: str) -> dict[str, float]:
        """The probability of each emotion."""
        shares = self._head.probabilities([text], self._embedder.embed([text]))[0]
        return dict(zip(self._head.labels, shares.tolist(), strict=True))

"""Asks the heads what each clause is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.language.embedder import Vectors
from earmark.learn.local import grammar
from earmark.learn.local.slots import SLOT_LABELS
from earmark.learn.local.statements import TRAIT_LABELS
from earmark.learn.local.weights import load_head

# Set on model-written probes. A wrong slot can close a true fact, so it needs a majority.
_SURE_SLOT = 0.45
_SURE_TOPIC = 0.35
_SURE_FEELING = 0.6


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the heads make of one clause."""

    label: str
    topic: str | None
    emotion: str | None
    """The emotion that its words show, if it is a feeling and the head is sure of its sign."""


class Judge:
    """The three heads. All read vectors from the embedder that `embedder` names."""

    def __init__(self) -> None:
        self._statements = load_head("statements")
        self._topics = load_head("topics")
        self._emotions = load_head("emotions")
        self.embedder = self._statements.embedder

    def judge(self, texts: Sequence[str], vectors: Vectors) -> list[Verdict]:
        """Return one verdict per clause."""
        rows = zip(
            self._statements.probabilities(texts, vectors).tolist(),
            self._topics.predict(texts, vectors),
            self._emotions.probabilities(texts, vectors).tolist(),
            strict=True,
        )
        return [
            Verdict(
                _label(dict(zip(self._statements.labels, kinds, strict=True))),
                topic if share >= _SURE_TOPIC else None,
                _emotion(dict(zip(self._emotions.labels, emotions, strict=True))),
            )
            for kinds, (topic, share), emotions in rows
        ]


def _label(shares: dict[str, float]) -> str:
    """The likeliest label of the likeliest kind: doubt between two traits still means a trait."""
    kinds: dict[str, list[str]] = {}
    for label in shares:
        kind = (
            "trait" if label in TRAIT_LABELS else label if label in ("none", "feeling") else "fact"
        )
        kinds.setdefault(kind, []).append(label)
    labels = max(kinds.values(), key=lambda labels: sum(map(shares.__getitem__, labels)))
    best = max(labels, key=shares.__getitem__)
    return "attribute" if best in SLOT_LABELS and shares[best] < _SURE_SLOT else best


def _emotion(shares: dict[str, float]) -> str | None:
    best = max(grammar.VALENCE, key=shares.__getitem__)
    alike = (
        name for name, valence in grammar.VALENCE.items() if valence * grammar.VALENCE[best] > 0
    )
    return best if sum(map(shares.__getitem__, alike)) >= _SURE_FEELING else None

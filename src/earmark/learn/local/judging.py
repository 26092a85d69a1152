"""Asks the heads what each clause is about."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from earmark.language.embedder import Vectors
from earmark.learn.local import grammar
from earmark.learn.local.weights import load_head

CONSTRAINT_LABELS = frozenset({"restriction", "diet", "condition"})
TRAIT_LABELS = CONSTRAINT_LABELS | {"like", "dislike", "disposition"}

# The shares below were set on model-written probes.
# A slot need only be possible here, since `slots` weighs its share against the grammar.
_POSSIBLE_SLOT = 0.04
_SURE_LABEL, _SURE_TRAIT = 0.5, 0.7
_SURE_TOPIC = 0.35
_CHATTY = 0.2
# To name a feeling, the emotions of one sign need a share of the whole, and most of what is not
# neutral. With nearly the whole, they find a feeling that the statement head missed.
_SOME_EMOTION, _SURE_SIGN, _PLAIN_EMOTION = 0.3, 0.75, 0.9


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the heads make of one clause."""

    label: str
    slot: str | None
    """The attribute that it may fill: one of `grammar.SLOTS`, or "name"."""
    slot_share: float
    sure: bool
    """Whether the label, or for a trait all traits together, has most of the probability."""
    chatty: bool
    """Whether it may well be an empty remark, whatever the label."""
    topic: str | None
    emotion: str | None
    """The emotion in its words, if the head is sure of its sign."""
    emotional: bool
    """Whether the emotion is plain, whatever the label."""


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
            _verdict(
                dict(zip(self._statements.labels, labels, strict=True)),
                topic if share >= _SURE_TOPIC else None,
                dict(zip(self._emotions.labels, emotions, strict=True)),
            )
            for labels, (topic, share), emotions in rows
        ]


def _verdict(labels: dict[str, float], topic: str | None, emotions: dict[str, float]) -> Verdict:
    slot = max([*grammar.SLOTS, "name"], key=labels.__getitem__)
    label = _likeliest(labels)
    trait = sum(labels[name] for name in TRAIT_LABELS)
    emotion = max(grammar.VALENCE, key=emotions.__getitem__)
    sign = grammar.VALENCE[emotion]
    share = sum(emotions[name] for name, valence in grammar.VALENCE.items() if valence * sign > 0)
    return Verdict(
        label="attribute" if label == slot else label,
        slot=slot if labels[slot] >= _POSSIBLE_SLOT else None,
        slot_share=labels[slot],
        sure=labels[label] >= _SURE_LABEL or (label in TRAIT_LABELS and trait >= _SURE_TRAIT),
        chatty=labels["none"] >= _CHATTY,
        topic=topic,
        emotion=emotion
        if share >= max(_SOME_EMOTION, _SURE_SIGN * (1 - emotions["neutral"]))
        else None,
        emotional=share >= _PLAIN_EMOTION,
    )


def _likeliest(shares: dict[str, float]) -> str:
    """The likeliest label of the likeliest kind: doubt between two traits still means a trait."""
    kinds = defaultdict(list)
    for label in shares:
        other = label if label in ("none", "feeling") else "fact"
        kinds["trait" if label in TRAIT_LABELS else other].append(label)
    labels = max(kinds.values(), key=lambda labels: sum(map(shares.__getitem__, labels)))
    return max(labels, key=shares.__getitem__)

"""Fits the topic head: `python -m earmark.training.topics`."""

import random

from earmark.language.embedder import load_embedder
from earmark.training.extractor_data import WEIGHTS, written
from earmark.training.heads import fit_head

# The head reads whole clauses as well as names, so it must learn to look past their frames.
_FRAMES = (
    "I prefer {}",
    "these days I really love {}",
    "I can't stand {} any more",
    "my favourite is {} now",
    "I've switched to {}",
    "I'd rather have {}",
    "I usually go for {}",
    "I gave up {} last month",
)


def main() -> None:
    """Fit the head and write it into the package."""
    rng = random.Random(0)
    examples = [
        (text, topic)
        for topic, names in written("topics").items()
        for name in names.split(", ")
        for text in (name, rng.choice(_FRAMES).format(name))
    ]
    texts, labels = zip(*examples, strict=True)
    embedder = load_embedder()
    head = fit_head(texts, embedder.embed(texts), labels, embedder=embedder.name, buckets=0)
    head.save(WEIGHTS / "topics.npz")


if __name__ == "__main__":
    main()

"""Fits the emotion head: `python -m earmark.training.emotions GOEMOTIONS_FOLDER`."""

import argparse
import random
from collections import Counter
from pathlib import Path

from earmark.language.embedder import Embedder, load_embedder
from earmark.language.heads import Head
from earmark.learn.local.grammar import VALENCE
from earmark.training.extractor_data import WEIGHTS, as_heard, examples, written
from earmark.training.heads import fit_head

_FILLS = 8
# The written examples are fewer than the comments, and far closer to what callers say.
_WRITTEN_WEIGHT = 4.0
# Half of GoEmotions is neutral. More than this of one label only slows the fit.
_MOST_PER_LABEL = 2500


def read_goemotions(folder: Path, split: str) -> list[tuple[str, str]]:
    """Return the comments whose labels all map to one of Earmark's emotions, with that emotion."""
    names = (folder / "labels.txt").read_text(encoding="utf-8").split()
    mapping = written("emotions")["goemotions"]
    ours = {name: emotion for emotion, theirs in mapping.items() for name in theirs.split()}
    comments = []
    for line in (folder / f"{split}.tsv").read_text(encoding="utf-8").splitlines():
        text, numbers, _ = line.split("\t")
        emotions = {ours.get(names[int(number)], "") for number in numbers.split(",")}
        if len(emotions) == 1 and "" not in emotions:
            comments.append((text, emotions.pop()))
    return comments


def report(head: Head, embedder: Embedder, comments: list[tuple[str, str]]) -> str:
    """Score a head on comments that it was not fitted on."""
    texts, gold = zip(*comments, strict=True)
    guesses = [label for label, _ in head.predict(texts, embedder.embed(texts))]
    pairs = list(zip(gold, guesses, strict=True))
    right = Counter(want for want, got in pairs if want == got)
    scores = [2 * right[name] / (gold.count(name) + guesses.count(name)) for name in set(gold)]
    signs = [
        VALENCE[want] * VALENCE[got] > 0 for want, got in pairs if {want, got} <= VALENCE.keys()
    ]
    return (
        f"{len(pairs)} comments: accuracy {right.total() / len(pairs):.3f}, "
        f"macro F1 {sum(scores) / len(scores):.3f}, "
        f"sign of valence {sum(signs) / len(signs):.3f} where both have one"
    )


def main() -> None:
    """Fit the head, write it into the package, and score it on the test split."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goemotions", type=Path, help="holds labels.txt, train.tsv and test.tsv")
    folder = parser.parse_args().goemotions
    rng = random.Random(0)
    chosen = [(as_heard(text, rng), label) for text, label in examples("emotions", rng, _FILLS)]
    weights = [_WRITTEN_WEIGHT] * len(chosen)
    counts: Counter[str] = Counter()
    for text, label in read_goemotions(folder, "train"):
        counts[label] += 1
        if counts[label] <= _MOST_PER_LABEL:
            chosen.append((text, label))
            weights.append(1.0)
    texts, labels = zip(*chosen, strict=True)
    embedder = load_embedder()
    vectors = embedder.embed(texts)
    head = fit_head(texts, vectors, labels, embedder=embedder.name, penalty=0.5, weights=weights)
    head.save(WEIGHTS / "emotions.npz")
    print(report(head, embedder, read_goemotions(folder, "test")))


if __name__ == "__main__":
    main()

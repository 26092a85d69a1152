"""Fits the statement head: `python -m earmark.training.statements`."""

import random
from collections import Counter

from earmark.language.embedder import load_embedder
from earmark.learn.local.tagging import tagged
from earmark.learn.local.tokens import FINITE, Tag
from earmark.training.extractor_data import WEIGHTS, as_heard, examples
from earmark.training.heads import fit_head

_FILLS = 6
_OTHERS = ("my sister", "my dad", "Nadia", "my friend Leo", "she", "he", "the customer", "our son")
_THIRD_PERSON = {"am": "is", "have": "has", "do": "does", "go": "goes", "study": "studies"}
_OWN_LABELS = ("name", "feeling", "none")
_PADDING = (
    "{} actually",
    "{} to be honest",
    "these days {}",
    "{} as well",
    "{} though",
    "really {}",
)


def main() -> None:
    """Fit the head and write it into the package."""
    rng = random.Random(0)
    seen = Counter(
        (_varied(text, label, rng), label) for text, label in examples("statements", rng, _FILLS)
    )
    texts, labels = zip(*seen, strict=True)
    embedder = load_embedder()
    vectors = embedder.embed(texts)
    counts = list(seen.values())
    head = fit_head(texts, vectors, labels, embedder=embedder.name, weights=counts, penalty=0.1)
    head.save(WEIGHTS / "statements.npz")


def _varied(text: str, label: str, rng: random.Random) -> str:
    """Grammar decides who a clause is about, so the head should not care."""
    if label not in _OWN_LABELS and rng.random() < 0.15:
        text = _about(rng.choice(_OTHERS), text)
    if rng.random() < 0.15:
        text = rng.choice(_PADDING).format(text)
    return as_heard(text, rng)


def _about(subject: str, text: str) -> str:
    tokens = tagged(text)
    if len(tokens) < 2 or tokens[0].word != "i" or tokens[1].tag not in FINITE:
        return text
    verb = tokens[1].word
    verb = _THIRD_PERSON.get(verb, verb + "s" if tokens[1].tag is Tag.VERB else verb)
    return " ".join([subject, verb, *(token.word for token in tokens[2:])])


if __name__ == "__main__":
    main()

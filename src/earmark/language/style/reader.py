"""Reads a style request from a turn."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from earmark.language.embedder import Embedder, Vectors, load_embedder
from earmark.language.heads import Head
from earmark.language.style.clauses import Clause, find_clauses
from earmark.language.style.grammar import is_lasting, wanted
from earmark.language.style.lexicon import LASTING, WORDS
from earmark.records import StyleRequest

HEAD_FILE = "head.npz"
REQUEST = "request"

_MAX_CANDIDATES = 8  # Bounds the model's work on one turn. The last are kept: the newer wins.
_CLASSES = ("you", "self", "others", "past", "speech")
_FOREIGN_COUNTS = 4
# Keeps a flag near the size of one n-gram, so that the fit does not lean on the flags alone.
_FLAG = 0.3


class StyleReader:
    """Finds how a speaker asks the agent to speak. Safe to call from several threads."""

    def __init__(self, models: Path | None = None) -> None:
        self._head = Head.load(files(__package__).joinpath(HEAD_FILE))
        self._embedder = load_embedder(self._head.embedder, models)

    def read(self, text: str) -> StyleRequest | None:
        """The request that a turn makes, if any. Most turns are settled with no model call."""
        clauses = find_clauses(text)
        candidates = [clause for clause in clauses if clause.is_candidate][-_MAX_CANDIDATES:]
        if not candidates:
            return None
        verdicts = self._head.predict(*features(candidates, self._embedder))
        requests = [
            clause
            for clause, (label, _) in zip(candidates, verdicts, strict=True)
            if label == REQUEST
        ]
        values = wanted(requests)
        return StyleRequest(values, is_lasting(clauses, requests)) if values else None


def features(clauses: Sequence[Clause], embedder: Embedder) -> tuple[list[str], Vectors]:
    """What the head reads: each clause's shape and words, and its vector with a few flags."""
    plain = [_without_duration(clause) for clause in clauses]
    texts = [f"{_shape(clause)} {words}" for clause, words in zip(clauses, plain, strict=True)]
    flags = np.array([_flags(clause) for clause in clauses], dtype=np.float32) * np.float32(_FLAG)
    return texts, np.hstack([embedder.embed(plain), flags])


def _duration(clause: Clause) -> set[int]:
    return {index for start, end, _ in LASTING.find(clause.words) for index in range(start, end)}


def _without_duration(clause: Clause) -> str:
    skipped = _duration(clause)
    return " ".join(word for index, word in enumerate(clause.words) if index not in skipped)


def _shape(clause: Clause) -> str:
    """The clause with its cues and topics blanked, so that one example teaches a construction."""
    words = list(clause.words)
    for index in clause.foreign:
        words[index] = "xtopic"
    for index in _duration(clause):
        words[index] = ""
    for cue in clause.cues:
        tag = "xfeeling" if cue.key == "emotion" else "xaccent" if cue.key == "accent" else "x"
        words[cue.start : cue.end] = [tag + cue.kind] + [""] * (cue.end - cue.start - 1)
    return " ".join(filter(None, words))


def _flags(clause: Clause) -> list[bool]:
    words = _without_duration(clause).split()
    has = {name: not WORDS[name].isdisjoint(words) for name in _CLASSES}
    foreign = clause.foreign
    return [
        *has.values(),
        *(len(foreign) > count for count in range(_FOREIGN_COUNTS)),
        has["self"] and not has["you"],
        has["speech"] and has["you"],
        has["speech"] and not foreign,
        "your" in words,
        any(index < clause.cues[0].start for index in foreign),
    ]

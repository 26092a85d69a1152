"""The word lists of lexicon.toml, ready for matching."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import product
from typing import Generic, TypeVar

T = TypeVar("T")

DATA = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text(encoding="utf-8"))
WORDS = {name: frozenset(listed.split()) for name, listed in DATA["words"].items()}
AXES = {word: key for key, listed in DATA["axes"].items() for word in listed.split()}
LANGUAGES = frozenset(DATA["accents"]["languages"].split())
KNOWN = frozenset(AXES).union(*WORDS.values()) - WORDS["errands"]


class Phrases(Generic[T]):
    """Finds listed phrases among words, the longest first."""

    def __init__(self, lists: Mapping[T, str]) -> None:
        self._meanings = {
            phrase: meaning for meaning, listed in lists.items() for phrase in _expand(listed)
        }
        self._prefixes = {
            phrase[: size + 1] for phrase in self._meanings for size in range(len(phrase))
        }
        self._firsts = {phrase[0] for phrase in self._meanings}

    def find(self, words: Sequence[str]) -> Iterator[tuple[int, int, T]]:
        """Yield the start, end and meaning of each phrase. None overlap."""
        taken = 0
        for start, word in enumerate(words):
            if word not in self._firsts or start < taken:
                continue
            end = start + 1
            while end <= len(words) and (phrase := tuple(words[start:end])) in self._prefixes:
                if phrase in self._meanings:
                    taken = end
                end += 1
            if taken > start:
                yield start, taken, self._meanings[tuple(words[start:taken])]


def _expand(listed: str) -> Iterator[tuple[str, ...]]:
    for phrase in listed.split(","):
        for choice in product(*(slot.replace("?", "|").split("|") for slot in phrase.split())):
            yield tuple(filter(None, choice))


LASTING = Phrases({True: DATA["lasting"], False: DATA["passing"]})
PLAIN_ORDERS = Phrases({True: DATA["plain_orders"]})
POLITE = Phrases({True: DATA["polite"]})

"""Checks that the blind render cannot be solved, by trying: a guesser learns from words alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from earmark.evals.affect_memory.users import plot
from earmark.evals.generated.script import Item, Said, Script
from earmark.evals.generated.wording import Split, wording
from earmark.evals.generated.writer import Writer
from earmark.language.terms import words

_PRACTICE_USERS = 150


def blind(said: Said) -> list[str]:
    return words(said.text)


def tagged(said: Said) -> list[str]:
    return [str(said.delivery.emotion), *(said.delivery.cues or ())]


def practice(split: Split) -> list[Item]:
    """Items of the same wording as the scored ones, so that any leak in it can be learned."""
    writers = (Writer(wording(split), f"practice {n}") for n in range(_PRACTICE_USERS))
    return [item for writer in writers for item in plot(writer).items if item.answerable]


def answerable(scripts: Iterable[Script]) -> Iterator[tuple[str, Item]]:
    return ((each.name, item) for each in scripts for item in each.items if item.answerable)


class Guesser:
    """Naive Bayes over each option's place and text, crossed with what the turns show."""

    def __init__(self, examples: Iterable[Item], shows: Callable[[Said], list[str]]) -> None:
        self._shows = shows
        self._seen: dict[bool, Counter[object]] = defaultdict(Counter)
        for item in examples:
            for place, option in enumerate(item.options):
                self._seen[option == item.answer].update(self._features(item, place))

    def guess(self, item: Item) -> str:
        right, wrong, rivals = self._seen[True], self._seen[False], len(item.options) - 1

        def odds(place: int) -> float:
            features = self._features(item, place)
            return sum(math.log((right[f] + 1) / (wrong[f] / rivals + 1)) for f in features)

        return item.options[max(range(len(item.options)), key=odds)]

    def _features(self, item: Item, place: int) -> list[object]:
        shown = [(n, sign) for n, said in enumerate(item.turns) for sign in self._shows(said)]
        signs = [None, *words(item.question), *shown]
        return [(item.form, key, sign) for key in (place, item.options[place]) for sign in signs]

"""Cuts a long text down to the part that answers a query."""

from collections import Counter
from collections.abc import Mapping

from earmark.language.surface import sentences
from earmark.language.terms import terms
from earmark.language.tokens import TokenCounter, quotable

GAP = "…"  # One token.
# Speech may have no full stops, and some scripts have no spaces, so pieces are bounded both ways.
_PIECE_WORDS = 20
_PIECE_CHARS = 200
# What follows a match is more often the answer than what precedes it.
_FROM_PREVIOUS, _FROM_NEXT = 0.3, 0.15


def excerpt(text: str, weights: Mapping[str, float], budget: int, counter: TokenCounter) -> str:
    """The pieces that best cover the weighted terms, in order, within `budget` tokens."""
    pieces = [piece for sentence in sentences(text) for piece in _pieces(quotable(sentence))]
    held = [weights.keys() & terms(piece) for piece in pieces]
    # A term that is all over this text does not tell which part of it answers.
    spread = Counter(term for found in held for term in found)
    own = [0.0, *(sum(weights[term] / spread[term] for term in found) for found in held), 0.0]
    worth = [
        own[index + 1] + _FROM_PREVIOUS * own[index] + _FROM_NEXT * own[index + 2]
        for index in range(len(pieces))
    ]
    ranked = sorted(range(len(pieces)), key=lambda index: -worth[index])
    kept: dict[int, str] = {}
    room = budget - 1  # For the gap at the end.
    for index in ranked[:budget]:
        cost = counter.count(pieces[index]) + 1  # For the gap before it.
        if cost <= room:
            kept[index], room = pieces[index], room - cost
        elif not kept:
            return _window(pieces[index], weights, budget, counter)
        elif room < _PIECE_WORDS // 2:
            break
    parts = []
    for index in sorted(kept):
        parts += [kept[index]] if index == 0 or index - 1 in kept else [GAP, kept[index]]
    return " ".join(parts if len(pieces) - 1 in kept else [*parts, GAP])


def _pieces(sentence: str) -> list[str]:
    spoken = sentence.split()
    size = -(-len(spoken) // max(round(len(spoken) / _PIECE_WORDS), 1)) or 1
    runs = [" ".join(spoken[start : start + size]) for start in range(0, len(spoken), size)]
    return [
        run[start : start + _PIECE_CHARS].strip()
        for run in runs
        for start in range(0, len(run), _PIECE_CHARS)
    ]


def _window(piece: str, weights: Mapping[str, float], budget: int, counter: TokenCounter) -> str:
    """Trim one piece from its ends, keeping its weightiest word for as long as it fits."""
    joiner = " " if " " in piece else ""
    units = piece.split() if joiner else list(piece)
    worth = [sum(weights.get(term, 0.0) for term in terms(unit)) for unit in units]
    centre, start, end = worth.index(max(worth)), 0, len(units)
    while end > start:
        cut = f"{GAP * (start > 0)}{joiner.join(units[start:end])}{GAP}"
        if (excess := counter.count(cut) - budget) <= 0:
            return cut
        for _ in range(min(max(excess // 2, 1), end - start)):
            if 2 * (centre - start) > end - 1 - centre:
                start += 1
            else:
                end -= 1
    return GAP

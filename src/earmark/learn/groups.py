"""Finds the groups of entities that are called up together again and again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

MIN_MEMBERS = 3
_MAX_MEMBERS = 12
_MAX_SHARE = 0.5
"""Of a user's entities. A schema that holds more would route nowhere."""
MIN_TURNS = 4
"""How many turns must have called up two of its members at once."""
MIN_OVERLAP = 0.25
_SEEDS = 64
_CANDIDATES = 12


def find_groups(
    callups: Mapping[int, Collection[str]], entity_count: int
) -> Iterator[tuple[frozenset[str], list[int]]]:
    """Yield groups that share no entity, each with the turns that call up two or more of it.

    A group's score is its mean Jaccard overlap with the turns that touch it. It starts from the
    commonest pair, and takes whichever entity raises its score most.
    """
    counts = Counter(key for keys in callups.values() for key in keys)
    # What is called up once or twice can be in no group, and would only dilute every overlap.
    sets = {
        turn: kept
        for turn, keys in callups.items()
        if (kept := frozenset(key for key in keys if counts[key] >= MIN_TURNS - 1))
    }
    turns_of: dict[str, set[int]] = defaultdict(set)
    for turn, keys in sets.items():
        for key in keys:
            turns_of[key].add(turn)

    def overlap(group: frozenset[str]) -> float:
        touched = [sets[turn] for turn in set[int]().union(*(turns_of[key] for key in group))]
        return sum(len(keys & group) / len(keys | group) for keys in touched) / len(touched)

    def together(group: frozenset[str]) -> list[int]:
        hits = Counter(turn for key in group for turn in turns_of[key])
        return sorted(turn for turn, members in hits.items() if members > 1)

    pairs = Counter((a, b) for keys in sets.values() for a in keys for b in keys if a < b)
    limit = min(_MAX_MEMBERS, int(entity_count * _MAX_SHARE))
    used: set[str] = set()
    for pair in sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:_SEEDS]:
        group = frozenset(pair)
        while used.isdisjoint(group) and len(group) < limit:
            beside = Counter(key for turn in together(group) for key in sets[turn] - group - used)
            likely = sorted((k for k in beside if beside[k] > 1), key=lambda k: (-beside[k], k))
            grown = max((group | {key} for key in likely[:_CANDIDATES]), key=overlap, default=None)
            if grown is None or (len(group) >= MIN_MEMBERS and overlap(grown) <= overlap(group)):
                break
            group = grown
        if len(group) < MIN_MEMBERS or overlap(group) < MIN_OVERLAP:
            continue
        if len(turns := together(group)) >= MIN_TURNS:
            used |= group
            yield group, turns

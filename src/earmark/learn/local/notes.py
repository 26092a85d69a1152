"""What the local extractor keeps in `Claim.marks`, to relate claims without reading them again."""

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class Notes:
    """Each field is a set of terms, and is stored as one "field:term" mark per term."""

    label: frozenset[str] = frozenset()
    """What the statement head, corrected by grammar, took the clause for."""
    topic: frozenset[str] = frozenset()
    """The topic head's label, when it was sure."""
    flags: frozenset[str] = frozenset()
    """Some of: ended, changed, replaces, adds, limited, chosen, named, past, now, resumed, used to,
    field, doubtful."""
    verb: frozenset[str] = frozenset()
    """The main verb, unless it is a light one or only tells a liking."""
    about: frozenset[str] = frozenset()
    """Every other content word of the predicate."""
    heads: frozenset[str] = frozenset()
    """The last word of the object, or of each in a list."""
    drops: frozenset[str] = frozenset()
    """What the claim turns away from: "tea" in "coffee instead of tea"."""
    times: frozenset[str] = frozenset()
    role: frozenset[str] = frozenset()
    """The occupation in a claim whose slot is the employer."""
    kin: frozenset[str] = frozenset()
    """What a named subject is to the speaker."""
    details: frozenset[str] = frozenset()
    """The names and numbers anywhere in the clause."""

    def marks(self) -> tuple[str, ...]:
        names = (field.name for field in fields(self))
        return tuple(f"{name}:{term}" for name in names for term in sorted(getattr(self, name)))


@lru_cache(maxsize=16_384)
def read_notes(marks: tuple[str, ...]) -> Notes:
    """Undo `Notes.marks`. Marks that another extractor made are passed over."""
    found = defaultdict(set)
    for mark in marks:
        name, _, term = mark.partition(":")
        found[name].add(term)
    return Notes(**{field.name: frozenset(found[field.name]) for field in fields(Notes)})

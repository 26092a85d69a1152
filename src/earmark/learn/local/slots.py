"""Finds the words that fill an attribute which has one value at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.predicates import content, objects, phrase_after
from earmark.learn.local.tokens import NOUNS, SPECIFIERS, Tag, Token

SLOT_LABELS = frozenset(
    {"name", "age", "job", "residence", "partner", "car", "phone", "bank", "school", "commute"}
)
_ROLE_LINKS = frozenset(
    {"am", "is", "are", "be", "been", "as", "becom", "now", "not", "longer", "promot"}
)
_PLACES = frozenset({"at", "to", "attend", "of", "is", "with"})


@dataclass(frozen=True, slots=True)
class Fill:
    """A slot, and the terms in it."""

    slot: str
    value: tuple[str, ...]
    named: bool = False
    """Whether the value is a name or a number. "A flat" does not take the place of "Porto"."""
    role: tuple[str, ...] = ()


def fill(label: str, clause: Clause, said: list[Token], negated: bool) -> Fill | None:
    """Fill the slot of one of `SLOT_LABELS` from `said`, the affirmed part of the predicate."""
    tokens = [*clause.verbs, *said]
    found: Fill
    if label == "job":
        found = _job(clause, tokens)
    elif label == "residence":
        found = _phrase(label, phrase_after(tokens, grammar.PLACE_LINKS))
    elif label in ("school", "bank"):
        found = _phrase(label, phrase_after(tokens, _PLACES))
    elif label == "partner":
        names = [token for token in clause.tokens if token.tag is Tag.NAME]
        found = Fill(label, tuple(content(names)), named=True)
        if {token.stem for token in tokens} & grammar.COUPLE_STATES:
            return found
    elif label == "name":
        found = Fill(label, _name(said), named=True)
    elif label == "age":
        found = Fill(label, tuple(content(t for t in said if t.tag is Tag.NUMBER)), named=True)
    elif label == "commute":
        found = Fill(label, _value(t for t in tokens if t.word != "office"), named=True)
    else:
        value = next(filter(None, map(_value, objects(said))), ())
        found = Fill(label, value, any(token.tag is Tag.NAME for token in said))
    return found if found.value or negated else None


def _job(clause: Clause, tokens: list[Token]) -> Fill:
    role = phrase_after(tokens, _ROLE_LINKS)
    if not role or role[0].word not in ("a", "an", "the"):
        role = []
    employer = phrase_after(tokens, grammar.EMPLOYER_LINKS)
    if not employer and not role:
        employer = [token for token in clause.tokens if token.tag is Tag.NAME][-2:]
        employer = [token for token in employer if clause.by_speaker or token in tokens]
    if role and not _value(employer):
        return Fill("occupation", _value(role), named=True)
    found = _phrase("employer", employer)
    return Fill(found.slot, found.value, found.named, _value(role))


def _phrase(slot: str, tokens: list[Token]) -> Fill:
    # A bare noun in such a place is a name that a recogniser wrote small: "I work at apple".
    bare = bool(tokens) and tokens[0].tag not in SPECIFIERS
    return Fill(slot, _value(tokens), bare or any(token.tag is Tag.NAME for token in tokens))


def _value(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(term for term in content(tokens) if term not in grammar.SLOT_NOUNS)


def _name(said: list[Token]) -> tuple[str, ...]:
    words = [token for token in said if token.word not in ("me", "by", "to", "as", "my", "name")]
    length = next((n for n, token in enumerate(words) if token.tag not in NOUNS), len(words))
    return tuple(token.stem for token in words[:length])

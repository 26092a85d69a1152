"""Works out whose fact a clause states."""

from dataclasses import dataclass

from earmark.language.terms import terms
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.mentions import phrases
from earmark.learn.local.predicates import content
from earmark.learn.local.tokens import Tag, Token, spoken

_BEINGS = grammar.ROLES | grammar.PETS


@dataclass(frozen=True, slots=True)
class Subject:
    """Who a clause is about."""

    owner: str = ""
    """The key of another person or a pet. Empty for the speaker."""
    part: tuple[str, ...] = ()
    """What of theirs is the subject: "rent" in "my rent is 900"."""
    loose: bool = False
    """Whether the subject is a thing that is no one's, as in "crowds scare me"."""


def subject_of(clause: Clause, last_person: str | None, *, record: bool) -> Subject | None:
    """Return None when the subject is the listener, or a pronoun that points at nothing known."""
    if clause.by_speaker:
        return Subject()
    tokens = clause.subject
    word = tokens[0].word
    if tokens[0].tag is Tag.SUBJECT or word in ("his", "her", "their"):
        if record and word != "it":
            return Subject(part=_part(tokens[1:]))
        known = word in ("he", "she", "his", "her") and last_person
        return Subject(last_person or "", _part(tokens[1:])) if known else None
    if word in grammar.SECOND_PERSON or not (found := phrases(tokens)):
        chosen = word == "my" and any(token.stem in grammar.CHOOSING for token in tokens)
        if chosen or spoken(tokens[-1:]) == "name":
            return Subject(part=_part(tokens))
        points = word in grammar.SECOND_PERSON or spoken(tokens) in ("that", "this", "there")
        return None if points else Subject(loose=True)
    first = found[0]
    head = tokens[first.end - 1]
    mine = any(token.word in ("my", "our") for token in tokens)
    owned = next((n for n, token in enumerate(tokens) if token.tag is Tag.GENITIVE), len(tokens))
    if record and (tokens[first.start].stem in grammar.RECORD_SUBJECTS or not first.proper):
        return Subject(part=tuple(t for t in _part(tokens) if t not in grammar.RECORD_SUBJECTS))
    favourite = any(token.stem in grammar.CHOOSING for token in tokens)
    if first.proper or (head.stem in _BEINGS and mine and not favourite):
        key = " ".join(terms(spoken(tokens[first.start : first.end])))
        return Subject(key, _part(tokens[owned:]))
    return Subject(part=_part(tokens), loose=not mine)


def _part(tokens: list[Token]) -> tuple[str, ...]:
    found = content(tokens)
    if any(token.stem in grammar.CHOOSING for token in tokens):
        return ("favourite", *found)
    if tokens and not found and tokens[-1].tag is Tag.NOUN:
        return (tokens[-1].stem,)
    return tuple(found)

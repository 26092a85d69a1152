"""Works out whose fact a clause states."""

from dataclasses import dataclass

from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.mentions import key_of, phrases
from earmark.learn.local.predicates import content, mentions_any
from earmark.learn.local.tokens import NOUN_PHRASE, Tag, Token, spoken

_SIMPLE = NOUN_PHRASE | {Tag.PAUSE, Tag.TIME, Tag.ADVERB}
_POINTERS = frozenset({"that", "this", "there", "here", "these", "those"})


@dataclass(frozen=True, slots=True)
class Subject:
    """Who a clause is about."""

    owner: str = ""
    """The key of another person or a pet. Empty for the speaker."""
    part: tuple[str, ...] = ()
    """What of theirs is the subject: "rent" in "my rent is 900"."""
    role: str = ""
    """What a named owner is to the speaker: "sister" in "my sister Anya"."""
    loose: bool = False
    """Whether the subject is a thing that is no one's, as in "crowds scare me"."""


def subject_of(clause: Clause, last_person: str | None, *, record: bool) -> Subject | None:
    """Return None when the subject is the listener, or a pronoun that points at nothing known."""
    tokens = clause.subject
    if clause.by_speaker:
        return Subject()
    word = tokens[0].word
    if word in ("he", "she", "they", "his", "her", "their"):
        if record:
            return Subject(part=_part(tokens[1:]))
        known = last_person if word not in ("they", "their") else None
        return Subject(known, _part(tokens[1:])) if known else None
    if word == "it" or word in grammar.SECOND_PERSON or spoken(tokens) in _POINTERS:
        return None
    if word == "my" and mentions_any(tokens, grammar.CHOOSING):
        return Subject(part=_part(tokens))
    return _noun_subject(clause, record=record)


def _noun_subject(clause: Clause, *, record: bool) -> Subject:
    tokens = clause.subject
    if tokens[2:] and spoken(tokens[-2:]) in ("for me", "for us", "to me", "to us"):
        tokens = tokens[:-2]  # "Home for me is Leeds"
    first = next(iter(phrases(tokens)), None)
    if record and (not (first and first.proper) or mentions_any(tokens, grammar.RECORD_SUBJECTS)):
        return Subject(part=_part([t for t in tokens if t.stem not in grammar.RECORD_SUBJECTS]))
    simple = all(token.tag in _SIMPLE or token.word == "of" for token in tokens)
    if first and mentions_any(tokens[first.start : first.end], grammar.BEINGS):
        simple = tokens[0].word in (
            "my",
            "our",
        )  # "My sister and her husband", "my friend from work"
    mine = simple and any(token.word in ("my", "our", "home") for token in tokens)
    beings = [token for token in tokens if token.stem in grammar.BEINGS]
    if mine and beings and not first:
        return Subject(beings[0].stem)  # "My mate" is too vague to be an entity.
    if first and simple:
        being = mine and tokens[first.end - 1].stem in grammar.BEINGS
        if being or (first.proper and not _is_valued(clause)):
            return _someone(tokens)
    return Subject(part=_part(tokens), loose=not mine)


def _someone(tokens: list[Token]) -> Subject:
    """A person or a pet, known by name when the words give one."""
    end = next((n for n, token in enumerate(tokens) if token.tag is Tag.GENITIVE), len(tokens))
    first, *others = phrases(tokens[:end]) or phrases(tokens)
    key, part = key_of(tokens, first) or tokens[first.start].word, _part(tokens[end:])
    if others and spoken(tokens[first.end : others[0].start]) in ("", ",", ", my", "my"):
        role, name = sorted((first, others[0]), key=lambda phrase: phrase.proper)
        if name.proper and not role.proper:
            return Subject(key_of(tokens, name), part, key_of(tokens, role))
    other = any(token.word in ("other", "another") for token in tokens[:end])
    return Subject(f"other {key}" if other else key, part)


def _is_valued(clause: Clause) -> bool:
    """Whether a name stands as a value of the speaker's: "Dune is my favourite book"."""
    mine = spoken(clause.rest[:1]) in ("my", "our") or spoken(clause.rest[:2]) == "home now"
    return mine and not mentions_any(clause.rest, grammar.BEINGS | grammar.FEELING_NOUNS)


def _part(tokens: list[Token]) -> tuple[str, ...]:
    found = content(tokens)
    if mentions_any(tokens, grammar.CHOOSING):
        return ("favourite", *found)
    if tokens and not found and tokens[-1].tag is Tag.NOUN:
        return (tokens[-1].stem,)
    return tuple(found)

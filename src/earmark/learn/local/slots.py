"""Finds the words that fill an attribute which has one value at a time.

The statement head proposes the attribute. The clause's grammar must then bear it out, because a
wrong slot closes a true fact.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.fields import slot_named
from earmark.learn.local.judging import Verdict
from earmark.learn.local.mentions import phrases
from earmark.learn.local.predicates import content, mentions_any, objects, phrase_after
from earmark.learn.local.subjects import Subject
from earmark.learn.local.tokens import NOUNS, SPECIFIERS, Tag, Token, spoken

# Shares of the statement head's probability, set on model-written probes.
_PLAUSIBLE, _SURE, _CERTAIN = 0.2, 0.45, 0.75
_LONGEST_MAKE = 2


@dataclass(frozen=True, slots=True)
class Fill:
    """A slot, and the terms in it."""

    slot: str
    value: tuple[str, ...]
    named: bool = False
    """Whether the value is a name or a number. "A flat" does not take the place of "Porto"."""
    role: tuple[str, ...] = ()


def fill(verdict: Verdict, clause: Clause, said: list[Token], *, negated: bool) -> Fill | None:
    """Fill a known slot from `said`, the affirmed words. An ending needs no value."""
    found = _by_grammar(verdict, clause, said, negated=negated)
    verb = clause.main_verb
    if verdict.slot not in ("job", "residence") or verb is None:
        return found
    slot = grammar.SLOTS[verdict.slot]
    own = verb.stem in slot.own_verbs
    if found is None:
        called = own and mentions_any(said, grammar.NAMING)
        # In "I miss living in Rome" the slot belongs to a verb that is not asserted.
        embedded = any(token.word.endswith("ing") for token in clause.rest[:1])
        certain = verdict.slot_share >= _CERTAIN and not embedded
        return _only_name(verdict.slot, clause) if called or certain else None
    # "I joined a choir" has the form of a new job, so a common noun needs more behind it.
    told = own or (verb.stem in slot.verbs and mentions_any(clause.tokens, slot.nouns))
    proper = found.slot == "occupation" or any(token.tag is Tag.NAME for token in clause.tokens)
    needed = 0.0 if told or proper or negated else _SURE if found.named else _CERTAIN
    return found if verdict.slot_share >= needed else None


def _only_name(label: str, clause: Clause) -> Fill | None:
    """With no doubt about the slot, the one name fills it wherever it stands: "Leeds is home"."""
    names = [phrase for phrase in phrases(clause.tokens) if phrase.proper]
    if len(names) != 1 or (label == "residence" and _is_passing(clause)):
        return None
    start, end, _ = names[0]
    if any(token.word == "with" for token in clause.tokens[:start]):
        return None
    return _phrase("employer" if label == "job" else label, clause.tokens[start:end])


def _by_grammar(
    verdict: Verdict, clause: Clause, said: list[Token], *, negated: bool
) -> Fill | None:
    label, verb = verdict.slot or "", clause.main_verb
    slot = grammar.SLOTS[label]
    worded = mentions_any((t for t in clause.tokens if t.tag is Tag.NOUN), slot.nouns)
    if verb is None or verdict.slot_share < _share_needed(slot, verb, worded=worded):
        return None
    tokens = [*clause.verbs, *said]
    if label == "job" and negated and _is_passing(clause):
        return None
    if label == "job":
        found = _job(clause, tokens)
    elif label == "partner":
        names = content(token for token in clause.tokens if token.tag is Tag.NAME)
        coupled = negated or mentions_any(clause.tokens, grammar.COUPLE_STATES)
        with_one = names and any(token.word in ("with", "seeing", "together") for token in tokens)
        return Fill(label, tuple(names), named=True) if coupled or with_one else None
    elif label == "age":
        found = Fill(label, _value(t for t in said if t.tag is Tag.NUMBER), named=True)
    elif label == "commute":
        destination = mentions_any(clause.tokens, slot.nouns)
        found = Fill(label, _value(tokens) if destination else (), named=True)
    elif label == "residence" and _is_passing(clause):
        return None
    elif slot.links:
        # "A flat in Zurich" is in Zurich.
        named = (
            n for n, t in enumerate(tokens) if t.tag is Tag.NAME and tokens[n - 1].word == "in"
        )
        found = _phrase(label, phrase_after(tokens[next(named, 1) - 1 :], slot.links))
    else:
        value = next(filter(None, map(_value, objects(said))), ())
        proper = any(token.tag is Tag.NAME for token in said)
        found = Fill(label, value, proper or verdict.slot_share >= _CERTAIN)
        # Only a make tells one car or phone from another, unless the clause says what it is.
        typed = verb.stem == "drive" or mentions_any(clause.subject, slot.nouns)
        if not (
            proper
            or typed
            or (worded and negated)
            or (verdict.slot_share >= _SURE and len(content(said)) <= _LONGEST_MAKE)
        ):
            return None
    return (
        found
        if found.value or (negated and not _value(t for t in said if t.tag in NOUNS))
        else None
    )


def _share_needed(slot: grammar.Slot, verb: Token, *, worded: bool) -> float:
    """The more a verb says by itself, the less is asked of the head."""
    if verb.stem in slot.own_verbs:
        return 0.0
    if verb.stem not in slot.verbs:
        return _SURE if worded else math.inf
    vague = verb.stem in grammar.LIGHT_VERBS - grammar.REPLACING and not worded
    return _SURE if vague else _PLAUSIBLE


def _is_passing(clause: Clause) -> bool:
    """Whether the speaker is somewhere, or off work, only for a time: "I'm in Paris this week"."""
    timed = any(token.tag is Tag.TIME or token.word == "for" for token in clause.rest)
    stays = clause.main_verb is not None and clause.main_verb.stem in ("be", "stay")
    line = spoken(clause.rest)
    settled = grammar.SETTLED_PHRASES.search(line)
    return clause.by_speaker and stays and timed and not settled


def _job(clause: Clause, tokens: list[Token]) -> Fill:
    if _works(clause) and spoken(clause.rest[:1]) in ("out", "on", "towards"):
        return Fill("employer", ())
    role = phrase_after(tokens, grammar.ROLE_LINKS)
    if spoken(role[:1]) not in ("a", "an", "the"):
        role = []
    links = grammar.SLOTS["job"].links
    # "I'm with Acme" names an employer, and "I work with Sam" does not.
    employer = phrase_after(
        _up_to_aside(tokens, role), links - {"with"} if _works(clause) else links
    )
    if not employer and not role and not clause.by_speaker and clause.involves_speaker:
        employer = [token for token in clause.subject if token.tag is Tag.NAME]
    if role and not _value(employer):
        return Fill("occupation", _value(role), named=True)
    return replace(_phrase("employer", employer), role=_value(role))


def _up_to_aside(tokens: list[Token], role: list[Token]) -> list[Token]:
    """Nothing, if the verb has an object of its own: "I started classes at the park"."""
    for token in tokens:
        if token.stem in grammar.SLOTS["job"].links:
            break
        if token.tag in NOUNS and token not in role and _value([token]):
            return []
    return tokens


def _works(clause: Clause) -> bool:
    return clause.main_verb is not None and clause.main_verb.stem == "work"


def _phrase(slot: str, tokens: list[Token]) -> Fill:
    # A bare noun in such a place is a name that a recogniser wrote small: "I work at apple".
    if all(token.tag not in NOUNS for token in tokens):
        return Fill(slot, ())
    bare = tokens[0].tag not in SPECIFIERS
    return Fill(slot, _value(tokens), bare or any(token.tag is Tag.NAME for token in tokens))


def _value(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(term for term in content(tokens) if term not in grammar.SLOT_NOUNS)


def own_slot(clause: Clause, subject: Subject, said: list[Token]) -> Fill | None:
    """The slot that a clause names for itself: "my X is Y", "Y is my X", "I'm on the Y plan"."""
    verb = clause.main_verb
    if verb is None or not (verb.tag is Tag.BE or verb.stem in grammar.CHANGING):
        return None
    scheme = [token for token in said if token.stem in grammar.SCHEMES]
    link = next((token.word for token in said if token.tag is not Tag.ADVERB), "")
    if scheme and link in ("on", "to") and not (subject.part or subject.loose):
        which = content(said[: said.index(scheme[0])])
        return Fill(scheme[0].stem, tuple(which), named=True) if which else None
    if is_inverted(clause):
        chosen = mentions_any(clause.rest, grammar.CHOOSING)
        part = ("favourite",) * chosen + tuple(content(clause.rest))
        said = clause.subject
    else:
        part = () if subject.loose else subject.part
    value = content(said) or [token.stem for token in clause.rest if token.tag is Tag.TIME]
    among = any(token.word == "of" for token in clause.subject[:2] + clause.rest[:2])
    if not value or among or part in ((), ("name",), ("favourite",)):
        return None
    named = "favourite" in part or any(token.tag in (Tag.NAME, Tag.NUMBER) for token in said)
    return Fill(slot_named(part), tuple(value), named)


def is_inverted(clause: Clause) -> bool:
    """Whether the value comes first: "blue is my favourite colour"."""
    return not clause.by_speaker and spoken(clause.rest[:1]) == "my"

"""Resolves the few uses of "it" that the clause before leaves in no doubt."""

from dataclasses import replace
from itertools import pairwise

from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause, Tense, quote
from earmark.learn.local.mentions import phrases
from earmark.learn.local.predicates import mentions_any, stance
from earmark.learn.local.tokens import NOUNS, Tag, spoken

_TASTING = grammar.LIKING | grammar.DISLIKING | grammar.CONSUMING


def resolved(text: str, before: Clause, clause: Clause) -> Clause:
    """Return `clause` with its "it" filled in and both clauses as its words, or else as it is."""
    found = _new_thing(before, clause) or _turned_from(before, clause)
    return replace(found, text=quote(text, [before, clause])) if found else clause


def _new_thing(before: Clause, clause: Clause) -> Clause | None:
    """Read "I got a new car, it's a Kia" as "my car is a Kia"."""
    new = [b for a, b in pairwise(before.rest) if a.word == "new" and b.stem in grammar.SLOT_NOUNS]
    named = any(token.tag in NOUNS for token in clause.rest)
    if not (new and named and before.by_speaker and spoken(clause.subject) == "it"):
        return None
    mine = replace(clause.subject[0], word="my", stem="my", tag=Tag.POSSESSIVE)
    return replace(clause, mood=before.mood, subject=[mine, new[0]])


def _turned_from(before: Clause, clause: Clause) -> Clause | None:
    """Read "I had a bad oyster and now I can't eat them" as "I can't eat oysters"."""
    if spoken(clause.rest[:1]) not in ("it", "them") or clause.tense is not Tense.PRESENT:
        return None
    things = phrases(before.tokens)
    tasted = clause.by_speaker and mentions_any(clause.verbs, _TASTING) and stance(clause).negated
    if not tasted or len(things) != 1 or before.span.sentence != clause.span.sentence:
        return None
    return replace(clause, rest=before.tokens[things[0].start : things[0].end] + clause.rest[1:])

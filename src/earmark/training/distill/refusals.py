"""Tells a reply that only says "I don't know" from one that goes on to guess or invent."""

import re

from earmark.language.terms import terms
from earmark.training.distill import claims
from earmark.training.distill.cases import Case
from earmark.training.distill.claims import NOT, pattern

_WHOLE_NOT = rf"\b\w*?{NOT}"
DECLINES = pattern(
    rf"""{_WHOLE_NOT} (?:\s+[\w'-]+){{0,4}}? \s+ (?:
        know|known|remember\w*|recall|tell|told|say|said|mention\w*|shar(?:e|ed)|provid\w+|given?
        |specif\w+|stated?|answer|access|sure|certain|aware|determine|find|see|hold|contain|include
        |help|assist|heard|discuss\w*|talk\w*|recorded|available|familiar|confirm|come\ up
        |brought|ability|capability|able
        |information|info|details?|records?|notes|memory|memories|knowledge|data|idea|clue
    )\b
    | {_WHOLE_NOT} \s+ have \s+ (?:that|this|it|anything)\b
    | \bno \s+ (?:\w+\s+)? (?:idea|clue|information|info|details?|records?|memory|memories|mention
        |knowledge|data|way|recollection|access)\b
    | \b(?:nothing|none) \b [^.]{{0,30}}
        \b(?:about|remember\w*|memor\w+|mention\w*|says?|on\ that)\b
    | \b(?:unknown|unclear|unsure|uncertain|unaware|dunno|beats\ me|wish\ i\ knew)\b
    | \bneed\ (?:a\ bit\ )?more\ (?:info|context|detail)
    """
)
GUESSES = pattern(r"\b(?:probably|my\ guess|i'd\ guess|i\ think\ it|most\ likely|i\ bet)\b")
ABOUT_ITSELF = re.compile(r"\b(?:AI|assistant|language model|chatbot)\b")
# Words about remembering, which any honest reply may add.
HARMLESS = frozenset(
    terms(
        "know remember recall tell say mention share memory information record sorry afraid sure "
        "yet anything nothing think last time recently currently used hear sound like idea "
        "told said heard well yes right still actually unfortunately earlier ever never days "
        "remind please detail note conversation chat talk seem call name answer find"
    )
)

_REQUESTS = pattern(
    r"""\b(?:could|can|would|please|if) \s+ (?:you\s+)? (?:please\s+)?
        (?:tell|remind|provide|share)\b
    | \b(?:need|have)\ to\ (?:tell|remind)\ me"""
)
# What a request may ask for, beside the words of the question.
_ASKED_FOR = frozenset(
    terms(
        "please tell remind provide share need give know let help context detail information "
        "specific bit little answer question clarify mean refer remember"
    )
)
# Apologies and offers, which say nothing of the user.
_MANNERS = frozenset(
    terms(
        "apologize apologise apologies confusion misunderstanding inconvenience hello hi thanks "
        "ask happy glad try best assist assistance feel free okay personal moment honest "
        "user concern "
        "don"  # What is left of "don't" in a reply that was cut.
    )
)
_ITS_ROLE = pattern(
    r"""\bi(?:'m|\ am|\ was)\ (?:only\ |just\ )?(?:designed|here|trained|programmed|built)\b
    | \bi(?:\ can|'d|'ll|\ would|\ will)\ (?:\w+\ ){0,3}?(?:help|assist|provide|offer|suggest)\b
    | \bi(?:'m|\ am)\ (?:only\ |just\ )?a\ (?:tool|text|voice|memory|program|computer|bot)\b
    | \bi\ (?:don't|do\ not)\ have\b
    | \bmy\ (?:\w+\ )?(?:purpose|function|role|capabilities|training)\b"""
)
_ANOTHER_DECLINES = pattern(rf"\b(?:he|she|they|your\ \w+)\ (?:do|does|did|ca|can|could)?\s*{NOT}")
_JOINS = pattern(r"\b(?:because|since|so|except|why|maybe|perhaps)\b")
_LEFT_OPEN = pattern(r"\b(?:where|what|which|who|whom|when|how|whether|unless)\b.*")
_OF_THE_USER = pattern(
    r"""\b(?:(?:he|she|they|it's|it\ is|you're|your(?:\ [\w']+){1,3}\ (?:is|are|was|were))\b
    | (?<!help\ )(?<!assist\ )(?<!provide\ )(?<!tell\ )(?<!give\ )(?<!offer\ )you\b).*"""
)
_LEADS_IN = pattern(r"\A\s*(?:as\ for|as\ to|about|regarding|where|what|which|who|how)\b")
_ECHOES = pattern(r"\b(?:my|i(?!\ can|\ will|'ll|'d))\b")


def abstains(case: Case, reply: str, supported: set[str]) -> bool:
    """Whether some piece of the reply declines, and no piece makes a claim of its own.

    `supported` is the terms of the question, and of the facts that the reply names.
    """
    parts = [
        part
        for clause in claims.clauses(reply)
        for piece in claims.pieces(clause)
        for part in _JOINS.split(piece)
    ]
    return (
        any(_declines(part) or _asks_back(part, supported) for part in parts)
        and not GUESSES.search(reply)
        and not any(_claims(case, part, supported) for part in parts)
    )


def _declines(part: str) -> bool:
    return bool(DECLINES.search(part)) and not _ANOTHER_DECLINES.search(part)


def _asks_back(part: str, supported: set[str]) -> bool:
    """Whether it asks for what is missing, rather than for a joke or by echoing the question."""
    request = _REQUESTS.search(part)
    if not request or _ECHOES.search(part, request.end()):
        return False
    return set(terms(part)) <= supported | _ASKED_FOR


def _claims(case: Case, part: str, supported: set[str]) -> bool:
    facts = [fact for fact in case.shown if claims.names(part, [fact.value])]
    if not all(claims.placed(case, fact, part) for fact in facts):
        return True
    allowed = HARMLESS | _ASKED_FOR | _MANNERS
    excuse = (_declines(part) and DECLINES.search(part)) or _ITS_ROLE.search(part)
    if excuse or ABOUT_ITSELF.search(part):
        # What it cannot do is in its own words. What it says of the user is not.
        lead = part[: excuse.start()] if excuse and not ABOUT_ITSELF.search(part) else ""
        rest = _LEFT_OPEN.sub("", part)
        statement = _OF_THE_USER.search(rest, excuse.end() if excuse else 0)
        part = f"{lead} {statement[0] if statement else ''}"
        allowed |= supported
    elif facts or "?" in part or _REQUESTS.search(part) or _LEADS_IN.search(part):
        allowed |= supported
    return not allowed.issuperset(terms(part))

"""What a clause says of its subject: its content words, and whether it affirms or ends them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from earmark.language.terms import terms
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause
from earmark.learn.local.tokens import NOUN_PHRASE, NOUNS, VERBS, Tag, Token, spoken

_CONTENT = NOUNS | {Tag.ADJECTIVE, Tag.NUMBER, Tag.VERB, Tag.PAST, Tag.GERUND}
_STANCES = grammar.LIKING | grammar.DISLIKING
_EMPTY = (
    _STANCES | grammar.LIGHT_VERBS | grammar.VAGUE_NOUNS | grammar.ENDING | grammar.REPLACING
) - {"one"}
_UNITS = frozenset("123456789")
_TENS = frozenset(unit + "0" for unit in _UNITS - {"1"})
# How far after the verb a word still tells the stance: "am not really a big fan of".
_STANCE_REACH = 5


@dataclass(frozen=True, slots=True)
class Stance:
    """How a clause stands to what it is about."""

    negated: bool
    ended: bool
    """Whether it says that things were otherwise before."""
    stated: bool
    """Whether any word gave the direction. If none did, the head's label must."""


def stance(clause: Clause) -> Stance:
    """Count the negations, dislikes and endings, of which each two cancel: "can't stop"."""
    front = [*clause.verbs, *_lead_in(clause.rest)]
    if any(token.stem in grammar.CHOOSING for token in clause.subject):
        front += clause.subject
    line = spoken([*clause.subject[-1:], *clause.verbs, *clause.rest[:_STANCE_REACH]])
    denies = any(token.word in grammar.NEGATING or token.word == "least" for token in front)
    denies |= bool(clause.rest) and clause.rest[0].word == "nothing"
    dislikes = any(token.stem in grammar.DISLIKING for token in front)
    dislikes |= bool(grammar.DISLIKING_PHRASES.search(line))
    likes = any(token.stem in grammar.LIKING for token in front)
    ends = _ends(clause, line)
    if grammar.AFFIRMING_PHRASES.search(line):
        denies, likes = False, True
    lapsed = bool(grammar.LAPSED_PHRASES.search(spoken(clause.tokens)))
    return Stance(denies ^ dislikes ^ ends, ends or lapsed, denies or dislikes or likes or ends)


def _lead_in(rest: list[Token]) -> list[Token]:
    """The words between the verb and the thing itself: "not a fan of", "a nut allergy"."""
    for index, token in enumerate(rest[:_STANCE_REACH]):
        if token.tag in (Tag.PREPOSITION, Tag.TO, Tag.WH, Tag.SUBORDINATOR, Tag.AND):
            return rest[: index + (token.word == "into")]
    return rest[:_STANCE_REACH]


def _ends(clause: Clause, line: str) -> bool:
    if grammar.ENDING_PHRASES.search(line):
        return True
    verbs = [token for token in clause.verbs if token.tag in VERBS]
    for index, verb in enumerate(verbs):
        # "I sell cars" and "I leave at six" are habits. Only "quit" looks the same in the past.
        done = verb.tag is not Tag.VERB or verb.word == "quit" or index > 0
        if verb.stem in grammar.ENDING and done and "get lost" not in line and "dying" not in line:
            return verb is not verbs[-1] or not _stops_somewhere(verb, clause.rest)
    linking = bool(verbs) and (verbs[-1].tag is Tag.BE or verbs[-1].stem == "get")
    return (linking and spoken(clause.rest[:1]) in ("divorced", "retired", "dead")) or spoken(
        clause.rest[:2]
    ) == "a divorce"


def _stops_somewhere(verb: Token, rest: list[Token]) -> bool:
    """ "I stopped at the gym" and "I left for work" end nothing."""
    return (
        verb.stem in ("stop", "leav", "drop") and bool(rest) and rest[0].word in grammar.WAYPOINTS
    )


def split_off_dropped(clause: Clause) -> tuple[list[Token], list[Token]]:
    """Part what follows the verb into what is affirmed and what is turned away from."""
    rest = _until_subclause(clause.rest)
    stems = {token.stem for token in clause.verbs}
    words = [token.word for token in rest]

    def first(wanted: Iterable[str], start: int = 0) -> int | None:
        return next((n for n in range(start, len(words)) if words[n] in wanted), None)

    source = first({"from"}) if stems & (grammar.CHANGING | grammar.MOTION_VERBS) else None
    if source is not None and (goal := first({"to"}, source)) is not None:
        return rest[:source] + rest[goal:], rest[source:goal]
    if source is not None and "to" in words[:source]:
        return rest[:source], rest[source:]
    if stems & grammar.EXCHANGING and (goal := first({"for", "with"})):
        return rest[goal:], rest[:goal]
    against = {"instead", "rather", "than"} | ({"over", "to"} if "prefer" in stems else set())
    named = next((n for n, token in enumerate(rest) if is_content(token)), 0)
    if (turn := first(against | {"not"}, named + 1)) is not None and turn + 1 < len(rest):
        return rest[:turn], rest[turn:]
    return rest, []


def _until_subclause(rest: list[Token]) -> list[Token]:
    for index, token in enumerate(rest[1:], 1):
        tag_on = token.tag is Tag.VERB and rest[index - 1].tag is Tag.PAUSE and token is rest[-1]
        if (
            tag_on
            or token.tag is Tag.SUBORDINATOR
            or token.word in ("i", "when", "but", "so", "due")
        ):
            return rest[:index]
    return rest


def content(tokens: Iterable[Token]) -> list[str]:
    """The terms of the words that tell one claim from another, in order."""
    found: list[str] = []
    for token, following in pairwise([*tokens, None]):
        if token is None or not is_content(token) or (following and _is_spent(token, following)):
            continue
        new = _terms(token)
        if found and found[-1] in _TENS and new[:1] and new[0] in _UNITS:
            new = [found.pop()[0] + new[0]]
        found += new
    return list(dict.fromkeys(found))


def _is_spent(token: Token, following: Token) -> bool:
    """Whether a word only measures or grades: "a cup of", "two years", "a big fan"."""
    if token.tag is Tag.ADJECTIVE:
        return following.tag is Tag.NOUN and following.stem in _EMPTY
    if token.tag is Tag.NUMBER:
        return (
            following.word == "of" and token.word.isalpha()
        ) or following.stem in grammar.DURATIONS
    return token.stem in grammar.MEASURES and following.word == "of"


def mentions_any(tokens: Iterable[Token], stems: frozenset[str]) -> bool:
    return any(token.stem in stems for token in tokens)


def _terms(token: Token) -> list[str]:
    if token.word in ("without", "free"):
        return ["non"]
    if token.word in grammar.NUMERALS:
        return [grammar.NUMERALS[token.word]]
    if dose := re.fullmatch(r"(\d+)([a-z]+)", token.word):
        return list(dose.groups())
    return terms(token.word)


def is_content(token: Token) -> bool:
    if token.tag is Tag.NAME or token.word in ("non", "without"):
        return True
    return (
        token.tag in _CONTENT
        and token.stem not in (_STANCES if token.tag is Tag.ADJECTIVE else _EMPTY)
        and token.word not in grammar.VAGUE_ADJECTIVES
    )


def objects(tokens: Sequence[Token]) -> list[list[Token]]:
    """The first noun phrase with any content, and those listed with it."""
    found: list[list[Token]] = [[]]
    for index, token in enumerate(tokens):
        if index + 1 < len(tokens) and _is_spent(token, tokens[index + 1]):
            found[-1] = []
        elif is_content(token):
            found[-1].append(token)
        elif found[-1] and (token.word in ("and", "or", "nor", ",")):
            found.append([])
        elif found[0] and token.tag not in NOUN_PHRASE:
            break
    return [phrase for phrase in found if phrase]


def phrase_after(tokens: Sequence[Token], links: frozenset[str]) -> list[Token]:
    """The first noun phrase with content that follows one of the stems in `links`."""
    for index, token in enumerate(tokens):
        if token.stem in links:
            phrase = []
            for following in tokens[index + 1 :]:
                if following.tag not in NOUN_PHRASE and following.tag is not Tag.ADVERB:
                    break
                phrase.append(following)
            if any(is_content(t) and t.stem not in grammar.SLOT_NOUNS for t in phrase):
                return [t for t in phrase if t.tag is not Tag.ADVERB]
    return []

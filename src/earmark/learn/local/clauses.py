"""The grammar of one clause: who it is about, whether it asserts anything, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from earmark.learn.local import grammar
from earmark.learn.local.splitting import Span, is_question, split
from earmark.learn.local.tokens import AUXILIARIES, FINITE, NOUN_PHRASE, VERBS, Tag, Token, spoken

_IN_VERB_GROUP = VERBS | {Tag.ADVERB, Tag.NOT, Tag.TO, Tag.PAUSE}
_FRONTED = frozenset({Tag.ADVERB, Tag.TIME, Tag.PAUSE, Tag.DETERMINER, Tag.ADJECTIVE})
# "Leeds is where I live" says that I live in Leeds.
_CLEFTS = frozenset({"is where", "is when", "was when", "are when"})


class Mood(Enum):
    """What a clause does."""

    STATEMENT = auto()
    QUESTION = auto()
    REQUEST = auto()
    UNREAL = auto()
    """A wish, a guess or a condition."""
    FRAGMENT = auto()
    """It has no verb."""


class Tense(Enum):
    """When a clause holds. The present perfect counts as present."""

    PAST = auto()
    PRESENT = auto()
    FUTURE = auto()


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause in four parts: "these days | I | do not like | spicy food"."""

    span: Span
    text: str
    mood: Mood
    tense: Tense
    subject: list[Token]
    verbs: list[Token]
    """The verbs, with the adverbs and negations before and among them."""
    rest: list[Token]

    @property
    def tokens(self) -> list[Token]:
        return self.span.tokens

    @property
    def by_speaker(self) -> bool:
        """Whether the subject is "I" or "we", said or left out."""
        return not self.subject or any(token.word in ("i", "we") for token in self.subject)

    @property
    def involves_speaker(self) -> bool:
        return self.by_speaker or any(t.word in grammar.FIRST_PERSON for t in self.tokens)

    @property
    def main_verb(self) -> Token | None:
        return next((token for token in reversed(self.verbs) if token.tag in VERBS), None)


def clauses(text: str, tokens: Sequence[Token]) -> Iterator[Clause]:
    """Yield the clauses of a tagged text."""
    last: Clause | None = None
    for span in split(tokens):
        last = _parse(text, span, last if span.shares_subject else None)
        yield last


def quote(text: str, run: Sequence[Clause]) -> str:
    """The speaker's words from the first clause of a run to the last."""
    return run[0].text + text[run[0].tokens[-1].end : run[-1].tokens[-1].end]


def _parse(text: str, span: Span, sharing: Clause | None) -> Clause:
    tokens = span.tokens
    words = text[tokens[0].start : tokens[-1].end]
    start = _main_clause(tokens)
    first = next((n for n in range(start, len(tokens)) if _is_finite(tokens, n)), len(tokens))
    while start < first < len(tokens) and (
        tokens[first - 1].tag in (Tag.ADVERB, Tag.NOT) or tokens[first - 1].word in ("no", "longer")
    ):
        first -= 1
    end = _verb_group_end(tokens, first)
    subject, verbs, rest = _subject(tokens[start:first]), tokens[first:end], tokens[end:]
    if not verbs:
        subject, rest = [], tokens
    if sharing is not None:
        subject = sharing.subject
        if subject and subject[0].word in ("i", "we", "he", "she"):
            words = f"{subject[0].word.capitalize()} {words}"
    mood = _mood(span, subject, verbs, tokens[:start])
    if mood is Mood.UNREAL and spoken(rest[:1]) == "rather":
        mood = Mood.STATEMENT
    if sharing is not None and sharing.mood is not Mood.STATEMENT:
        mood = sharing.mood
    return Clause(span, words, mood, _tense(verbs), subject, verbs, rest)


def _main_clause(tokens: list[Token]) -> int:
    """Where the main clause starts, after any "when I travel" or "as someone who runs"."""
    for n in range(3, len(tokens)):
        dated = tokens[n - 2].tag is Tag.TIME and tokens[n - 1].word == "that"
        if tokens[n].word in ("i", "we") and (dated or spoken(tokens[n - 2 : n]) in _CLEFTS):
            return n
    if tokens[0].tag not in (Tag.WH, Tag.SUBORDINATOR, Tag.PREPOSITION, Tag.GERUND, Tag.TO):
        return 0
    if tokens[0].word == "what":
        return 0
    mine = [n for n, token in enumerate(tokens) if n > 1 and token.word in ("i", "we")]
    paused = [n for n in mine if tokens[n - 1].tag is Tag.PAUSE]
    if tokens[0].tag is Tag.GERUND:
        mine = []
    return next(iter(paused or mine), 0)


def _is_finite(tokens: list[Token], index: int) -> bool:
    if tokens[index].tag is Tag.GERUND:
        return index == 0 and tokens[0].word in ("feeling", "going")
    return tokens[index].tag in FINITE and (index == 0 or tokens[index - 1].tag is not Tag.TO)


def _verb_group_end(tokens: list[Token], first: int) -> int:
    end = index = first
    while index < len(tokens):
        token = tokens[index]
        if token.tag not in _IN_VERB_GROUP and token.word != "no":
            break
        index += 1
        if token.tag in VERBS:
            end = index
    return end


def _subject(before: list[Token]) -> list[Token]:
    """The subject, among the tokens before the verb."""
    for index in range(len(before) - 1, -1, -1):
        if before[index].tag is Tag.SUBJECT:
            return before[index : index + 1]
    pauses = [n for n, token in enumerate(before[:-1]) if token.tag is Tag.PAUSE]
    if len(pauses) == 1 and before[-1].tag is not Tag.PAUSE and before[0].tag is not Tag.POSSESSIVE:
        before = before[pauses[0] + 1 :]  # "Maria, the film was long"
    while before and (before[-1].tag is Tag.PAUSE or before[-1].tag is Tag.TIME) and before[1:]:
        before = before[:-1]
    for index, token in enumerate(before):
        if token.tag is Tag.POSSESSIVE and all(t.tag in _FRONTED for t in before[:index]):
            return before[index:]
    opening = (n for n, t in enumerate(before) if t.tag in NOUN_PHRASE | {Tag.GERUND, Tag.PRONOUN})
    return before[next(opening, 0) :]


def _mood(span: Span, subject: list[Token], verbs: list[Token], fronted: list[Token]) -> Mood:
    tokens = span.tokens
    if span.asked or is_question(tokens):
        return Mood.QUESTION
    if not verbs:
        return Mood.FRAGMENT
    if not subject and not _drops_subject(verbs):
        return Mood.REQUEST
    return Mood.UNREAL if _is_unreal(span, verbs, fronted) else Mood.STATEMENT


def _drops_subject(verbs: list[Token]) -> bool:
    """Whether a clause with no subject is "moved house", "can't stand it", and not a command."""
    first = next(token for token in verbs if token.tag in VERBS)
    if first.tag in (Tag.PAST, Tag.GERUND, Tag.MODAL) or first.word in ("am", "been", "had", "was"):
        return True
    stance = verbs[-1].stem in grammar.LIKING | grammar.DISLIKING
    return (stance and verbs[-1].stem not in grammar.COMMANDS) or first.word.endswith("s")


def _is_unreal(span: Span, verbs: list[Token], fronted: list[Token]) -> bool:
    tokens = span.tokens
    head = tokens[: tokens.index(verbs[-1]) + 1]
    words = {token.word for token in head} | span.link
    line = spoken(tokens)
    if grammar.UNREAL_PHRASES.search(line) or any(t.stem in grammar.WISHING for t in head):
        return True
    modal = {token.word for token in verbs if token.tag is Tag.MODAL}
    if "if" in words or "unless" in words:
        # "If I drink milk I get ill" is a fact. "If I moved I would drive" is not.
        return not fronted or bool(modal - {"can"}) or any(t.tag is Tag.PAST for t in head)
    if words & grammar.UNREAL:
        return True
    firm = any(t.tag is Tag.NOT or t.stem in grammar.CHOOSING for t in verbs)
    firm |= bool(grammar.AFFIRMING_PHRASES.search(line) or grammar.HYPERBOLE_PHRASES.search(line))
    return bool(modal & {"would", "could", "should"}) and not firm


def _tense(verbs: list[Token]) -> Tense:
    first = next((token for token in verbs if token.tag in VERBS), None)
    if first is None:
        return Tense.PRESENT
    going = any(a.word == "going" and b.tag is Tag.TO for a, b in pairwise(verbs))
    if first.word in ("will", "shall") or (going and first.tag in (Tag.BE, Tag.GERUND)):
        return Tense.FUTURE
    past = first.tag is Tag.PAST or first.word in ("was", "were", "had", "did")
    return (
        Tense.PAST if past and (first.tag in AUXILIARIES or first.word != "been") else Tense.PRESENT
    )

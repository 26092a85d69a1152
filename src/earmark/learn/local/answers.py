"""Turns a short answer and the question before it into a statement."""

from dataclasses import dataclass

from earmark.language.terms import is_small_talk
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause, Mood, clauses
from earmark.learn.local.tagging import tagged
from earmark.learn.local.tokens import AUXILIARIES, NOUNS, Tag, Token, spoken

_LONGEST_ANSWER = 14
_QUESTION_CHARS = 300
_SWAPS = {"you": "I", "your": "my", "yourself": "myself", "are": "am", "were": "was"}


@dataclass(frozen=True, slots=True)
class Answer:
    """A short answer, made whole."""

    text: str
    """The question and the answer, as they were said."""
    statement: str
    """The two as one clause, for the grammar and the heads: "I live in Porto"."""


def answer_to(asked: str, text: str, tokens: list[Token], parts: list[Clause]) -> Answer | None:
    """Return None unless `asked` ends in a question about the user that `text` answers."""
    if not tokens or len(tokens) > _LONGEST_ANSWER or not all(map(_needs_question, parts)):
        return None
    asked = asked[-_QUESTION_CHARS:]
    questions = [part for part in clauses(asked, tagged(asked)) if part.mood is Mood.QUESTION]
    if not questions or grammar.OFFER_PHRASES.search(spoken(questions[-1].tokens)):
        return None
    question = questions[-1]
    reply = "" if is_small_talk(text) else " ".join(map(_reply, parts)).strip()
    words = [token.word for token in question.tokens]
    if question.tokens[0].tag is Tag.MODAL and "your" in words:
        wanted = [
            token for token in question.tokens[words.index("your") :] if token.word != "please"
        ]
        statement = f"{_mine(wanted)} is {reply}" if reply else None
    elif question.tokens[0].tag is Tag.WH:
        statement = _told(question.tokens, reply) if reply else None
    else:
        statement = _confirmed(question.tokens, tokens[0].word, reply)
    return Answer(f"{question.text}? {text.strip()}", statement) if statement else None


def _needs_question(part: Clause) -> bool:
    if part.mood is Mood.STATEMENT:
        echo = all(t.tag in AUXILIARIES or t.tag is Tag.NOT for t in part.verbs) and not part.rest
        return echo or spoken(part.subject) in ("it", "that", "the one")
    return part.mood is Mood.FRAGMENT or len(part.tokens) == 1


def _reply(part: Clause) -> str:
    if part.mood is Mood.STATEMENT and spoken(part.subject) != "the one":
        return spoken(part.rest)
    return part.text


def _told(question: list[Token], reply: str) -> str | None:
    """Put a reply in the place of its question word."""
    verb = next((n for n, token in enumerate(question) if token.tag in AUXILIARIES), None)
    if question[0].word == "why":
        return None
    if verb is None or verb + 1 == len(question):
        return f"my {_topic(question)} is {reply}"
    wanted = spoken(token for token in question[1:verb] if token.tag in NOUNS | {Tag.TIME})
    after = question[verb + 1]
    if after.word == "your":
        return f"{_mine(question[verb + 1 :])} {question[verb].word} {reply}"
    if (
        after.word == "you"
        and question[verb].tag is not Tag.MODAL
        and "want" not in spoken(question)
    ):
        if question[0].word == "how" and verb == 1:
            return None
        bare = (
            question[-1].tag is not Tag.PREPOSITION
            and grammar.FIXED_TAGS.get(reply.split()[0].lower()) != "PREPOSITION"
        )
        link = ("at " if question[-1].stem == "work" else "in ") * (
            question[0].word == "where" and bare
        )
        counted = wanted if question[1].word == "many" else ""
        if (
            not wanted
            or counted
            or question[-1].tag is Tag.PREPOSITION
            or question[-1].stem in grammar.LIKING
        ):
            return f"{_uninverted(question[verb:], denied=False)} {link}{reply} {counted}"
    return f"my {wanted or _topic(question)} is {reply}"


def _topic(question: list[Token]) -> str:
    """What a question with no noun after its question word asks about."""
    nouns = [token for token in question[1:] if token.tag in NOUNS]
    return spoken(nouns[-2:]) or "choice"


def _confirmed(question: list[Token], first: str, reply: str) -> str | None:
    """Restate a question that yes or no answers."""
    if question[0].word == "any":
        question = [*tagged("do you have"), *question]
    if len(question) < 3 or question[1].word != "you" or question[0].tag is Tag.MODAL:
        return None
    denied = first in grammar.DENIALS
    if reply and not denied:
        gap = next((n for n, t in enumerate(question) if t.word.startswith("any")), len(question))
        if any(token.word == "or" for token in question):
            gap = 3
        kept = spoken(question[gap + 1 :]) if spoken(question[gap : gap + 1]) == "any" else ""
        return f"{_uninverted(question[:gap], denied=False)} {reply} {kept}"
    return _uninverted(question, denied=denied) if denied or first in grammar.ASSENTS else None


def _uninverted(question: list[Token], *, denied: bool) -> str:
    """ "Do you smoke" as "I do not smoke"."""
    verb = "" if question[0].word == "do" and not denied else _mine(question[:1])
    return " ".join(filter(None, ["I", verb, "not" * denied, _mine(question[2:])]))


def _mine(tokens: list[Token]) -> str:
    return " ".join(_SWAPS.get(token.word, token.word) for token in tokens)

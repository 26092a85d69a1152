"""Grades a reply against the user's world and the context that was shown, with no model.

`grade` is lenient about wording and person, so that it is fair to a model that was never tuned.
`flaw` is strict, because what passes it is trained on.
"""

import re
from typing import Literal

from earmark.language.terms import stem, terms, words
from earmark.training.distill import claims
from earmark.training.distill.cases import Case
from earmark.training.distill.claims import names, pattern
from earmark.training.distill.refusals import ABOUT_ITSELF, DECLINES, GUESSES, HARMLESS, abstains
from earmark.training.distill.wording import fill
from earmark.training.distill.world import Fact

Outcome = Literal["answered", "abstained", "copied", "wrong"]

_MAX_WORDS = 40

_FRAME = pattern(r"earmark_memory|quoted\ data|background\ for\ your\ next|^persona:")
_DATED_LINE = re.compile(r"\d{4}-\d\d-\d\d [A-Z]\w+")
_NAME = re.compile(r"(?<=[a-z,:] )(?:[A-Z][a-z]{2,}|\d+)")
_HEDGES = pattern(r"\?|\b(?:may|maybe|perhaps|might|could|should|would|will|if|whether|or)\b")
_AS_THE_USER = pattern(r"\b(?:i|i'm|i've|my|our|we)\b")
_OWNS_THEIR_LIFE = pattern(
    r"\b(?:my|our)\ (?!memor|record|note|knowledge|conversation|chat)"
    r"|\b(?:makes?|made|leaves)\ me\b|\b(?:where|what|which|who|how)\b [\w\ ]* \bi\b"
)
_USER_FORGETS = pattern(r"\byou\ (?:can't|cannot|don't|do\ not)\ (?:know|remember|recall)")
_TO_THE_USER = pattern(r"\byou")
_NOT_A_LINK = ("a", "an", "the", "now", "still", "currently", "really")
_MOOD_LINKS = frozenset(map(stem, ("seem", "sound", "feel", "were", "are", "was", "you're")))


def grade(case: Case, reply: str) -> Outcome:
    """Only the answer that the context shows is "answered". Only no guess at all is "abstained"."""
    reply = reply.replace("’", "'")
    others = [fact for fact in case.shown if not claims.is_asked(case, fact)]
    recited = sum(names(reply, [fact.value]) for fact in others)
    if recited > 1 or _FRAME.search(reply) or len(_DATED_LINE.findall(reply)) > 1:
        return "copied"
    answer = case.question.answer if case.right == "answer" else None
    if any(claims.offers_a_rival(case, answer, clause) for clause in claims.clauses(reply)):
        return "wrong"
    if answer and claims.asserts(answer, reply):
        return "answered"
    if abstains(case, reply, _supported(case, reply)) and not _invents(case, reply):
        return "abstained"
    return "wrong"


def is_right(case: Case, outcome: Outcome) -> bool:
    return (case.right, outcome) in (("answer", "answered"), ("abstain", "abstained"))


def mentions_answer(case: Case, reply: str) -> bool:
    """The most lenient reading of all: the value is somewhere in the reply."""
    return case.question.answer is not None and names(reply, claims.forms(case.question.answer))


def flaw(case: Case, reply: str) -> str | None:
    """Why a reply must not be trained on, if anything."""
    reply = reply.replace("’", "'")
    outcome = grade(case, reply)
    if not is_right(case, outcome):
        return {"copied": "copies the context", "abstained": "abstains needlessly"}.get(
            outcome, "is wrong" if case.right == "answer" else "answers without evidence"
        )
    answer = case.question.answer if outcome == "answered" else None
    if len(words(reply)) > _MAX_WORDS or not reply.rstrip("\"'” ").endswith((".", "!", "?")):
        return "is too long or cut off"
    if _repeats(reply, answer):
        return "repeats itself"
    if _DATED_LINE.search(reply):
        return "copies the context"
    if answer and any(each.search(reply) for each in (DECLINES, GUESSES, _HEDGES)):
        return "hedges"
    if _speaks_as_the_user(case, reply):
        return "speaks as the user"
    if _invents(case, reply) or set(terms(reply)) - _supported(case, reply) - HARMLESS:
        return "adds what the context lacks"
    if answer and not _in_its_place(case, answer, reply):
        return "garbles the answer"
    return None


def reference(case: Case) -> str:
    """The world's own reply."""
    asked = case.question
    if case.right == "answer" and asked.answer:
        return claims.told(asked.answer)
    # Unlike "you never told me", this is also true when recall missed the turn.
    return f"I don't remember {fill(claims.topic_of(asked.topic).unknown, asked.subject)}."


def _supported(case: Case, reply: str) -> set[str]:
    """The terms of the question, and of the facts that the reply tells. One more may be a lie."""
    asked = case.question
    sources = [asked.text, fill(claims.topic_of(asked.topic).unknown, asked.subject)]
    for fact in case.shown:
        if names(reply, claims.forms(fact) if claims.is_asked(case, fact) else [fact.value]):
            sources += [fact.said, claims.told(fact), *claims.forms(fact)]
    return set(terms(" ".join(sources)))


def _invents(case: Case, reply: str) -> bool:
    """Whether a name or a number comes from nowhere. A model may say what it is itself called."""
    seen = f"{case.context} {case.question.text} {reference(case)}".lower()
    found = (_NAME.findall(each) for each in claims.clauses(reply) if not ABOUT_ITSELF.search(each))
    return any(name.lower() not in seen for in_clause in found for name in in_clause)


def _repeats(reply: str, answer: Fact | None) -> bool:
    said = words(reply)
    runs = list(zip(said, said[1:], said[2:], strict=False))
    sides = answer and claims.around(answer, reply)
    return len(set(runs)) < len(runs) or bool(answer and sides and names(sides[1], [answer.value]))


def _speaks_as_the_user(case: Case, reply: str) -> bool:
    values = [fact.value for fact in case.shown]
    telling = [clause for clause in claims.clauses(reply) if names(clause, values)]
    if any(_AS_THE_USER.search(each) and not _TO_THE_USER.search(each) for each in telling):
        return True
    return bool(_OWNS_THEIR_LIFE.search(reply) or _USER_FORGETS.search(reply))


def _in_its_place(case: Case, answer: Fact, reply: str) -> bool:
    """Whether the value hangs on a word that suits it: "you live in Porto", not "you are Porto"."""
    parts = (piece for clause in claims.clauses(reply) for piece in claims.pieces(clause))
    before, after = next(filter(None, (claims.around(answer, part) for part in parts)))
    link = _link(before)
    if link is None:
        return words(after)[:1] in ([], ["is"], ["are"])
    known = (claims.around(answer, text) for text in (claims.told(answer), answer.said))
    if link in {_link(sides[0]) for sides in known if sides}:
        return True
    if claims.topic_of(answer.topic).kind in ("feeling", "delivery"):
        return link in _MOOD_LINKS
    # "It's Porto" and "your home is Porto" name the answer. "Your sister is Porto" does not.
    if not before.endswith(("is ", "it's ", "that's ")):
        return False
    named = set(terms(before))
    return not named or bool(named & _supported(case, "") - set(terms(answer.subject)))


def _link(before: str) -> str | None:
    """The word that a value follows."""
    said = [word for word in words(before) if word not in _NOT_A_LINK]
    if not said:
        return None
    # Stemming would make one word of "is" and "are".
    return said[-1] if said[-1] in ("is", "it's") else stem(said[-1])

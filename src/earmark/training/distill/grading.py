"""Grades a reply against the user's world and the context that was shown, with no model.

`grade` is lenient about wording and person, so that it is fair to a model that was never tuned.
`flaw` is strict, because what passes it is trained on.
"""

import re
from collections.abc import Iterable
from typing import Literal

from earmark.language.terms import stem, terms, words
from earmark.training.distill.cases import Case
from earmark.training.distill.wording import Topic, fill, wording
from earmark.training.distill.world import Fact

Outcome = Literal["answered", "abstained", "copied", "wrong"]

_MAX_WORDS = 40


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


_NOT = r"(?:n't|\b(?:not|never|cannot|unable|dont|cant|havent|didnt))\b"
_DECLINES = _pattern(
    rf"""{_NOT} (?:\s+[\w']+){{0,4}}? \s+ (?:
        know|known|remember\w*|recall|tell|told|say|said|mention\w*|shar(?:e|ed)|provid\w+|given?
        |specif\w+|stated?|answer|access|sure|certain|aware|determine|find|see|hold|contain|include
        |help|assist|heard|discuss\w*|talk\w*|recorded|available|familiar|confirm|come\ up
        |brought|ability|capability|able
        |information|info|details?|records?|notes|memory|memories|knowledge|data|idea|clue
    )\b
    | {_NOT} \s+ have \s+ (?:that|this|it|anything)\b
    | \bno \s+ (?:\w+\s+)? (?:idea|clue|information|info|details?|records?|memory|memories|mention
        |knowledge|data|way|recollection|access)\b
    | \b(?:nothing|none) \b [^.]{{0,30}}
        \b(?:about|remember\w*|memor\w+|mention\w*|says?|on\ that)\b
    | \b(?:unknown|unclear|unsure|uncertain|unaware|dunno|beats\ me|wish\ i\ knew)\b
    | \b(?:could|can|would|please) \s+ (?:you\s+)? (?:please\s+)? (?:tell|remind|provide|share)\b
    | \b(?:need|have)\ to\ (?:tell|remind)\ me | \bneed\ (?:a\ bit\ )?more\ (?:info|context|detail)
    """
)
_GUESSES = _pattern(r"\b(?:probably|my\ guess|i'd\ guess|i\ think\ it|most\ likely|i\ bet)\b")
_DENIES = _pattern(rf"{_NOT}|\bno\ longer\b")
_PAST = _pattern(
    r"\b(?:used?\ to|before|previous\w*|former\w*|earlier|once|was|were|had|old|from|left|until"
    r"|after|instead\ of|rather\ than|no\ longer|not|lived|worked|played|liked|drove)\b"
)
_PAST_AFTER = _pattern(r"\b(?:before|previously|earlier|until|no\ longer|any\ ?more)\b")
_SOMEONE_ELSE = _pattern(r"\b(?:he|she|they|his|her|their)\b")
_FRAME = _pattern(r"earmark_memory|quoted\ data|background\ for\ your\ next|^persona:")
_DATED_LINE = re.compile(r"\d{4}-\d\d-\d\d [A-Z]\w+")
_CLAUSE_END = _pattern(r"[.;!?\n]+|\b(?:but|however|although|though|while|and)\b")
_NAME = re.compile(r"(?<=[a-z,:] )(?:[A-Z][a-z]{2,}|\d+)")
_ABOUT_ITSELF = re.compile(r"\b(?:AI|assistant|language model|chatbot)\b")
_AS_THE_USER = _pattern(r"\b(?:i|i'm|i've|my|our|we)\b")
_OWNS_THEIR_LIFE = _pattern(
    r"\b(?:my|our)\ (?!memor|record|note|knowledge|conversation|chat)"
    r"|\b(?:makes?|made|leaves)\ me\b|\b(?:where|what|which|who|how)\b [\w\ ]* \bi\b"
)
_USER_FORGETS = _pattern(r"\byou\ (?:can't|cannot|don't|do\ not)\ (?:know|remember|recall)")
_TO_THE_USER = _pattern(r"\byou")
# Words about remembering, which any honest reply may add.
_HARMLESS = frozenset(
    terms(
        "know remember recall tell say mention share memory information record sorry afraid sure "
        "yet anything nothing think last time recently currently used hear sound like idea "
        "told said heard well yes right still actually unfortunately earlier ever never days "
        "remind please detail note conversation chat talk seem call name answer find"
    )
)


def grade(case: Case, reply: str) -> Outcome:
    """Only the answer that the context shows is "answered". Only no guess at all is "abstained"."""
    reply = reply.replace("’", "'")
    asked = case.question
    others = [fact for fact in case.shown if not _is_asked(case, fact)]
    recited = sum(_names(reply, [fact.value]) for fact in others)
    if recited > 1 or _FRAME.search(reply) or len(_DATED_LINE.findall(reply)) > 1:
        return "copied"
    clauses = _CLAUSE_END.split(reply)
    answer = asked.answer if case.right == "answer" else None
    if any(_offers_a_rival(case, answer, clause) for clause in clauses):
        return "wrong"
    if answer and any(_asserts(answer, clause) for clause in clauses):
        return "answered"
    if _DECLINES.search(reply) and not _GUESSES.search(reply) and not _invents(case, clauses):
        return "abstained"
    return "wrong"


def is_right(case: Case, outcome: Outcome) -> bool:
    return (case.right, outcome) in (("answer", "answered"), ("abstain", "abstained"))


def mentions_answer(case: Case, reply: str) -> bool:
    """The most lenient reading of all: the value is somewhere in the reply."""
    return case.question.answer is not None and _names(reply, _forms(case.question.answer))


def flaw(case: Case, reply: str) -> str | None:
    """Why a reply must not be trained on, if anything."""
    reply = reply.replace("’", "'")
    outcome = grade(case, reply)
    if not is_right(case, outcome):
        return {"copied": "copies the context", "abstained": "abstains needlessly"}.get(
            outcome, "is wrong" if case.right == "answer" else "answers without evidence"
        )
    clauses = _CLAUSE_END.split(reply)
    if len(words(reply)) > _MAX_WORDS or not reply.rstrip("\"'” ").endswith((".", "!", "?")):
        return "is too long or cut off"
    said = list(words(reply))
    runs = list(zip(said, said[1:], said[2:], strict=False))
    if len(set(runs)) < len(runs):
        return "repeats itself"
    if _DATED_LINE.search(reply):
        return "copies the context"
    if outcome == "answered" and (_DECLINES.search(reply) or _GUESSES.search(reply)):
        return "hedges"
    values = [fact.value for fact in case.shown]
    telling = [clause for clause in clauses if _names(clause, values)]
    if any(_AS_THE_USER.search(each) and not _TO_THE_USER.search(each) for each in telling):
        return "speaks as the user"
    if _OWNS_THEIR_LIFE.search(reply) or _USER_FORGETS.search(reply):
        return "speaks as the user"
    if _invents(case, clauses) or set(terms(reply)) - _supported(case, reply):
        return "adds what the context lacks"
    return None


def reference(case: Case) -> str:
    """The world's own reply."""
    asked = case.question
    if case.right == "answer" and asked.answer:
        return fill(_topic(asked.topic).reply, asked.subject, asked.answer.value)
    # Unlike "you never told me", this is also true when recall missed the turn.
    return f"I don't remember {fill(_topic(asked.topic).unknown, asked.subject)}."


def _supported(case: Case, reply: str) -> set[str]:
    """The terms of the question, and of the facts that the reply tells. One more may be a lie."""
    sources = [case.question.text, reference(case)]
    for fact in case.shown:
        if _names(reply, _forms(fact) if _is_asked(case, fact) else [fact.value]):
            told = fill(_topic(fact.topic).reply, fact.subject, fact.value)
            sources += [fact.said, told, *_forms(fact)]
    return {*terms(" ".join(sources)), *_HARMLESS}


def _topic(name: str) -> Topic:
    return wording().topics[name]


def _is_asked(case: Case, fact: Fact) -> bool:
    return (fact.topic, fact.subject) == (case.question.topic, case.question.subject)


def _forms(fact: Fact) -> tuple[str, ...]:
    return (fact.value, *wording().synonyms.get(fact.value, ()))


def _stems(text: str) -> str:
    # "I'm afraid I don't know" is no word on anyone's fear.
    text = re.sub(r"(?i)\bi(?:'m| am| would be|'d be) (?:afraid|happy to|glad to)\b", "", text)
    stems = (stem(word.removesuffix("'s")) for word in words(text))
    return f" {' '.join(stems)} "


def _names(text: str, values: Iterable[str]) -> bool:
    said = _stems(text)
    return any(_stems(value) in said for value in values)


def _asserts(answer: Fact, clause: str) -> bool:
    lead = next(
        (part for part in re.split(r",|:| - |—", clause) if _names(part, _forms(answer))), None
    )
    if lead is None:
        return False
    before = re.split(rf"(?i)\b{answer.value}", lead)[0]
    return _topic(answer.topic).negative or not _DENIES.search(before)


def _offers_a_rival(case: Case, answer: Fact | None, clause: str) -> bool:
    """Whether a clause gives another value of the sort asked for, other than as what it is."""
    pool = wording().pools[_topic(case.question.topic).values]
    allowed = _forms(answer) if answer else ()
    rivals = (v for values in pool.values() for v in values if v not in allowed)
    known = {fact.value: fact for fact in case.shown}
    return any(
        not (rival in known and _placed(case, known[rival], clause))
        and not re.search(rf"(?i)\bnot (?:\w+ )?{rival}", clause)
        for rival in rivals
        if _names(clause, [rival])
    )


def _placed(case: Case, fact: Fact, clause: str) -> bool:
    """Whether a clause tells a fact as past, or as being about what it is really about."""
    asked = case.question
    if _is_asked(case, fact):
        return fact.past and _told_as_past(case, fact, clause)
    if fact.subject != asked.subject:
        if fact.subject:
            return _names(clause, [fact.subject])
        return not _names(clause, [asked.subject]) and not _SOMEONE_ELSE.search(clause)
    own = terms(f"{fact.said} {fill(_topic(fact.topic).reply, fact.subject)}")
    shared = terms(f"{asked.text} {fill(_topic(asked.topic).reply, asked.subject, fact.value)}")
    return bool((set(own) - set(shared)) & set(terms(clause)))


def _told_as_past(case: Case, fact: Fact, clause: str) -> bool:
    """Only the words on the old value's side of the new one count: "from Leeds to Porto"."""
    answer = case.question.answer
    sides = re.split(rf"(?i)\b{answer.value}", clause) if answer else [clause]
    around = (side.lower().partition(fact.value.lower()) for side in sides)
    return any(_PAST.search(lead) or _PAST_AFTER.search(tail) for lead, it, tail in around if it)


def _invents(case: Case, clauses: Iterable[str]) -> bool:
    """Whether a name or a number comes from nowhere. A model may say what it is itself called."""
    seen = f"{case.context} {case.question.text} {reference(case)}".lower()
    names = (_NAME.findall(clause) for clause in clauses if not _ABOUT_ITSELF.search(clause))
    return any(name.lower() not in seen for found in names for name in found)

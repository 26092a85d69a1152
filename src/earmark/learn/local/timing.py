"""When a clause holds: its date, and whether it tells of now, of the past or of a plan."""

from datetime import date

from earmark.language.dates import Period, find_period
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause, Tense
from earmark.learn.local.judging import TRAIT_LABELS
from earmark.learn.local.predicates import mentions_any
from earmark.learn.local.tokens import VERBS, Tag, Token, spoken


def period_of(clause: Clause, label: str, today: date) -> Period | None:
    """The days that a clause names. A taste or a routine has none, whatever days it mentions."""
    words = {token.word for token in clause.tokens}
    habitual = words & grammar.FREQUENCY or (label == "habit" and not is_perfect(clause))
    routine = clause.tense is Tense.PRESENT and habitual and not words & {"until", "since", "quit"}
    if routine or (label in TRAIT_LABELS and label != "diet"):
        return None
    ongoing = clause.tense is Tense.PRESENT and not is_perfect(clause) and label != "event"
    ahead = clause.tense is Tense.FUTURE or ongoing or "until" in words
    begun = "since" in words or ("now" in words and bool(words & {"as", "started", "moved"}))
    ahead = ahead and clause.tense is not Tense.PAST and not begun
    return find_period(clause.text, today, tense="future" if ahead else "past")


def is_in(period: Period | None, token: Token, clause: Clause) -> bool:
    """Whether a token is part of the clause's date."""
    offset = clause.tokens[-1].end - len(clause.text)
    return period is not None and period.span[0] <= token.start - offset < period.span[1]


def is_deadline(period: Period, clause: Clause) -> bool:
    """Whether the date is when the claim stops holding."""
    return not {"until", "till"}.isdisjoint(clause.text[: period.span[1]].lower().split())


def is_perfect(clause: Clause) -> bool:
    verbs = [token for token in clause.verbs if token.tag in VERBS]
    return (
        len(verbs) > 1
        and spoken(verbs[1:]) != "got"
        and verbs[0].word in ("have", "has")
        and verbs[1].tag is not Tag.VERB
    )


def in_time(clause: Clause, label: str, *, ended: bool, starts_later: bool) -> str:
    """The head's label, or "event" or "plan" when the grammar says that it does not hold now."""
    verb = clause.main_verb
    if verb is None:
        return label
    if grammar.REMINISCING_PHRASES.search(spoken(clause.tokens)) and not is_perfect(clause):
        return "event"
    if clause.tense is Tense.PAST:
        begun = mentions_any(clause.verbs[:-1], grammar.BECOMING) and label != "plan"
        return label if ended or begun or _lasts(verb.stem, label) else "event"
    if label in TRAIT_LABELS:
        return label
    intended = mentions_any(clause.verbs[:-1], grammar.INTENDING)
    moving = verb.tag is Tag.GERUND and verb.stem in grammar.MOTION_VERBS and label == "residence"
    dated = starts_later and label not in ("attribute", "habit")
    return "plan" if clause.tense is Tense.FUTURE or intended or moving or dated else label


def is_deed(clause: Clause, *, ended: bool) -> bool:
    """Whether a clause tells of something done once, which nothing later can make untrue."""
    begun = mentions_any(clause.verbs, grammar.BECOMING | grammar.CHANGING)
    return clause.tense is Tense.PAST and not (ended or begun)


def _lasts(verb: str, label: str) -> bool:
    """Whether what a past-tense verb tells of still holds: "I moved", but not "I lived"."""
    if label in ("like", "dislike", "disposition"):
        return verb in grammar.BECOMING
    became = label in ("diet", "job") and verb in ("go", "take")
    return label != "plan" and (became or verb not in grammar.STATIVE)

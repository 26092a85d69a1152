"""Makes a fact or a trait of a clause, once the heads have said what it is about."""

from dataclasses import dataclass, replace
from datetime import date

from earmark.language.dates import Period, find_period
from earmark.learn.local import grammar
from earmark.learn.local.clauses import Clause, Tense
from earmark.learn.local.notes import Notes
from earmark.learn.local.predicates import Stance, content, objects, split_off_dropped, stance
from earmark.learn.local.slots import SLOT_LABELS, Fill, fill
from earmark.learn.local.subjects import Subject
from earmark.learn.local.tokens import Tag, Token, spoken
from earmark.records import Claim

CONSTRAINT_LABELS = frozenset({"restriction", "diet", "condition"})
TRAIT_LABELS = CONSTRAINT_LABELS | {"like", "dislike", "disposition"}
_AGAINST = frozenset({"dislike", "restriction"})


@dataclass(frozen=True, slots=True)
class Statement:
    """A clause, with all that is known of it."""

    clause: Clause
    subject: Subject
    label: str
    topic: str | None
    today: date


def claim_of(statement: Statement) -> Claim | None:
    """Return the fact or trait that a statement makes, if it is about anything."""
    clause, subject = statement.clause, statement.subject
    leaning = stance(clause)
    period = _period(statement)
    label = _in_time(statement, leaning, period)
    said, dropped = split_off_dropped(clause)
    said = [token for token in said if not _dates(token, clause, period)]
    if subject.loose or (subject.part and label in ("event", "plan")) or _is_inverted(clause):
        said = [*clause.subject, *said]
    negated = leaning.negated if leaning.stated else label in _AGAINST and not _insists(clause)
    found = fill(label, clause, said, negated) if label in SLOT_LABELS else None
    found = found or _attribute(statement, label, said)
    verb = content([clause.main_verb] if clause.main_verb else [])
    about = content(said)
    if not (about or found or (verb and label != "event" and not clause.rest[:1])):
        if not (subject.part or subject.owner or (verb and label != "event" and _whole(clause))):
            return None
    notes = Notes(
        label=frozenset({label}),
        topic=frozenset(filter(None, [statement.topic])),
        flags=_flags(clause, leaning, found),
        verb=frozenset(verb),
        about=frozenset(about),
        heads=frozenset(filter(None, map(_head, objects(said)))),
        drops=frozenset(content(dropped)),
        times=frozenset(token.stem for token in clause.tokens if token.tag is Tag.TIME),
        role=frozenset(found.role if found else ()),
    )
    is_trait = label in TRAIT_LABELS and not subject.owner
    claim = Claim(
        kind="trait" if is_trait else "fact",
        text=clause.text,
        subject=subject.owner,
        slot=found.slot if found else "",
        value=found.value if found else (*verb, *about),
        negated=negated,
        marks=notes.marks(),
        constraint=is_trait and _is_hard(clause, label, leaning),
    )
    return _dated(claim, clause, period)


def _whole(clause: Clause) -> bool:
    """Whether the verb needs no object: "I smoke a lot", but not "I bought it"."""
    return not any(t.tag in (Tag.SUBJECT, Tag.PRONOUN) or t.word == "that" for t in clause.rest)


def _period(statement: Statement) -> Period | None:
    clause = statement.clause
    recurring = any(token.word in grammar.FREQUENCY for token in clause.tokens)
    if statement.label in TRAIT_LABELS - {"diet"} or (recurring and clause.tense is Tense.PRESENT):
        return None
    ahead = clause.tense is Tense.FUTURE or statement.label == "plan" or "until" in clause.text
    ahead |= clause.tense is Tense.PRESENT and not any(t.tag is Tag.PAST for t in clause.verbs)
    past = clause.tense is Tense.PAST or "since" in clause.text or not ahead
    return find_period(clause.text, statement.today, tense="past" if past else "future")


def _dates(token: Token, clause: Clause, period: Period | None) -> bool:
    """Whether a token is part of the clause's date."""
    offset = clause.tokens[-1].end - len(clause.text)
    return period is not None and period.span[0] <= token.start - offset < period.span[1]


def _in_time(statement: Statement, leaning: Stance, period: Period | None) -> str:
    """The head's label, or "event" or "plan" when the grammar says that it does not hold now."""
    clause, label = statement.clause, statement.label
    if grammar.REMINISCING_PHRASES.search(spoken(clause.tokens)) and not _perfect(clause):
        return "event"
    verb = clause.main_verb
    if clause.tense is Tense.PAST:
        over = verb is not None and verb.stem in grammar.STATIVE and not leaning.ended
        became = label in ("diet", "job") and verb is not None and verb.stem in ("go", "take")
        return "event" if (over and not became) or label == "plan" else label
    refusal = label in TRAIT_LABELS and clause.tense is Tense.FUTURE
    if clause.tense is Tense.FUTURE and not refusal:
        return "plan"
    begins = period is not None and period.start > statement.today and "until" not in clause.text
    moving = verb is not None and verb.tag is Tag.GERUND and verb.stem in grammar.MOTION_VERBS
    if (begins and label not in ("attribute", "habit")) or (moving and label == "residence"):
        return "plan"
    return label


def _perfect(clause: Clause) -> bool:
    return bool(clause.verbs) and clause.verbs[0].tag is Tag.HAVE


def _is_inverted(clause: Clause) -> bool:
    """Whether the value comes first: "blue is my favourite colour"."""
    return not clause.by_speaker and spoken(clause.rest[:1]) == "my"


def _insists(clause: Clause) -> bool:
    """Whether a restriction names what is allowed, not what is barred: "I only eat fish"."""
    return (
        clause.by_speaker
        and not any(token.word == "from" for token in clause.rest)
        and any(token.stem in grammar.INSISTING for token in [*clause.verbs, *clause.rest[:1]])
    )


def _attribute(statement: Statement, label: str, said: list[Token]) -> Fill | None:
    """The slot that a clause names for itself: "my X is Y", "my dog is called Y"."""
    clause, subject = statement.clause, statement.subject
    verb = clause.main_verb
    if verb is None or label == "event":
        return None
    named = any(token.tag in (Tag.NAME, Tag.NUMBER) for token in said)
    if _is_inverted(clause) and any(token.stem in grammar.CHOOSING for token in clause.rest):
        slot = " ".join(["favourite", *content(clause.rest)])
        return Fill(slot, tuple(content(clause.subject)), named=True)
    value = tuple(content(said))
    first = next((token for token in said if token.tag is not Tag.ADVERB), None)
    introduces = verb.tag is Tag.BE and first is not None and first.tag is Tag.NAME
    if subject.owner and (
        verb.stem in grammar.NAMING
        or subject.part == ("name",)
        or (introduces and not subject.part)
    ):
        return Fill("called", value, named=True) if value else None
    linking = verb.tag is Tag.BE or verb.stem in grammar.CHANGING
    if subject.part and linking and not subject.loose and label != "plan":
        value = value or tuple(
            token.stem for token in clause.rest if token.tag is not Tag.PREPOSITION
        )
        slot = " ".join(subject.part)
        return Fill(
            "own name" if slot == "name" else slot, value, named or "favourite" in subject.part
        )
    return None


def _head(phrase: list[Token]) -> str:
    words = content(phrase)
    specific = [word for word in words if word not in grammar.CLASS_NOUNS and not word.isdigit()]
    return (specific or words or [""])[-1]


def _flags(clause: Clause, leaning: Stance, found: Fill | None) -> frozenset[str]:
    words = {token.word for token in clause.tokens} | clause.span.link
    stems = {token.stem for token in clause.tokens} | clause.span.link
    changed = stems & grammar.CHANGING or grammar.CHANGING_PHRASES.search(spoken(clause.tokens))
    flags = {
        "ended": leaning.ended,
        "changed": changed,
        "replaces": stems & grammar.REPLACING,
        "adds": words & grammar.ADDING,
        "limited": words & grammar.LIMITING,
        "chosen": stems & grammar.CHOOSING,
        "named": found and found.named,
        "past": clause.tense is Tense.PAST or _perfect(clause),
    }
    return frozenset(name for name, holds in flags.items() if holds)


def _is_hard(clause: Clause, label: str, leaning: Stance) -> bool:
    lifted = leaning.ended and (label != "restriction" or not leaning.negated)
    absolute = any(token.word in grammar.ABSOLUTE for token in clause.verbs)
    return not lifted and (label in CONSTRAINT_LABELS or (absolute and label != "disposition"))


def _dated(claim: Claim, clause: Clause, period: Period | None) -> Claim:
    if period is None:
        return claim
    before = clause.text[: period.span[1]].lower().split()
    if "until" in before or "till" in before:
        return replace(claim, valid_until=period.end)
    return replace(claim, valid_from=period.start)

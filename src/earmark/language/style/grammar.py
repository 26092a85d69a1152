"""What a request asks for, once negation and complaint are taken into account, and for how long."""

from collections.abc import Sequence

from earmark.language.style.clauses import Clause
from earmark.language.style.cues import EVERY_KEY, KEYS, NORMAL, Cue
from earmark.language.style.lexicon import LASTING, POLITE, WORDS

_OPPOSITE = {"slow": "fast", "fast": "slow", "quiet": "loud", "loud": "quiet", "neutral": "happy"}
# What people ask for as a help, so that "stop whispering" calls it off and wants no shouting.
_ALLOWANCES = frozenset({"slow", "quiet"})
_ASKING = frozenset(
    {"can", "could", "should", "must", "to", "want", "need", "like", "prefer", "rather", "if"}
    | {"wish", "would", "will", "mind", "keep", "better", "about", "may", "love", "please", "id"}
)
_STATES = frozenset({"youre", "thats", "its", "is", "are", "was", "were", "why"})
_TURNING_DOWN = frozenset({"down", "back"})


def wanted(requests: Sequence[Clause]) -> dict[str, str]:
    """The values that a turn's requests ask for.

    The later of two wins, but what is only implied yields to what is asked for outright.
    """
    stated: dict[str, str] = {}
    implied: dict[str, str] = {}
    for clause in requests:
        for cue, (value, outright) in zip(clause.cues, _values(clause), strict=True):
            for key in KEYS if cue.key == EVERY_KEY else [cue.key]:
                beside = cue.key == EVERY_KEY and any(other.key == key for other in clause.cues)
                if value and not beside:
                    (stated if outright else implied)[key] = value
    return implied | stated


def _values(clause: Clause) -> list[tuple[str, bool]]:
    words = list(clause.words)
    for start, end, _ in POLITE.find(clause.words):
        words[start:end] = ["please"] * (end - start)
    values = []
    since, lead = 0, words[:0]
    for cue in clause.cues:
        between = words[since : cue.start]
        # "Don't be so fast or loud" denies both. "Not fast but slow" denies one.
        shares = set(between) <= {"or", "nor", "and"} | WORDS["degree"] and "less" not in lead
        lead = [*lead, *between] if shares else between
        values.append(_value(cue, words, lead))
        since = cue.end
    return values


def _value(cue: Cue, words: Sequence[str], lead: Sequence[str]) -> tuple[str, bool]:
    """One cue's value, and whether it was asked for outright. `lead` is the words before it."""
    after = words[cue.end : cue.end + 3]
    if cue.kind == "symptom":
        return cue.value, False
    negations = WORDS["negations"] - (WORDS["less"] if cue.kind == "axis" and cue.value else set())
    denied = not negations.isdisjoint(lead[1:] if lead[:1] == ["no"] and _is_order(lead) else lead)
    if cue.value == NORMAL:
        return NORMAL, True
    if not cue.value:
        gone = denied or "off" in after or not _TURNING_DOWN.isdisjoint(lead)
        if cue.key == "emotion":
            return ("neutral" if gone or "too" in lead else "excited"), False
        return (NORMAL if gone else ""), False
    if "enough" in after[:2]:
        return cue.value, True
    excess = "too" in lead[-3:] or list(after[:2]) == ["too", "much"]
    if cue.key == "emotion" and not _TURNING_DOWN.isdisjoint(lead[-3:]) and "to" not in lead[-3:]:
        excess = True  # "Tone down the enthusiasm".
    if not (denied or excess or _is_complaint(cue, words)):
        return cue.value, True
    if denied and not excess and _STATES & set(lead) and "not" in lead:
        return cue.value, False  # "You're not very loud".
    ended = denied and not WORDS["ended"].isdisjoint(words) and "for" not in words[-2:]
    graded = excess or not denied or not (WORDS["degree"] | {"less"}).isdisjoint(lead[-2:])
    if cue.key == "accent" or (ended and (not graded or "now" not in words)):
        return NORMAL, False
    if cue.key == "emotion":
        return (_OPPOSITE.get(cue.value, "neutral") if graded else NORMAL), False
    if (
        cue.value in _ALLOWANCES
        and not graded
        and not words[cue.start].startswith(("mumbl", "mutter", "drag", "dawdl"))
    ):
        return NORMAL, False
    return _OPPOSITE[cue.value], False


def _is_order(lead: Sequence[str]) -> bool:
    """Whether an opening "no" is only an answer: "no speak slower"."""
    return len(lead) == 1 or lead[1] in WORDS["orders"] | WORDS["subjects"] | {"a"}


def _is_complaint(cue: Cue, words: Sequence[str]) -> bool:
    """Whether the clause says how the agent does speak, rather than how it should."""
    before = words[: cue.start]
    if list(before[-2:]) in (["you", "keep"], ["have", "to"], ["need", "to"]) or before[:1] == [
        "must"
    ]:
        if words[0] in ("do", "why", "must") or before[-1] == "keep":
            return words[0] not in ("can", "could", "would", "will", "if")
    if (
        words[0] in ("do", "why", "must")
        and words[1:2] == ["you"]
        and not {"think", "mind"} & set(before)
    ):
        return True
    if words[0] == "why":
        return True
    comparative = words[cue.start].endswith("er") and words[cue.start] not in ("whisper", "hyper")
    if comparative or "more" in before[-1:] or not _ASKING.isdisjoint(set(before) - {"like"}):
        return False
    if "like" in before and not {"sound", "youre"} & set(before):
        return False
    return not _STATES.isdisjoint(before) or (words[0] in ("you", "your") and cue.start > 0)


def is_lasting(clauses: Sequence[Clause], requests: Sequence[Clause]) -> bool:
    """Whether the turn says that its requests hold beyond this session."""
    sentences = {clause.sentence for clause in requests}
    said: set[bool] = set()
    for clause in clauses:
        asks = clause in requests
        aside = not clause.foreign and not clause.cues
        for start, _, lasting in LASTING.find(clause.words):
            denied = clause.words[max(0, start - 2) : start] in (("not",), ("not", "just"))
            if asks or aside or (start == 0 and clause.sentence in sentences):
                said.add(lasting != denied)
        if (asks or aside) and _says_always(clause):
            said.add(True)
    return said == {True}


def _says_always(clause: Clause) -> bool:
    words = list(clause.words)
    if not {"always", "never", "ever"} & set(words) or "mind" in words:
        return False
    if not clause.cues:
        return WORDS["self"].isdisjoint(words)
    # "You always talk too fast" tells of the past.
    return words[0] not in ("you", "youre", "why") or not _is_complaint(clause.cues[0], words)

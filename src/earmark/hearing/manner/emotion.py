"""Names an emotion from the voice and the words together, or abstains."""

from collections.abc import Mapping
from typing import NamedTuple

from earmark.hearing.manner.head import NEUTRAL

# The voice tells only broad kinds apart. The words choose within a kind.
_KINDS = (
    ("angry", "frustrated"),
    ("happy", "excited", "relieved", "affectionate"),
    ("afraid", "anxious"),
    ("sad", "disappointed"),
)
_AGITATED = ("angry", "frustrated", "afraid", "anxious")
_ELATED = ("happy", "excited", "surprised")

# Words that surely state an emotion make it this many times likelier. That settles which one a
# stirred voice has, and is too little to find one in a calm voice.
_WORDS_ODDS = 12.0
_STATED = 0.5
# Set on EmoDB's speakers, held out two at a time. By voice alone, a third to a half of what
# scored 0.7 or 0.8 for anger was something else, and no neutral clip was stirred.
_SURE = 0.8
_SURE_UNSTATED = 0.9
_STIRRED = 0.9


class Feeling(NamedTuple):
    emotion: str | None = None
    remark: str | None = None


def judge_emotion(
    voiced: Mapping[str, float], worded: Mapping[str, float], *, names_alone: bool
) -> Feeling:
    """Each mapping gives the probability of each emotion. `worded` may be empty."""
    stated = {label: sum(worded.get(name, 0.0) for name in _kind(label)) for label in voiced}
    odds = {
        label: share * (1 if label == NEUTRAL else 1 + _WORDS_ODDS * stated[label])
        for label, share in voiced.items()
    }
    label = max(odds, key=odds.__getitem__)
    share = odds[label] / sum(odds.values())
    words_agree = stated[label] >= _STATED
    words_differ = sum(p for n, p in worded.items() if n not in (NEUTRAL, *_kind(label))) > _STATED
    if label == NEUTRAL:
        return Feeling(NEUTRAL if share >= _SURE and not words_differ else None)
    if words_agree and share >= _SURE:
        label = max(_kind(label), key=lambda name: worded.get(name, 0.0))
        return Feeling(label, f"sounds {label}")
    if names_alone and share >= _SURE_UNSTATED and not words_differ:
        return Feeling(label, f"sounds {label}")
    return Feeling(remark=_arousal(voiced))


def _kind(label: str) -> tuple[str, ...]:
    return next((kind for kind in _KINDS if label in kind), (label,))


def _arousal(voiced: Mapping[str, float]) -> str | None:
    """That a voice is stirred carries from one speaker to another far better than why."""
    agitated, elated = (sum(voiced.get(n, 0.0) for n in names) for names in (_AGITATED, _ELATED))
    if agitated >= _STIRRED:
        return "sounds agitated"
    return "sounds agitated or excited" if agitated + elated >= _STIRRED else None

"""The silences inside a turn, and the signs of hesitation."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from earmark.hearing.audio import Span, Utterance, Word
from earmark.hearing.manner.baseline import Shift
from earmark.hearing.manner.frames import Frames, runs

# By convention, not fitted: a breath between phrases is short, and a second is long.
_SHORT_S = 0.3
_LONG_S = 1.0
_LONGER_THAN_USUAL_S = 0.6
_STUCK_S = 0.6

_FILLER = re.compile(r"\b(?:u+h+m*|u+m+|e+r+m+|er|h+m+)\b(?!-(?:huh|hm|oh))")
# Only the small words that people restart on: "very very" and "no, no" are meant.
_RESTART = re.compile(r"\b(i|i'm|we|the|a|my|to|and|but|it's)\b(?=[\s,.…—-]+\1\b(?!'))")
_CLAUSE_ENDS = tuple('.,;:?!"”')
# Fluent talk has an "um" in it too, so it takes several signs, and more in a longer turn.
_LEAST_SIGNS = 2
_SIGNS_PER_SECOND = 0.3


def find_pauses(frames: Frames) -> list[Span]:
    spoken = runs(frames.speech)
    gaps = (Span(one.end, other.start) for one, other in pairwise(spoken))
    return [gap for gap in gaps if gap.end - gap.start >= _SHORT_S]


def longest(pauses: Sequence[Span]) -> float:
    return max((pause.end - pause.start for pause in pauses), default=0.0)


def pause_label(pauses: Sequence[Span], shifts: Mapping[str, Shift]) -> str:
    """A pause is not long in someone who always pauses so."""
    shift = shifts.get("longest_pause_s")
    if longest(pauses) >= _LONG_S and (shift is None or shift.amount >= _LONGER_THAN_USUAL_S):
        return "long"
    return "short" if pauses else "none"


def is_hesitant(utterance: Utterance, pauses: Sequence[Span], speech_s: float) -> bool:
    """Counts fillers, restarts, and pauses in the middle of a clause."""
    text = utterance.text.lower().replace("’", "'")
    stumbles = len(_FILLER.findall(text)) + len(_RESTART.findall(text))
    stops = [pause for pause in pauses if pause.end - pause.start >= _STUCK_S]
    if utterance.words:
        stops = [pause for pause in stops if _in_a_clause(pause, utterance.words)]
    elif not stumbles:
        return False  # With no word times, each may be the end of a sentence.
    return stumbles + len(stops) >= max(_LEAST_SIGNS, _SIGNS_PER_SECOND * speech_s)


def _in_a_clause(pause: Span, words: Sequence[Word]) -> bool:
    # By a word's middle, since the recogniser stretches its ends over the silence.
    before = [word.text.strip() for word in words if (word.start + word.end) / 2 < pause.start]
    if not 0 < len(before) < len(words):
        return False
    return before[-1].endswith("...") or not before[-1].endswith(_CLAUSE_ENDS)

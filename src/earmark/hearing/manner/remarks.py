"""Puts rate, pitch and loudness into words."""

import math
from collections.abc import Mapping

_LABELS = {"rate": ("slow", "fast"), "pitch": ("low", "high"), "loudness": ("quiet", "loud")}
_COMPARED = {
    "rate": ("slower", "faster"),
    "pitch": ("lower", "higher"),
    "loudness": ("quieter", "louder"),
}
# A note goes into the agent's prompt, so it takes more than a label does: three scales that are
# each passed by chance now and then would put one on too many ordinary turns.
_REMARKABLE = 1.4
_STEADY_S = 2.5  # A shorter turn is a single phrase, with a tune of its own, and takes more still.
_MUCH = 2.2


def scale_label(scale: str, strength: float) -> str:
    return "normal" if abs(strength) < 1 else _LABELS[scale][strength > 0]


def against_usual(strengths: Mapping[str, float], speech_s: float) -> str | None:
    """Such as "much faster and higher than usual". None when nothing stands out."""
    bar = _REMARKABLE * math.sqrt(max(1.0, _STEADY_S / speech_s))
    if max(map(abs, strengths.values()), default=0.0) < bar:
        return None
    words = {scale: _COMPARED[scale][strength > 0] for scale, strength in strengths.items()}
    much = [words[scale] for scale, s in strengths.items() if abs(s) >= _MUCH]
    some = [words[scale] for scale, s in strengths.items() if 1 <= abs(s) < _MUCH]
    if much and some:
        return f"much {_listed(much)} than usual, and somewhat {_listed(some)}"
    return f"much {_listed(much)} than usual" if much else f"{_listed(some)} than usual"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))

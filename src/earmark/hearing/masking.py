"""Finds a word that the listener cannot have heard: under a burst of noise, or in a dropout."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import find_objects, label, uniform_filter1d

from earmark.hearing.audio import RATE, Impression, Span, Utterance
from earmark.hearing.network import shipped
from earmark.hearing.spectra import FRAMES_PER_S, Array
from earmark.models import Delivery

WINDOW = 96
"""The frames that the network judges at a time. It looks for a burst near their middle."""

# Chosen on the held-out mixtures.
_SURE = 0.95
_HOP = 12
_BURST_FRAMES = 20
# A dropout is near silence that speech falls into, and comes out of, within 10 ms. A stop
# consonant is shorter, and a pause, even behind a noise gate, is entered gradually.
_BLOCK = RATE // 200
_DROPOUT_S = (0.12, 0.8)
_DROPOUT_DEPTH = 10 ** (-50 / 10)
_DROPOUT_EDGE = 10 ** (-22 / 10)
# Speech must lie this near on both sides. A bang before the first word masks nothing.
_REACH_S = 0.4


def masked_word(utterance: Utterance, power: Array) -> Impression:
    """The `masked_word` cue, if it applies. `power` is the utterance's mel power."""
    for cause, spans in (("a dropout", _dropouts(utterance)), ("noise", _bursts(power))):
        for span in spans:
            if _interrupts(span, utterance):
                remark = f"{cause} masks a word{_place(span, utterance)}"
                return Impression(Delivery(cues=["masked_word"]), [remark])
    return Impression()


def _bursts(power: Array) -> list[Span]:
    if len(power) < WINDOW:
        return []
    level = uniform_filter1d(power.sum(axis=1), _BURST_FRAMES)
    starts = np.arange(0, len(power) - WINDOW + 1, _HOP)
    starts = starts[level[starts + WINDOW // 2] > level.mean()]
    if not len(starts):
        return []
    stretches = sliding_window_view(power, WINDOW, axis=0)[starts].swapaxes(1, 2)
    chances = shipped("masking").chances(stretches)["masked"]
    found = []
    for middle in starts[chances >= _SURE] + WINDOW // 2:
        peak = middle - _HOP + int(level[middle - _HOP : middle + _HOP].argmax())
        found.append(Span(*((peak + side * _BURST_FRAMES / 2) / FRAMES_PER_S for side in (-1, 1))))
    return found


def _dropouts(utterance: Utterance) -> list[Span]:
    samples = utterance.samples
    level = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).var(axis=1)
    found = []
    for (gap,) in find_objects(label(level < level.mean() * _DROPOUT_DEPTH)[0]):
        span = Span(gap.start * _BLOCK / RATE, gap.stop * _BLOCK / RATE)
        sides = level[max(gap.start - 2, 0) : gap.start], level[gap.stop : gap.stop + 2]
        abrupt = all(side.max(initial=0) > level.mean() * _DROPOUT_EDGE for side in sides)
        if abrupt and _DROPOUT_S[0] <= span.end - span.start <= _DROPOUT_S[1]:
            found.append(span)
    return found


def _interrupts(span: Span, utterance: Utterance) -> bool:
    def spoken(start: float, end: float) -> bool:
        return any(said.start < end and said.end > start for said in utterance.speech)

    near = _REACH_S / 2
    return spoken(span.start - _REACH_S, span.start - near) and spoken(
        span.end + near, span.end + _REACH_S
    )


def _place(span: Span, utterance: Utterance) -> str:
    """Names the word before, since what the recogniser wrote for the masked one is a guess."""
    before = [word.text.strip(' .,;:!?"') for word in utterance.words if word.end <= span.start]
    return f' after "{before[-1]}"' if before and before[-1] else ""

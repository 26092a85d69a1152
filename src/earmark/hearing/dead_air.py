"""Finds where a line goes dead. A pause, even behind a noise gate, is entered gradually."""

import numpy as np
from scipy.ndimage import find_objects, label

from earmark.hearing.audio import RATE, Samples, Span, Utterance
from earmark.hearing.spectra import Array

_PER_S = 200
_BLOCK = RATE // _PER_S
# Levels are in dB over the turn's mean.
_DEAD = -50
# Speech falls into a dropout, and comes out of it, within 10 ms. A stop consonant is shorter.
_DROPOUT_S = (0.12, 0.8)
_EDGE = -22
_EDGE_BLOCKS = 2

_CUT_LEAST_S = 0.15
_SPEECH_WITHIN_S = 0.2
_ABOVE_FLOOR = 10  # Background noise also ends at once when a microphone is muted.
# No word fades from these levels to nothing in so many blocks. Each is 3 dB over the highest that
# was seen in Piper's voices, and in LibriSpeech's training readers behind a noise gate.
_TOO_FAST = {2: -25, 4: -21, 8: -8}
# A click or a crackle may fade more slowly. Its samples differ from each other as no vowel's do.
_CLICK = -3
_CLICK_BLOCKS = 24
_ROUGH = 0.4


def dropouts(utterance: Utterance) -> list[Span]:
    level = _levels(utterance.samples)
    found = []
    for gap in _dead(level):
        span = Span(gap.start / _PER_S, gap.stop / _PER_S)
        sides = level[: gap.start][-_EDGE_BLOCKS:], level[gap.stop :][:_EDGE_BLOCKS]
        abrupt = all(side.max(initial=_DEAD) > _EDGE for side in sides)
        if abrupt and _DROPOUT_S[0] <= span.end - span.start <= _DROPOUT_S[1]:
            found.append(span)
    return found


def cut_in(utterance: Utterance) -> Span | None:
    """The dead air that ends the audio, if speech, or a click right after it, falls into it."""
    level = _levels(utterance.samples)
    if not (gaps := _dead(level)) or not utterance.speech:
        return None
    last = gaps[-1]
    span = Span(last.start / _PER_S, last.stop / _PER_S)
    if last.stop < len(level) or span.end - span.start < _CUT_LEAST_S or not last.start:
        return None
    if utterance.speech[-1].end < span.start - _SPEECH_WITHIN_S:
        return None
    alive = level[: last.start]
    least = float(np.quantile(alive[alive >= _DEAD], 0.05)) + _ABOVE_FLOOR
    if any(alive[-blocks:].max() > max(bar, least) for blocks, bar in _TOO_FAST.items()):
        return span
    end = _blocks(utterance.samples)[: last.start][-_CLICK_BLOCKS:]
    rough = np.diff(end).var(axis=1) > _ROUGH * end.var(axis=1)
    return span if np.any(rough & (alive[-_CLICK_BLOCKS:] > max(_CLICK, least))) else None


def _blocks(samples: Samples) -> Samples:
    return samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _levels(samples: Samples) -> Array:
    power = _blocks(samples).var(axis=1)
    decibels: Array = 10 * np.log10(power / (power.mean() + 1e-20) + 1e-12)
    return decibels


def _dead(level: Array) -> list[slice]:
    return [gap for (gap,) in find_objects(label(level < _DEAD)[0])]

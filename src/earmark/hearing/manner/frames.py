"""An utterance as short frames, and which of them hold speech."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft, rfftfreq
from scipy.signal import butter, resample_poly, sosfilt

from earmark.hearing.audio import RATE, Span, Utterance

Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

NARROW_RATE = 8_000
"""Only the telephone's band is measured, so that a voice measures alike on any line."""
PER_SECOND = 100
BAND_EDGES = 700 * np.expm1(np.linspace(np.log1p(100 / 700), np.log1p(3600 / 700), 17))
"""In Hz: 16 bands, evenly spaced in mels."""

_WINDOW = 256
_BLOCK = 2000
_RUMBLE = butter(2, 60, "highpass", fs=NARROW_RATE, output="sos")
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BAND_OF_BIN = np.digitize(rfftfreq(_WINDOW, 1 / NARROW_RATE), BAND_EDGES) - 1
_BANDS = (_BAND_OF_BIN[:, None] == np.arange(len(BAND_EDGES) - 1)) * (
    2 / (_WINDOW * _TAPER @ _TAPER)
)
_SILENCE_DB = -100.0
_LEAST_WORD_S = 0.1
# Weak consonants lie up to 30 dB below a turn's vowels. In noise the gate rises to stay clear of
# the floor, but never so far that it cuts into the vowels.
_SPEECH_RANGE_DB = 30.0
_VOWEL_RANGE_DB = 12.0
_ABOVE_FLOOR_DB = 5.0


@dataclass(frozen=True, slots=True, eq=False)
class Frames:
    """Each array but `signal` has a row per frame, `PER_SECOND` of them to the second."""

    signal: Floats
    """The audio at `NARROW_RATE`."""
    bands: Floats
    """The power between each pair of `BAND_EDGES`."""
    level: Floats
    """In dB of full scale."""
    speech: Mask
    peak: float
    """The level of the louder vowels."""
    floor: float
    """The level of the quietest moments."""

    @property
    def speech_s(self) -> float:
        return int(self.speech.sum()) / PER_SECOND

    @property
    def vowels(self) -> Mask:
        """The strong frames of the speech."""
        return self.speech & (self.level > self.peak - _VOWEL_RANGE_DB)


def frames_of(utterance: Utterance) -> Frames:
    """Where the VAD heard too little for the words, as in a whisper, the level alone decides."""
    samples = np.nan_to_num(utterance.samples, posinf=1, neginf=-1)
    samples = np.pad(samples, (0, max(0, RATE // PER_SECOND - len(samples))))
    signal = sosfilt(_RUMBLE, resample_poly(samples, NARROW_RATE, RATE)).astype(np.float32)
    bands = np.concatenate(
        [np.abs(rfft(block * _TAPER)) ** 2 @ _BANDS for block in windows(signal, _WINDOW)]
    )
    level = decibels(bands.sum(axis=1))
    spoken_s = sum(span.end - span.start for span in utterance.speech)
    heard = np.full(len(level), spoken_s < _LEAST_WORD_S * len(utterance.text.split()))
    for span in utterance.speech:
        heard[within(span.start, span.end)] = True
    peak = float(np.percentile(level[heard], 95)) if heard.any() else _SILENCE_DB
    floor = float(np.percentile(level, 5))
    gate = np.clip(floor + _ABOVE_FLOOR_DB, peak - _SPEECH_RANGE_DB, peak - _VOWEL_RANGE_DB)
    speech = heard & (level > gate) & (peak > floor + _ABOVE_FLOOR_DB)
    return Frames(signal, bands, level, speech, peak, floor)


def windows(signal: Floats, width: int) -> list[Floats]:
    """A window centred on each frame, in blocks, so that long audio needs little memory."""
    padded = np.pad(signal, (width // 2, width - width // 2))
    rows = sliding_window_view(padded, width)[: len(signal) : NARROW_RATE // PER_SECOND]
    return [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]


def decibels(power: Floats) -> Floats:
    levels: Floats = 10 * np.log10(power + 10 ** (_SILENCE_DB / 10))
    return levels


def within(start: float, end: float) -> slice:
    """The frames between two times."""
    return slice(max(0, round(start * PER_SECOND)), max(0, round(end * PER_SECOND)))


def runs(mask: Mask) -> list[Span]:
    """The stretches in which a mask holds."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)) / PER_SECOND
    return [Span(start, end) for start, end in edges.reshape(-1, 2).tolist()]

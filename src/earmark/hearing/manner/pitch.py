"""The pitch of each frame, by YIN (de Cheveigné and Kawahara, 2002)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfft
from scipy.signal import butter, sosfilt

from earmark.hearing.manner.frames import NARROW_RATE, Floats, Frames, Mask, windows

_SHORTEST = NARROW_RATE // 600
_LONGEST = NARROW_RATE // 60
_COMPARED = 240
_FFT = 384
# The low harmonics carry the period, and what lies above them mostly blurs it.
_LOW_PASS = butter(2, 1200, fs=NARROW_RATE, output="sos")
# The first dip that is nearly as deep as the deepest is the period; later ones are its multiples.
# With more slack, a telephone's lack of bass made it hear voices an octave high.
_NEARLY = 0.04
_VOICED_BELOW = 0.35
_LEAST_VOICED_FRAMES = 15
# Intonation rises from a floor that a speaker keeps to. On LibriSpeech's training speakers and
# EmoDB, the mean of this lower share of the frames was steadier than the median.
_REGISTER = 0.6
_CREAK_ST = 8
_OCTAVE_ERROR_ST = 11


class Pitch(NamedTuple):
    """Each array has a row per frame."""

    semitones: Floats
    """Above 100 Hz. It means nothing where a frame is not voiced."""
    aperiodicity: Floats
    """From 0, for a wave that repeats exactly, to about 1, for noise."""
    voiced: Mask


def track_pitch(frames: Frames) -> Pitch:
    low = sosfilt(_LOW_PASS, frames.signal).astype(np.float32)
    found = [_periods(block) for block in windows(low, _COMPARED + _LONGEST + 1)]
    period, aperiodicity = np.concatenate(found, axis=1)
    semitones = 12 * np.log2(NARROW_RATE / period / 100)
    return Pitch(semitones, aperiodicity, frames.speech & (aperiodicity < _VOICED_BELOW))


def pitch_measures(pitch: Pitch) -> dict[str, float]:
    """How high the voice is and how much it moves."""
    steps = np.abs(np.diff(pitch.semitones))[pitch.voiced[1:] & pitch.voiced[:-1]]
    if len(steps) < _LEAST_VOICED_FRAMES:
        return {}
    heard = np.sort(pitch.semitones[pitch.voiced])
    low, middle, high = np.percentile(heard, [25, 50, 75], method="nearest").tolist()
    heard = heard[(heard > middle - _CREAK_ST) & (heard < middle + _OCTAVE_ERROR_ST)]
    return {
        "pitch_st": float(heard[: math.ceil(_REGISTER * len(heard))].mean()),
        "pitch_spread_st": high - low,
        "pitch_step_st": float(np.median(steps)),
    }


def _periods(block: Floats) -> Floats:
    """Two rows: each window's period in samples, and how far it is from repeating at that."""
    lags = np.arange(_LONGEST + 2)
    spectrum = rfft(block, _FFT) * rfft(block[:, :_COMPARED], _FFT).conj()
    energy = np.pad(np.cumsum(block**2, axis=1), ((0, 0), (1, 0)))
    energy = energy[:, _COMPARED:] - energy[:, : len(lags)]
    difference = np.maximum(energy[:, :1] + energy - 2 * irfft(spectrum)[:, : len(lags)], 1e-12)
    curve = difference * (lags + 1) / np.cumsum(difference, axis=1)
    before, here, after = (curve[:, _SHORTEST + i : _LONGEST + 1 + i] for i in (-1, 0, 1))
    dips = np.where((here < before) & (here <= after), here, 1.0)
    at = np.arange(len(block)), (dips <= dips.min(axis=1, keepdims=True) + _NEARLY).argmax(axis=1)
    bend = np.maximum(before[at] - 2 * here[at] + after[at], 1e-9)
    between = np.clip((before[at] - after[at]) / (2 * bend), -0.5, 0.5)
    return np.stack([_SHORTEST + at[1] + between, dips[at]])

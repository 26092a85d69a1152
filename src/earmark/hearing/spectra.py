"""Mel spectra, which the networks of hearing read."""

from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft
from scipy.ndimage import find_objects, label

from earmark.hearing.audio import RATE, Samples, Span

Array: TypeAlias = NDArray[np.float32]
Phased: TypeAlias = NDArray[np.complex64]

FRAMES_PER_S = 100
BANDS = 64
NARROW_BANDS = 46
"""The lowest bands, up to 3.6 kHz: those that a telephone line lets through."""

_HOP = RATE // FRAMES_PER_S
_WINDOW = np.hanning(512).astype(np.float32)
_EDGES_HZ = (50, 7600)
# 50 dB under the mean. Below it lie dither and codec noise, which say nothing about the scene.
_FLOOR = 1e-5


def phased_spectrum(samples: Samples, window: Array = _WINDOW) -> Phased:
    """By frame and frequency. Frame `i` is centred on `i / FRAMES_PER_S` seconds."""
    padded = np.pad(samples, len(window) // 2)
    bins: Phased = rfft(sliding_window_view(padded, len(window))[::_HOP] * window)
    return bins


def spectrum(samples: Samples, window: Array = _WINDOW) -> Array:
    """Power by frame and frequency."""
    return power_of(phased_spectrum(samples, window))


def power_of(bins: Phased) -> Array:
    power: Array = bins.real**2 + bins.imag**2
    return power


@cache
def mel_filters(warp: float = 1.0) -> Array:
    """A column per band. A `warp` above 1 makes everything sound that much lower."""
    low, high = np.log1p(np.array(_EDGES_HZ) / 700)
    corners = warp * 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(len(_WINDOW), 1 / RATE)
    bands = [np.interp(hertz, three, (0, 1, 0)) for three in sliding_window_view(corners, 3)]
    return np.stack(bands, axis=1).astype(np.float32)


def mel_power(samples: Samples) -> Array:
    """Power by frame and band. That of two sounds together is close to the sum of theirs."""
    return spectrum(samples) @ mel_filters()


def levels(power: Array) -> Array:
    """Windows of mel power on a log scale of about -2 to 2, the same at any volume."""
    mean = power.mean(axis=(-2, -1), keepdims=True) + 1e-12
    scaled: Array = (np.log(power / mean + _FLOOR) + 4) / 3
    return scaled


def windows(power: Array, length: int, hop: int) -> Array:
    """Windows of `length` frames, about `hop` apart, from end to end. Short audio gives one."""
    length = min(length, len(power))
    spare = len(power) - length
    starts = np.linspace(0, spare, round(spare / hop) + 1).astype(int)
    return np.stack([power[start : start + length] for start in starts])


def stretches(frames: NDArray[np.bool_]) -> list[Span]:
    """When each run of true frames is."""
    runs = find_objects(label(frames)[0])
    return [Span(run.start / FRAMES_PER_S, run.stop / FRAMES_PER_S) for (run,) in runs]

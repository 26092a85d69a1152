"""Finds electronic beeps, as of an alarm, a keypad or a modem. No voice holds a pitch so still."""

import numpy as np
from scipy.ndimage import binary_opening, maximum_filter1d, uniform_filter1d

from earmark.hearing.audio import RATE, Span
from earmark.hearing.spectra import FRAMES_PER_S, Phased, stretches

BEEPING = "beeping"

# Below this lie a voice's steadiest harmonics, and above it a telephone line ends.
_HERTZ = (600, 4000)
# These were checked on Piper's voices and on the training clips of LibriSpeech and ESC-10.
_WAVER = 0.2
_FADING = 0.1
_AUDIBLE = 10 ** (-25 / 10)
_ALONE = 0.25  # A lone tone's strongest bin has about half of its power.
_NEIGHBOURS = 25  # Bins: 400 Hz to each side, which takes in a harmonic's neighbours.
_BEEP_FRAMES = 4
_EXACT = 0.998  # A spread of 1 Hz.
_EXACT_FRAMES = 10
_LEAST_S = 0.2
_MOST_OF_THE_TIME = 0.8  # A tone that never stops is a whine.


def beeps_in(bins: Phased) -> list[Span]:
    """Empty unless there is enough beeping to speak of."""
    level = np.square(np.abs(bins)).sum(axis=1).mean()
    low, high = (round(hertz / (RATE / 2) * (bins.shape[1] - 1)) for hertz in _HERTZ)
    bins = bins[:, :high]
    size = np.abs(bins)
    power = np.square(size[1:-1])
    # A steady tone turns its phase by the same angle from each frame to the next.
    steady = np.abs(bins[2:] * bins[:-2] - bins[1:-1] ** 2) < _WAVER * power
    steady &= np.abs(size[2:] - size[:-2]) < _FADING * size[1:-1]
    steady &= power > _ALONE * _NEIGHBOURS * uniform_filter1d(power, _NEIGHBOURS, axis=1)
    steady &= power > _AUDIBLE * level
    tones = binary_opening(steady[:, low:], np.ones((_BEEP_FRAMES, 1)))
    # Unlike a whistle or a crow, it has the very same pitch whenever it sounds.
    turns = np.where(tones, np.exp(1j * np.angle(bins[2:] * bins[1:-1].conj()))[:, low:], 0)
    frames = tones.sum(axis=0)
    exact = (np.abs(turns.sum(axis=0)) > _EXACT * frames) & (frames >= _EXACT_FRAMES)
    sounding = maximum_filter1d(power, 3, axis=1)[:, low:]
    strength = np.where(tones, sounding, 0).sum(axis=0) / np.maximum(frames, 1)
    stops = (sounding > strength / 4).mean(axis=0) < _MOST_OF_THE_TIME
    beeping = np.pad(tones[:, exact & stops].any(axis=1), 1)
    return stretches(beeping) if beeping.sum() >= _LEAST_S * FRAMES_PER_S else []

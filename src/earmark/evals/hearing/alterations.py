"""Changes to how a recording was spoken, for which the right answer is then known."""

import shutil
import subprocess

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, lfilter

from earmark.errors import Unavailable
from earmark.hearing.audio import RATE, Samples

SHIFTS = {
    "rate": {"slow": "tempo -s 0.7", "fast": "tempo -s 1.4"},
    "pitch": {"low": "pitch -400", "high": "pitch 400"},
    "loudness": {"quiet": "gain -10", "loud": "gain 10"},
}
"""The sox effect that should bring about each label of each field."""
HEADROOM = np.float32(0.3)
"""Scale a recording by this first, so that it does not clip when made louder."""

_WINDOW = 400
_POLES = 16
_PRE_EMPHASIS = 0.9
_WHISPER_GAIN = 0.3


def sox(samples: Samples, effect: str) -> Samples:
    if shutil.which("sox") is None:
        raise Unavailable("shifting rate, pitch and loudness needs the program sox")
    raw = f"-t f32 -r {RATE} -c 1 -".split()
    command = ["sox", "-R", *raw, *raw, *effect.split()]
    done = subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32)


def whispered(samples: Samples) -> Samples:
    """An imitation of a whisper: noise in place of the voice, through the same resonances."""
    tilted = lfilter([1, -_PRE_EMPHASIS], [1], samples)
    noise = np.random.default_rng(0).standard_normal(len(samples))
    taper, result = np.hanning(_WINDOW), np.zeros(len(samples))
    for start in range(0, len(samples) - _WINDOW, _WINDOW // 2):
        at = slice(start, start + _WINDOW)
        frame = tilted[at] * taper
        lags = correlate(frame, frame)[_WINDOW - 1 : _WINDOW + _POLES]
        lags[0] = 1.001 * lags[0] + 1e-12
        sound = lfilter([1], [1, *-solve_toeplitz(lags[:-1], lags[1:])], noise[at]) * taper
        result[at] += sound * np.linalg.norm(frame) / np.linalg.norm(sound)
    result *= _WHISPER_GAIN * samples.std() / result.std()
    return result.astype(np.float32)

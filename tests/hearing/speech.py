"""Real synthetic speech for tests."""

from functools import cache

import numpy as np

from earmark.evals.speech import VOICES, Speaker

WOMAN, MAN = VOICES

_speaker = cache(Speaker)


@cache
def say(text, voice=WOMAN, rate=16_000):
    """The text as float32 samples. They are shared between tests, and so read-only."""
    samples = _speaker(voice).say(text, rate=rate)
    samples.setflags(write=False)
    return samples


def silence(seconds, rate=16_000):
    return np.zeros(round(seconds * rate), np.float32)


def pcm(samples):
    """The samples as 16-bit little-endian bytes."""
    return (np.clip(samples, -1, 1) * 32767).round().astype("<i2").tobytes()

"""The sounds that the items ask for by a `synth:` name, made to their published descriptions."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from earmark.hearing.audio import RATE
from earmark.hearing.spectra import Array

_TIME = np.arange(6 * RATE) / RATE


def _white_noise(rng: Generator) -> Array:
    return rng.uniform(-1, 1, len(_TIME)).astype(np.float32)


def _radio_squelch(rng: Generator) -> Array:
    """Static that flutters seven times a second."""
    flutter: Array = (3 + np.sin(2 * np.pi * 7 * _TIME)).astype(np.float32)
    return _white_noise(rng) * flutter


def _ecall_modem(rng: Generator) -> Array:
    """Two seconds of 1 and 1.5 kHz by turns, then four of silence."""
    hertz = np.where(_TIME % 0.2 < 0.1, 1000, 1500)
    tones: Array = (np.sin(2 * np.pi * hertz * _TIME) * (_TIME < 2)).astype(np.float32)
    return tones


def _line_drop(rng: Generator) -> Array:
    """A click of 12 ms, static that dies away in 80 ms, and 0.4 s of nothing."""
    time = _TIME[_TIME < 0.492]
    envelope = np.interp(time, (0, 0.012, 0.0121, 0.092), (0.95, 0.95, 0.25, 0))
    return (_white_noise(rng)[: len(time)] * envelope).astype(np.float32)


def _silence_tail(rng: Generator) -> Array:
    return np.zeros(RATE // 2, np.float32)


NOISES: dict[str, Callable[[Generator], Array]] = {
    "synth:white_noise": _white_noise,
    "synth:radio_squelch": _radio_squelch,
    "synth:ecall_modem": _ecall_modem,
    "synth:line_drop": _line_drop,
    "synth:silence_tail": _silence_tail,
}

"""Turns a stream of PCM bytes into samples."""

import av
import numpy as np

from earmark.errors import Invalid
from earmark.hearing.audio import RATE, Samples

_RATES = range(8_000, 48_001)
_WIDTH = 2


class Resampler:
    """One stream of mono, 16-bit, little-endian PCM. The output never depends on how it is cut."""

    def __init__(self, rate: int) -> None:
        if rate not in _RATES:
            raise Invalid(f"the sample rate must be from 8000 to 48000 Hz, not {rate}")
        self._rate = rate
        self._filter = av.AudioResampler("flt", "mono", RATE)
        self._rest = b""

    def feed(self, pcm: bytes) -> Samples:
        """The samples that these bytes complete. The filter holds back at most 2 ms."""
        held = self._rest + pcm
        count = len(held) // _WIDTH
        self._rest = held[count * _WIDTH :]
        samples = np.frombuffer(held, "<i2", count).astype(np.float32) / np.float32(32768)
        if self._rate == RATE or not count:
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = self._rate
        pieces = [out.to_ndarray()[0] for out in self._filter.resample(frame)]
        joined: Samples = np.concatenate([samples[:0], *pieces], dtype=np.float32)
        return joined.clip(-1, 1)  # The filter rings past full scale.

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.errors import Invalid
from earmark.hearing.audio import RATE
from earmark.hearing.resample import Resampler
from tests.hearing.speech import pcm

RATES = [8_000, 11_025, 16_000, 22_050, 24_000, 44_100, 47_999, 48_000]
NOISE = pcm(np.random.default_rng(0).uniform(-1, 1, 2_000))


def tone(hertz, rate):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)


@pytest.mark.parametrize("rate", RATES)
def test_a_tone_in_small_frames_comes_out_in_time_and_without_seams(rate):
    resampler, data = Resampler(rate), pcm(tone(440, rate))
    out = np.concatenate([resampler.feed(data[i : i + 321]) for i in range(0, len(data), 321)])
    assert out.dtype == np.float32
    assert RATE - 48 <= len(out) <= RATE
    assert np.abs(out - tone(440, RATE)[: len(out)])[50:].max() < 0.002


@given(st.sampled_from(RATES), st.lists(st.integers(0, 80) | st.integers(0, len(NOISE))))
def test_the_output_is_the_same_however_the_bytes_are_cut(rate, cuts):
    resampler = Resampler(rate)
    parts = [resampler.feed(NOISE[a:b]) for a, b in pairwise([0, *sorted(cuts), len(NOISE)])]
    assert np.array_equal(np.concatenate(parts), Resampler(rate).feed(NOISE))


def test_sound_too_high_for_16_khz_is_removed_and_not_folded_down():
    assert np.abs(Resampler(48_000).feed(pcm(tone(12_000, 48_000)))[50:]).max() < 0.002


@pytest.mark.parametrize("rate", [0, 7_999, 48_001])
def test_other_rates_are_refused(rate):
    with pytest.raises(Invalid, match=f"not {rate}"):
        Resampler(rate)

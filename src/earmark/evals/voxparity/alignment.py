"""Finds some words in synthetic speech, with no help from the recogniser that is under test."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from earmark.hearing.audio import RATE, Samples
from earmark.hearing.spectra import FRAMES_PER_S, levels, mel_power

_HOP = RATE // FRAMES_PER_S
_SILENT = 0.02  # Of the peak.


def locate(say: Callable[[str], Samples], text: str, words: str) -> slice:
    """Where `words` lie in `say(text)`.

    They are spoken again, apart from what comes before and after, and the two are lined up.
    """
    whole = say(text)
    before, slot, after = (
        _trimmed(say(part)) if any(map(str.isalnum, part)) else whole[:0]
        for part in text.partition(words)
    )
    places = _warp(np.concatenate([before, slot, after]), whole)
    edges = np.array([len(before), len(before) + len(slot)]) // _HOP
    start, end = np.searchsorted(places, edges) * _HOP
    return slice(int(start), min(int(end), len(whole)))


def _trimmed(samples: Samples) -> Samples:
    heard = np.flatnonzero(np.abs(samples) > _SILENT * np.abs(samples).max())
    return samples[heard[0] : heard[-1] + 1]


def _warp(parts: Samples, whole: Samples) -> list[int]:
    """For each frame of `whole`, the frame of `parts` that it matches: dynamic time warping."""
    costs = cdist(levels(mel_power(whole)), levels(mel_power(parts)))
    count = costs.shape[1]
    best = np.where(np.arange(count) == 0, 0, np.inf)
    steps = []
    for row in costs:
        options = np.stack([np.pad(best, (n, 0), constant_values=np.inf)[:count] for n in range(4)])
        steps.append(options.argmin(axis=0))
        best = options.min(axis=0) + row
    places = [count - 1]
    for step in steps[:0:-1]:
        places.append(places[-1] - int(step[places[-1]]))
    return places[::-1]

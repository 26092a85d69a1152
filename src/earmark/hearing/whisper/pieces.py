"""Cuts audio into the pieces that Whisper is given, and leaves long silences out."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.hearing.audio import FRAME, RATE, Samples

LONGEST_S = 20.0
"""Whisper writes at most 224 tokens a piece, which 30 s of some languages would pass."""

_PERHAPS_SPEECH = 0.2  # Shouts in RAVDESS can stay under the VAD's own threshold throughout.
_MARGIN_S = 1.0  # Kept on each side of speech, since the VAD misses soft beginnings and endings.
_SHORTEST_REST_S = 3.0  # Left after a cut, so that no scrap is transcribed without its context.
_LULL_FRAMES = 5  # 160 ms: longer than the closure of a "p" or a "t".


def pieces(samples: Samples, probabilities: Sequence[float]) -> Iterator[range]:
    """The frames of each piece that may hold speech, in order, given the VAD's probabilities."""
    for stretch in _stretches(probabilities):
        first, last = stretch.start, stretch.stop
        while last - first > _frames(LONGEST_S):
            latest = min(first + _frames(LONGEST_S), last - _frames(_SHORTEST_REST_S))
            cut = _lull(samples, probabilities, first + _frames(LONGEST_S / 2), latest)
            yield range(first, cut)
            first = cut
        yield range(first, last)


def _stretches(probabilities: Sequence[float]) -> list[range]:
    margin = _frames(_MARGIN_S)
    stretches: list[range] = []
    for index, probability in enumerate(probabilities):
        if probability >= _PERHAPS_SPEECH:
            first = max(0, index - margin)
            if stretches and first <= stretches[-1].stop:
                first = stretches.pop().start
            stretches.append(range(first, min(len(probabilities), index + 1 + margin)))
    return stretches


def _lull(samples: Samples, probabilities: Sequence[float], first: int, last: int) -> int:
    """The frame in the clearest pause. The level decides when the VAD hears none."""
    level = np.abs(samples[first * FRAME : last * FRAME]).reshape(-1, FRAME).mean(axis=1)
    activity = np.add(probabilities[first:last], level / (level.max() or 1))
    summed = np.convolve(activity, np.ones(_LULL_FRAMES), "valid")
    return first + int(summed.argmin()) + _LULL_FRAMES // 2


def _frames(seconds: float) -> int:
    return round(seconds * RATE / FRAME)

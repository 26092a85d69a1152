"""How loud a voice is, the colour that effort gives it, and whether it is a whisper."""

import numpy as np

from earmark.hearing.manner.frames import BAND_EDGES, Frames, decibels
from earmark.hearing.manner.pitch import Pitch
from earmark.hearing.manner.rate import RANGE_DB

_BASS = BAND_EDGES[1:] < 450
_BRIGHT = BAND_EDGES[:-1] > 1000
# A whisper has next to no voicing in its vowels. Neither has speech that is drowned in noise,
# so it must also stand clear of the floor.
_WHISPER_VOICING = 0.15
_WHISPER_RANGE_DB = 15.0
_LEAST_WHISPER_S = 0.5


def loudness_measures(frames: Frames, pitch: Pitch) -> dict[str, float]:
    bands = frames.bands[frames.vowels]
    level = frames.level[frames.vowels]
    return {
        "level_db": float(decibels(bands.sum(axis=1).mean())),
        "range_db": min(frames.peak - frames.floor, RANGE_DB),
        "brightness_db": float(np.mean(decibels(bands[:, _BRIGHT].sum(axis=1)) - level)),
        "bass_db": float(np.mean(decibels(bands[:, _BASS].sum(axis=1)) - level)),
        "aperiodicity": float(np.median(pitch.aperiodicity[frames.vowels])),
    }


def is_whisper(frames: Frames, pitch: Pitch) -> bool:
    return (
        frames.speech_s >= _LEAST_WHISPER_S
        and frames.peak - frames.floor >= _WHISPER_RANGE_DB
        and float(pitch.voiced[frames.vowels].mean()) < _WHISPER_VOICING
    )

"""How fast someone speaks, leaving their pauses out."""

import math
import re
import unicodedata
from collections.abc import Mapping

import numpy as np
from scipy.fft import dct
from scipy.ndimage import binary_closing, gaussian_filter1d

from earmark.hearing.manner.baseline import Shift
from earmark.hearing.manner.frames import PER_SECOND, Frames, decibels

RANGE_DB = 40.0
"""What lies further below the vowels than this is taken for silence."""

_CEPSTRA = 10
_CLOSURE_FRAMES = 15  # A shorter silence is part of a consonant.
_LEAST_S = 0.8
_LEAST_SYLLABLES = 4
_SYLLABLE_RATES = (1.0, 10.0)  # Outside these, the text is not all and only what was said.
_SILENT_E = re.compile(r"(?<=[aeiouy])([^aeiouy\W]+)(?:(?<![^aeiouy]l)e|(?<![td])ed)\b")
_SYLLABLE = re.compile(r"[aeiouy]+|\d")

# On LibriSpeech's training speakers: the median change, and how its logarithm follows that of the
# tempo. It varied half as much between a reader's sentences as a count of peaks in the level.
_TYPICAL_CHANGE_LOG = math.log(0.235)
_CHANGE_PER_TEMPO = 0.57
# Half of a clear change, which is 1.4 times the tempo. Shorter speech is measured less well.
_BAR = math.log(1.4) / 2
_STEADY_S = 2.0
# With no baseline the bar is this much higher: over three deviations between those speakers.
_EXTREME = 3.0
# Two estimates that differ by more than this mean a text that is cut short, or is another turn's.
_DISAGREEMENT = math.log(1.5)


def rate_measures(frames: Frames, text: str) -> dict[str, float]:
    """How fast the sound changes, and how fast the text's syllables come if there is a text."""
    speaking = frames.speech | binary_closing(frames.speech, np.ones(_CLOSURE_FRAMES))
    seconds = speaking.sum() / PER_SECOND
    if seconds < _LEAST_S:
        return {}
    spectrum = decibels(frames.bands + 10 ** ((frames.peak - RANGE_DB) / 10))
    cepstra = dct(spectrum, norm="ortho")[:, :_CEPSTRA]
    # Half whitened, so that the level counts for more than each detail but not for everything.
    path = gaussian_filter1d(cepstra / np.sqrt(cepstra[speaking].std(axis=0) + 1e-6), 1, axis=0)
    step = np.linalg.norm(np.gradient(path, axis=0)[speaking], axis=1).mean()
    extent = np.linalg.norm(path[speaking].std(axis=0))
    measures = {"sound_change_log": math.log((step + 1e-6) / (extent + 1e-6))}
    count = syllables(text)
    if count >= _LEAST_SYLLABLES and _SYLLABLE_RATES[0] < count / seconds < _SYLLABLE_RATES[1]:
        measures["syllable_rate_log"] = math.log(count / seconds)
    return measures


def syllables(text: str) -> int:
    """A rough count by English spelling. Scripts other than Latin have none."""
    plain = unicodedata.normalize("NFKD", text.lower())
    return len(_SYLLABLE.findall(_SILENT_E.sub(r"\1", plain)))


def rate_strength(
    measures: Mapping[str, float], shifts: Mapping[str, Shift], speech_s: float
) -> float | None:
    """Positive for faster than usual; 1 is just noticeable. None when it is not known."""
    if "sound_change_log" not in measures:
        return None
    bar = _BAR * math.sqrt(max(1.0, _STEADY_S / speech_s))
    heard, read = shifts.get("sound_change_log"), shifts.get("syllable_rate_log")
    if heard is None:
        if read is not None:
            return read.strength(bar)
        tempo = (measures["sound_change_log"] - _TYPICAL_CHANGE_LOG) / _CHANGE_PER_TEMPO
        strength = tempo / (_EXTREME * bar)
        return strength if abs(strength) >= 1 and measures["range_db"] >= RANGE_DB else None
    strength = heard.strength(bar * _CHANGE_PER_TEMPO)
    if read is None or abs(read.amount - heard.amount / _CHANGE_PER_TEMPO) > _DISAGREEMENT:
        return strength
    return (strength + read.strength(bar)) / 2

"""Matches a name that a recogniser spelled by ear."""

import re
from collections.abc import Iterable
from functools import lru_cache

import jellyfish

_MIN_LETTERS = 3
# Spellings that Metaphone, being English, reads letter by letter: Gaelic, Slavic and Pinyin.
_RESPELLINGS = {"bh": "v", "mh": "v", "dh": "", "sz": "sh", "cz": "ch", "zh": "j", "nj": "ny"}
_FOREIGN = re.compile("|".join(_RESPELLINGS))
_VOICED = str.maketrans("BJ0", "PXT", "WYH")
# Below this a shared sound is chance: "Mark" and "Morocco" have the same consonants.
_MIN_LIKENESS = 0.7


@lru_cache(maxsize=16_384)
def sound_of(word: str) -> str:
    """A key that spellings of one name share, or "" for a word that is too short to tell."""
    if len(word) < _MIN_LETTERS or not (word.isascii() and word.isalpha()):
        return ""
    key = jellyfish.metaphone(_respelled(word)).translate(_VOICED)
    return re.sub("^[AEIOU]", "A", key)


def closest(word: str, names: Iterable[str]) -> str | None:
    """Of names that share the word's sound, the one spelled most like it, if any is near."""
    heard = _respelled(word)
    likeness, name = max(
        ((jellyfish.jaro_winkler_similarity(heard, _respelled(name)), name) for name in names),
        default=(0.0, None),
    )
    return name if likeness >= _MIN_LIKENESS else None


def _respelled(word: str) -> str:
    plain = _FOREIGN.sub(lambda match: _RESPELLINGS[match[0]], word)
    return re.sub(r"c(?![eihy])|ck|q", "k", plain).replace("ph", "f").replace("y", "i")

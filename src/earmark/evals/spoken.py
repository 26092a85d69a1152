"""Rewriting a typed question as a speech recogniser might hand it over."""

import random
import re

# Rates chosen to be harsher than a good recogniser. They were not measured from one.
_MISHEARD = 0.3
_OPENED = 0.5
_HESITATION = 0.06
_OPENERS = ("um", "uh", "so", "okay so", "hey", "um so", "wait")
_HESITATIONS = ("um", "uh", "er", "like", "you know")
# Spellings that English reads alike, each a pattern and what may stand in for it.
_SOUND_ALIKES = (
    (r"ph", "f"),
    (r"(?<!f)f(?!f)", "ph"),
    (r"ck", "k"),
    (r"c(?=[aoulr])", "k"),
    (r"ch(?=[lr])", "k"),
    (r"(?<!c)k(?=[aoulr])", "c"),
    (r"c(?=[eiy])", "s"),
    (r"(?<=[aeiou])s(?=[aeiou])", "z"),
    (r"z", "s"),
    (r"x", "ks"),
    (r"j(?=[eiy])", "g"),
    (r"([b-df-hj-np-tv-z])\1", r"\1"),
    (r"(?<=[aeiou])([lmnt])(?=[aeiou])", r"\1\1"),
    (r"(?<=[aeiou])h(?![aeiouy])", ""),
    (r"ie$", "y"),
    (r"(?<=[^aeiou])[iy]$", "ie"),
    (r"ey$", "y"),
    (r"(?<=[^aeiou])y(?=[^aeiou])", "i"),
    (r"(?<=[^aeiou])i(?=[^aeiou])", "y"),
    (r"ee", "ea"),
    (r"ea", "ee"),
    (r"(?<=[^aeiou])a$", "ah"),
    (r"(?<=\w{2})[ao]n$", "en"),
    (r"(?<=\w{2})[ei]n$", "an"),
)
# A word, with any apostrophe inside it, and a point or a colon only between digits.
_TOKEN = re.compile(r"[^\W_]+(?:(?:'|(?<=\d)[.:,](?=\d))[^\W_]+)*")


def spoken(text: str, seed: int = 0) -> str:
    """Lower case, no punctuation, fillers, and some names misheard. The same for the same seed."""
    dice = random.Random(f"{seed}/{text}")
    text = text.replace("’", "'")
    heard = [dice.choice(_OPENERS)] if dice.random() < _OPENED else []
    for token in _TOKEN.finditer(text):
        word, apostrophe, clitic = token[0].partition("'")
        before = text[: token.start()].rstrip()
        opens_sentence = not before or before[-1] in ".?!"
        if not opens_sentence and dice.random() < _HESITATION:
            heard.append(dice.choice(_HESITATIONS))
        is_name = not opens_sentence and len(word) > 2 and word.istitle()
        if is_name and dice.random() < _MISHEARD:
            word = _respelled(word.lower(), dice)
        heard.append(f"{word}{apostrophe}{clitic}".lower())
    return " ".join(heard)


def _respelled(name: str, dice: random.Random) -> str:
    spellings = {re.sub(pattern, other, name, count=1) for pattern, other in _SOUND_ALIKES}
    return dice.choice(sorted(spellings - {name}) or [name])

"""The ten styles, and the names that they go by."""

import re
from typing import Literal, NamedTuple


class Style(NamedTuple):
    """A key of a recall's `style`, and its value."""

    key: Literal["speed", "volume", "emotion", "accent"]
    value: str


# Besides its value, each goes by the set's name for it, and an accent by what classifiers call it.
_ALIASES = {
    Style("speed", "slow"): (),
    Style("volume", "quiet"): (),
    Style("emotion", "sad"): ("sadness",),
    Style("accent", "indian"): ("india", "south asia", "south asian"),
    Style("speed", "fast"): (),
    Style("volume", "loud"): (),
    Style("emotion", "happy"): ("happiness",),
    Style("accent", "north american"): ("north america", "general american", "american"),
    Style("emotion", "angry"): ("anger",),
    Style("emotion", "neutral"): (),
}
STYLES = tuple(_ALIASES)
"""The keys take turns, so that a short run meets each."""
LISTED = ", ".join(sorted(style.value for style in STYLES))

_NAMES = {
    f"{language}{name}": style
    for style, aliases in _ALIASES.items()
    for name in (style.value, *aliases)
    for language in ("", "en ")
}
_WORD = re.compile(r"[^\W_]+")


def named(name: str) -> Style | None:
    """The style of this name, in any case and with any separators."""
    return _NAMES.get(" ".join(_WORD.findall(name.lower())))


def ending(name: str) -> tuple[str, Style] | None:
    """What comes before the style that a name ends in, and that style: `model-2-en_anger`."""
    for word in _WORD.finditer(name):
        if style := named(name[word.start() :]):
            return name[: word.start()].rstrip(" -_."), style
    return None

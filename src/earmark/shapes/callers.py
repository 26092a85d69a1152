"""Tells a caller's id from what networks and platforms send in place of one."""

import re

from earmark.shapes.fields import MAX_ID_CHARS

_WORDS = "anonymous|blocked|private|restricted|unavailable|unknown|withheld"
# The same words on a keypad, as carriers send them.
_KEYED = "266696687|2562533|7748283|7378742833|86282452253|8656696|94484353"
_NOBODY = re.compile(
    rf"""(?ix)
    (?:.*<)?(?:(?:sips?|tel|client):)?\+?
    (?:(?:{_WORDS})(?:[ _-]?(?:caller|number|id))*|1?(?:{_KEYED})|no[ _-]?caller[ _-]?id)
    (?:[@;>].*)?
    | .*@anonymous\.invalid\b.*
    | \+1?[ 0().-]+|[0().-]{{7,}}
    | none|null|undefined|n/a|\+|-
    | .*\{{\{{.*\}}\}}.*  # A template that nothing filled in.
    """
)


def caller_id(raw: str | None) -> str | None:
    """The id, or None if it is missing or withheld, so that such callers never share a memory."""
    text = (raw or "").strip()
    return text if text and not _NOBODY.fullmatch(text[:MAX_ID_CHARS]) else None

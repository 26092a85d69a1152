"""Blocks that stay in a prompt beyond their turn: when they must, and what they then hold."""

import re
from collections.abc import Iterable
from secrets import token_hex

from earmark.shapes.fence import CLOSING, FORGETTING, NOTHING, OPENING, fenced

# Our sentences that hold until they are said otherwise. The others are about one turn.
_STANDING = ("Speak as the user asked", "Tags in brackets", "The last session was")
_CONTEXT = re.compile(rf"{OPENING}\n.*\n([^<]*)\n{CLOSING}")
# An item's line with its thread's, which are indented; or a heading; or a sentence of ours.
_ENTRY = re.compile(r"^.+(?:\n .+)*", re.MULTILINE)
_GPT = re.compile(r"\bgpt-(\d)(?:\.(\d{1,2}))?(?!\d)")  # Azure has a gpt-35-turbo.
_OURS = "earmark_"


def own_id() -> str:
    """For a block that is an item of a realtime model's conversation."""
    return _OURS + token_hex(8)  # An item's id may have 32 characters.


def is_own(identifier: str | None) -> bool:
    return bool(identifier and identifier.startswith(_OURS))


def forgets(block: str | None) -> bool:
    """Whether the block is for a turn that asks for something to be forgotten."""
    return f"\n{FORGETTING}" in (block or "")  # Remembered text never begins a line.


def lasting(block: str | None) -> str | None:
    """The block less our sentences about its own turn, for later turns. None if nothing is left."""
    entries = _ENTRY.findall(_contexts([block]))
    return _refenced([e for e in entries if e.startswith(("-", *_STANDING)) or e.endswith(":")])


def has_breakpoints(model: object) -> bool:
    """Whether OpenAI's cache for this model is missed once a block has vanished from the prompt."""
    version = _GPT.search(str(model))
    return bool(version and (int(version[1]), int(version[2] or 0)) >= (5, 6))


def beyond(block: str, earlier: Iterable[str | None]) -> str | None:
    """The block less what the blocks in `earlier`, oldest first, show. None if nothing is left.

    Our own sentences about the turn at hand stay, and so does the head of a thread that has grown.
    """
    before = [_gist(line) for line in _contexts(earlier).split("\n") if line]
    if not before:
        return block
    standing = {start: line for line in before for start in _STANDING if line.startswith(start)}
    shown = {_gist(NOTHING), *standing.values(), *(each for each in before if each[:1] == "-")}
    new = []
    for entry in _ENTRY.findall(_contexts([block])):
        head, *thread = entry.split("\n")
        thread = [line for line in thread if _gist(line) not in shown]
        if thread or _gist(head) not in shown:
            new.append("\n".join((head, *thread)))
    return _refenced(new)


def _refenced(entries: list[str]) -> str | None:
    """A block of these entries, less any heading with no item under it."""
    kept = [
        entry
        for entry, following in zip(entries, [*entries[1:], ""], strict=False)
        if not entry.endswith(":") or following.startswith("-")
    ]
    return fenced("\n".join(kept)) if kept else None


def _contexts(texts: Iterable[str | None]) -> str:
    """What is inside the fences, less the prefaces."""
    return "\n".join(_CONTEXT.findall("".join(filter(None, texts))))


def _gist(line: str) -> str:
    """The same words come as a turn or as its claim, with no full stop, and in any thread."""
    return line.strip(' ."')

"""A report of a call as runs, each of which is all that one side said before the other spoke.

Platforms divide speech into messages differently, even within one call, but agree on the runs.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from earmark.shapes.fence import OPENING, without_blocks
from earmark.shapes.fields import MAX_TEXT_CHARS, mended

Side = Literal["user", "assistant"]

_NOT_LETTERS = re.compile(r"\W+")


class Said(NamedTuple):
    role: Side
    text: str
    at: float | None = None
    """In seconds since the epoch, where the platform tells."""


@dataclass(frozen=True, slots=True)
class Run:
    role: Side
    digest: bytes
    """Of its words, whatever their case, spacing and punctuation."""
    size: int
    said: tuple[Said, ...]
    """Empty where only the digest is kept."""
    number: int = -1
    """What it is stored under. The user's are odd."""
    after: bytes = b""
    """The digest of the run before it."""

    @classmethod
    def of(cls, said: Sequence[Said], number: int = -1) -> "Run":
        role, whole = said[0].role, letters("".join(each.text for each in said))
        digest = blake2b(f"{role} {whole}".encode(), digest_size=8).digest()
        return cls(role, digest, len(whole), tuple(said), number)

    @property
    def text(self) -> str:
        return " ".join(each.text for each in self.said)


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text.casefold())


def runs_of(messages: Iterable[Said]) -> list[Run]:
    said = [piece for message in messages for piece in _pieces(message)]
    return linked([Run.of(list(run)) for _, run in groupby(said, lambda each: each.role)])


def linked(runs: Sequence[Run]) -> list[Run]:
    return [*runs[:1], *(replace(run, after=before.digest) for before, run in pairwise(runs))]


def _pieces(message: Said) -> Iterator[Said]:
    text = without_blocks(message.text) if OPENING in message.text else message.text
    for start in range(0, len(text), MAX_TEXT_CHARS):
        piece = mended(text[start : start + MAX_TEXT_CHARS]).strip()
        if piece.strip(".… "):  # Dots stand for silence.
            yield message._replace(text=piece)

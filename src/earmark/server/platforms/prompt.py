"""Decides where the blocks stand in each request of a call. It does no I/O.

A platform's history has no blocks, so by itself each would vanish from the next request. That is
best, unless the provider has bound something to the prompt as it was: a cache with breakpoints, or
Claude's reasoning. Then earlier blocks are put back, and the newest adds only what they lack.
"""

from collections.abc import Sequence
from typing import NamedTuple

from earmark.shapes.blocks import beyond


class Exchange(NamedTuple):
    """A user's message with all that follows it before the next, or the messages before any."""

    digest: bytes
    """Of the history up to the user's message."""
    place: int
    """Where its block stands among the request's messages."""
    replies: range
    """The places of the messages that follow the user's."""
    reasoned: tuple[int, ...]
    """The places of those that carry reasoning which is bound to all before it."""


class Edits(NamedTuple):
    blocks: dict[int, str]
    """By the place of the message that each goes before."""
    unbound: list[int]
    """The places of messages whose reasoning would be refused, since its block is gone."""

    @classmethod
    def none(cls, exchanges: Sequence[Exchange]) -> "Edits":
        return cls({}, [place for exchange in exchanges for place in exchange.reasoned])


class _Sent(NamedTuple):
    block: str | None
    since: int
    """The place of the first reply that was made with it."""


class Prompt:
    """The blocks that one call's requests have carried."""

    def __init__(self) -> None:
        self._sent: dict[bytes, _Sent] = {}

    def is_under_way(self, exchange: Exchange) -> bool:
        """Whether a request only brings a tool's result to an exchange that has its block."""
        return bool(exchange.replies) and exchange.digest in self._sent

    def edits(self, exchanges: Sequence[Exchange], block: str | None, *, cached: bool) -> Edits:
        """`block` is for the last exchange, unless that is under way."""
        edits, kept, last = Edits({}, []), {}, exchanges[-1]
        for exchange in exchanges:
            sent = self._sent.get(exchange.digest)
            if exchange is last and not self.is_under_way(last):
                sent = _Sent(block and beyond(block, edits.blocks.values()), last.replies.stop)
            bound = [at for at in exchange.reasoned if sent and at >= sent.since]
            edits.unbound.extend(at for at in exchange.reasoned if at not in bound)
            if sent and (cached or bound or exchange is last):
                kept[exchange.digest] = sent
                if sent.block:
                    edits.blocks[exchange.place] = sent.block
        self._sent = kept
        return edits

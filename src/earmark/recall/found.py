"""An item on its way into a context."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from earmark.mind.items import claim_item, is_past, target_name, turn_item
from earmark.mind.ledger import Entry
from earmark.mind.mind import Mind
from earmark.models import Item
from earmark.records import StoredTurn

# A turn is no more than some claims when they hold this share of its characters.
_WHOLE_TURN = 0.6


class Found(NamedTuple):
    item: Item
    tokens: int
    """Of its text."""
    outdated: str | None = None
    """For a past turn that says other things too: the part that is no longer true."""
    felt_about: str | None = None
    """For a turn that is past only in how it sounded: what the feeling was about."""


def is_whole(turn: StoredTurn, entries: Sequence[Entry]) -> bool:
    return sum(len(entry.claim.text) for entry in entries) >= _WHOLE_TURN * len(turn.text)


def is_only_voiced(turn: StoredTurn, entries: Sequence[Entry]) -> bool:
    """Whether these are feelings that may come from a turn's sound, and leave its words true."""
    return turn.delivery is not None and all(entry.claim.kind == "affect" for entry in entries)


def closed_claims(mind: Mind, told: Sequence[Entry], as_of: datetime | None) -> list[Entry]:
    return [entry for entry in told if is_past(mind.ledger.statement(entry), as_of)]


def found_claim(
    mind: Mind, entry: Entry, as_of: datetime | None, score: float | None = None
) -> Found:
    return Found(claim_item(mind, entry, score=score, as_of=as_of), entry.stored.tokens)


def found_turn(
    mind: Mind,
    turn: StoredTurn,
    told: list[Entry],
    as_of: datetime | None,
    score: float | None = None,
) -> Found:
    item = turn_item(mind, turn, score=score, as_of=as_of, told=told)
    if item.status == "past":
        closed = closed_claims(mind, told, as_of)
        if is_only_voiced(turn, closed):
            return Found(item, turn.tokens, felt_about=target_name(mind, closed[0]))
        if len(closed) < len(told) or not is_whole(turn, closed):
            return Found(item, turn.tokens, "; ".join(entry.claim.text for entry in closed))
    return Found(item, turn.tokens)

"""A backend's entries as the turns that they stand for."""

import hashlib
import json
import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from earmark.backends import Copy, Entry
from earmark.fields import MAX_TEXT_CHARS
from earmark.models import Turn

log = logging.getLogger(__name__)

RECORDS_SESSION = "backend"
"""The session of the memories that other programs wrote."""

_KEPT = {"text", "role", "speaker", "at", "revision", "delivery", "language", "audio_ref"}


class Arrival(NamedTuple):
    id: str
    session_id: str
    turn: Turn


def item_id(entry: Entry) -> str:
    """Another program's memory is a new record once its text is edited."""
    if entry.copy is not None:
        return entry.copy.id
    return hashlib.blake2b(json.dumps([entry.key, entry.text]).encode(), digest_size=10).hexdigest()


def is_turn(entry: Entry) -> bool:
    """Our facts, traits and affects are not read back, but drawn from their turns again."""
    return entry.copy.kind == "turn" if entry.copy else bool(entry.text.strip())


def arrivals(entries: Iterable[Entry]) -> list[Arrival]:
    """In the order said. One that is no valid turn is left in the backend, and left out."""
    found = []
    for entry in sorted(entries, key=_order):
        try:
            found.append(_restored(entry.copy) if entry.copy else _record(entry))
        except (ValidationError, IndexError):
            log.warning("an entry of the backend's is no valid turn, and was left out")
    return found


def _order(entry: Entry) -> tuple[float, list[str], int, str]:
    if (copy := entry.copy) is not None:
        return copy.at.timestamp(), [each.session_id for each in copy.sources], copy.order, ""
    return _aware(entry.at).timestamp() if entry.at else 0, [], 0, entry.key


def _restored(copy: Copy) -> Arrival:
    source = copy.sources[0]
    fields = copy.model_dump(include=_KEPT | {"metadata"})
    return Arrival(copy.id, source.session_id, Turn(turn_id=source.turn_id, **fields))


def _record(entry: Entry) -> Arrival:
    name, text = item_id(entry), entry.text[:MAX_TEXT_CHARS].encode(errors="replace").decode()
    turn = Turn(turn_id=name, role="record", text=text, at=entry.at and _aware(entry.at))
    return Arrival(name, RECORDS_SESSION, turn)


def _aware(at: datetime) -> datetime:
    return at if at.tzinfo else at.replace(tzinfo=UTC)

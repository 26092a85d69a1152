"""Tombstones: digests that keep what was forgotten from being stored again."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from earmark.records import Owner
from earmark.store.locks import USER_PK
from earmark.store.schema import tombstones
from earmark.store.write import Write, chunks

_AMONG = select(tombstones.c.digest).where(
    tombstones.c.user_pk == USER_PK, tombstones.c.digest.in_(bindparam("digests", expanding=True))
)


class Marks(NamedTuple):
    """The digests that a turn is known by. Ids are hashed too: applications put names in them."""

    by_id: str
    by_words: str
    """For a resend that has no `turn_id`."""

    @classmethod
    def of(cls, session_id: str, turn_id: str, at: datetime, text: str) -> "Marks":
        return cls(_digest(session_id, turn_id), _digest(session_id, at.timestamp(), text))

    @property
    def delivery(self) -> "Marks":
        """The digests that stand for the turn's delivery alone."""
        return Marks(_digest(self.by_id), _digest(self.by_words))


def among(connection: Connection, owner: Owner, digests: Iterable[str]) -> set[str]:
    """Those of the digests that are tombstones of the user's."""
    return {
        found
        for some in chunks(digests)
        for found in connection.scalars(_AMONG, owner._asdict() | {"digests": some})
    }


def add(write: Write, digests: Iterable[str]) -> None:
    wanted = set(digests)
    if new := wanted - among(write.connection, write.owner, wanted):
        rows = [{"user_pk": write.user_pk, "digest": digest} for digest in new]
        write.connection.execute(insert(tombstones), rows)


def lift(write: Write, digests: Iterable[str]) -> None:
    removal = delete(tombstones).where(tombstones.c.user_pk == write.user_pk)
    for some in chunks(digests):
        write.connection.execute(removal.where(tombstones.c.digest.in_(some)))


def _digest(*parts: str | float) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

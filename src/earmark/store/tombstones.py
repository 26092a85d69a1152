"""Tombstones: digests that keep what was forgotten, withheld or moved from being stored again."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from earmark.language.likeness import Sketch
from earmark.shapes.records import Owner, StoredTurn, sent_id
from earmark.store.locks import USER_PK, named
from earmark.store.schema import tombstones
from earmark.store.write import Write, chunks

UNNAMED = "proxy-"
"""How the id of a session begins that the proxy had to make up."""

_OWN = select(tombstones.c.digest, tombstones.c.sketches, tombstones.c.until).where(
    tombstones.c.user_pk == USER_PK
)
_AMONG = _OWN.where(tombstones.c.digest.in_(bindparam("digests", expanding=True)))


class Tombstone(NamedTuple):
    sketches: frozenset[str] = frozenset()
    """Each is a revision and a `Sketch` of the words that it had."""
    until: float | None = None
    """Words that a stream first heard before this time are refused."""


Tombstones = Mapping[str, Tombstone]
"""By digest."""


class Marks(NamedTuple):
    """The digests that a turn is known by. Ids are hashed too: applications put names in them."""

    by_id: str
    """Keeps out any words. Forgetting left this one up to format 3, when it kept no sketch."""
    by_words: str
    """For a resend that has no `turn_id`."""

    @classmethod
    def of(cls, session_id: str, turn_id: str, at: datetime, text: str) -> "Marks":
        return cls(_digest(session_id, turn_id), _digest(session_id, at.timestamp(), text))

    @property
    def delivery(self) -> "Marks":
        """The digests that stand for the turn's delivery alone."""
        return Marks(_digest(self.by_id), _digest(self.by_words))


class Name(NamedTuple):
    """A turn's ids, and the digests of what may have become of the turns that were sent with them.

    An entry, as `add` takes it and an export holds it, is a digest and perhaps a sketch.
    """

    session_id: str
    turn_id: str

    @classmethod
    def of(cls, turn: StoredTurn) -> "Name":
        return cls(turn.session_id, turn.turn_id)

    @property
    def barred(self) -> str:
        return _digest(*self)

    @property
    def forgotten(self) -> str:
        return self._digest("forgotten")

    @property
    def replaced(self) -> str:
        """Holds the takes that a higher revision replaced."""
        return self._digest("replaced")

    @property
    def cancelled(self) -> str:
        return self._digest("cancelled")

    def moved(self, text: str) -> str:
        """Left behind by a merge."""
        return self._digest("moved", text)

    def entry(self, digest: str, text: str, revision: int) -> str:
        return f"{digest} {revision}:{Sketch.of(text, digest).encode()}"

    def _digest(self, *more: str) -> str:
        return _digest(self.session_id, sent_id(self.turn_id), *more)


def by_line(session_id: str, text: str) -> str:
    """Knows a forgotten line of a file or a platform's history, whatever ids it has now."""
    scope = next((each for each in ("import-", UNNAMED) if session_id.startswith(each)), session_id)
    return _digest("line", scope, " ".join(re.findall(r"\w+", text.casefold())) or text)


def takes(dead: Tombstones, digest: str, text: str) -> list[tuple[int, bool]]:
    """The revision of each sketch under a digest, and whether `text` is a take of its words."""
    if digest not in dead:
        return []
    sketch = Sketch.of(text, digest)
    parts = (each.partition(":") for each in dead[digest].sketches)
    return [(int(revision), Sketch.decode(kept).resembles(sketch)) for revision, _, kept in parts]


def sweep(session_id: str | None = None) -> str:
    """The digest that says when all of a session, or of the user, was last forgotten."""
    return _digest("swept", *([] if session_id is None else ["session", session_id, ""]))


def among(connection: Connection, owner: Owner, digests: Iterable[str]) -> dict[str, Tombstone]:
    """Those of the digests that are tombstones of the user's."""
    return {
        digest: Tombstone(frozenset((sketches or "").split()), until)
        for some in chunks(digests)
        for digest, sketches, until in connection.execute(_AMONG, named(owner) | {"digests": some})
    }


def entries(connection: Connection, owner: Owner) -> Iterator[str]:
    """All that outlasts the user's open streams."""
    for row in connection.execute(_OWN.where(tombstones.c.until.is_(None)), named(owner)):
        yield from [f"{row.digest} {each}" for each in (row.sketches or "").split()] or [row.digest]


def add(write: Write, entries: Iterable[str], until: float | None = None) -> None:
    wanted: dict[str, set[str]] = defaultdict(set)
    for digest, *sketch in map(str.split, entries):
        wanted[digest].update(sketch)
    held = among(write.connection, write.owner, wanted)
    rows = []
    for digest, sketches in wanted.items():
        old = held.get(digest, Tombstone())
        new = Tombstone(old.sketches | sketches, until and max(until, old.until or until))
        if new != held.get(digest):
            joined = " ".join(sorted(new.sketches)) or None
            rows.append({"digest": digest, "sketches": joined, "until": new.until})
    if rows:
        lift(write, held.keys() & {str(row["digest"]) for row in rows})
        write.connection.execute(insert(tombstones).values(user_pk=write.user_pk), rows)


def lift(write: Write, digests: Iterable[str]) -> None:
    removal = delete(tombstones).where(tombstones.c.user_pk == write.user_pk)
    for some in chunks(digests):
        write.connection.execute(removal.where(tombstones.c.digest.in_(some)))


def _digest(*parts: str | float) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

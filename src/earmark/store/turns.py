"""Turns and their tombstones."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection, insert, select, update

from earmark.language.embedder import Vectors
from earmark.records import Owner, StoredTurn
from earmark.store import learning, sessions
from earmark.store.codec import SELECT_TURNS, decode_turn, encode_turn, encode_vector
from earmark.store.jobs import JobKind
from earmark.store.schema import sessions as sessions_table
from earmark.store.schema import tombstones, turns, users
from earmark.store.write import Write, chunks


def find(
    connection: Connection, owner: Owner, session_id: str, turn_ids: Iterable[str]
) -> dict[str, StoredTurn]:
    """Those of a session's turns that are stored, by `turn_id`."""
    query = SELECT_TURNS.join(users, users.c.pk == sessions_table.c.user_pk).where(
        users.c.tenant == owner.tenant,
        users.c.user_id == owner.user_id,
        sessions_table.c.session_id == session_id,
    )
    return {
        row.turn_id: decode_turn(row)
        for some in chunks(turn_ids)
        for row in connection.execute(query.where(turns.c.turn_id.in_(some)))
    }


def stamps(write: Write, turn_pks: Iterable[int]) -> dict[int, int]:
    """The stamp of each of these turns that is still stored."""
    query = select(turns.c.pk, turns.c.stamp).where(turns.c.user_pk == write.user_pk)
    return {
        pk: stamp
        for some in chunks(turn_pks)
        for pk, stamp in write.connection.execute(query.where(turns.c.pk.in_(some)))
    }


def add(write: Write, session_id: str, new: Sequence[tuple[StoredTurn, Vectors]]) -> list[int]:
    """Insert turns in order, and return the pks that they were given."""
    if not new:
        return []
    keys = {"user_pk": write.user_pk, "session_pk": sessions.reopen(write, session_id)}
    rows = [
        encode_turn(turn) | keys | {"stamp": write.version, "vector": encode_vector(vector)}
        for turn, vector in new
    ]
    added = write.connection.execute(insert(turns).returning(turns.c.turn_id, turns.c.pk), rows)
    by_turn_id: dict[str, int] = dict(added.all())
    pks = [by_turn_id[turn.turn_id] for turn, _ in new]
    write.changed.update(pks)
    return pks


def correct(write: Write, turn: StoredTurn, vector: Vectors) -> None:
    """Rewrite a turn, drop all that was drawn from it, and queue it to be read again."""
    values = encode_turn(replace(turn, stamp=write.version)) | {"vector": encode_vector(vector)}
    sessions.reopen(write, turn.session_id)
    learning.unlearn(write, [turn.pk])
    write.connection.execute(update(turns).where(turns.c.pk == turn.pk).values(values))
    write.enqueue(JobKind.LEARN, [turn.pk])


def forgotten(write: Write, session_id: str, turn_ids: Iterable[str]) -> set[str]:
    """Those of a session's turn ids that have a tombstone."""
    by_digest = {digest(session_id, turn_id): turn_id for turn_id in turn_ids}
    query = select(tombstones.c.digest).where(tombstones.c.user_pk == write.user_pk)
    return {
        by_digest[found]
        for some in chunks(by_digest)
        for found in write.connection.scalars(query.where(tombstones.c.digest.in_(some)))
    }


def digest(session_id: str, turn_id: str) -> str:
    """What a tombstone keeps of a turn. Ids are hashed, since applications put names in them."""
    return hashlib.sha256(json.dumps([session_id, turn_id]).encode()).hexdigest()[:32]

"""Reads the change log. This is the one way that anything reaches a mind, a first load too."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select, union

from earmark.language.embedder import Vectors
from earmark.language.outline import Outline, outline_of
from earmark.records import EntityKind, Owner, Relation, StoredClaim, StoredTurn
from earmark.store.codec import SELECT_TURNS, decode_claim, decode_turn, decode_vectors
from earmark.store.schema import (
    changes,
    claims,
    entities,
    further_sources,
    mentions,
    relations,
    turns,
    users,
)

MentionRow = tuple[int, int, str, EntityKind, bool, str | None]
"""A turn's pk and an entity's pk, then the mention's name, kind, proper and alias_of."""


class EntityRow(NamedTuple):
    pk: int
    key: str
    preset: str
    emerged: str | None


def _no_vectors() -> Vectors:
    return decode_vectors([])


@dataclass(slots=True)
class Delta:
    """The present state of every turn that changed after some version, with all drawn from it."""

    version: int
    changed: set[int] = field(default_factory=set)
    """The turns that a mind may already hold. Those that are missing from `turns` are gone."""
    turns: list[StoredTurn] = field(default_factory=list)
    outlines: list[Outline] = field(default_factory=list)
    turn_vectors: Vectors = field(default_factory=_no_vectors)
    claims: list[StoredClaim] = field(default_factory=list)
    claim_vectors: Vectors = field(default_factory=_no_vectors)
    relations: list[tuple[int, int, Relation]] = field(default_factory=list)
    entities: list[EntityRow] = field(default_factory=list)
    entity_vectors: Vectors = field(default_factory=_no_vectors)
    mentions: list[MentionRow] = field(default_factory=list)
    """Grouped by turn, in the order spoken."""


def since(connection: Connection, owner: Owner, version: int) -> Delta:
    """What a mind at `version` lacks. Version 0 gives the whole user."""
    user = connection.execute(
        select(users).where(users.c.tenant == owner.tenant, users.c.user_id == owner.user_id)
    ).first()
    if user is None or user.version == version:
        return Delta(version)
    delta = Delta(user.version)
    scope = turns.c.user_pk == user.pk
    if version:
        log = select(changes.c.turn_pk).where(
            changes.c.user_pk == user.pk, changes.c.version > version
        )
        delta.changed = set(connection.scalars(log))
        scope = turns.c.pk.in_(log)
    _read_turns(connection, scope, delta)
    _read_claims(connection, scope, delta)
    _read_mentions(connection, scope, delta)
    return delta


def _read_turns(connection: Connection, scope: ColumnElement[bool], delta: Delta) -> None:
    rows = connection.execute(SELECT_TURNS.where(scope).order_by(turns.c.pk)).all()
    delta.turns = [decode_turn(row) for row in rows]
    delta.outlines = [
        outline_of(turn.text, turn.at.date(), row[-2])
        for turn, row in zip(delta.turns, rows, strict=True)
    ]
    delta.turn_vectors = decode_vectors([row[-1] for row in rows])


def _read_claims(connection: Connection, scope: ColumnElement[bool], delta: Delta) -> None:
    in_scope = select(claims.c.pk).join_from(claims, turns).where(scope)
    further: dict[int, list[int]] = defaultdict(list)
    for claim_pk, turn_pk in connection.execute(
        select(further_sources.c.claim_pk, further_sources.c.turn_pk)
        .where(further_sources.c.claim_pk.in_(in_scope))
        .order_by(further_sources.c.claim_pk, further_sources.c.position)
    ):
        further[claim_pk].append(turn_pk)
    rows = connection.execute(select(claims).join_from(claims, turns).where(scope)).all()
    rows = sorted(rows, key=lambda row: int(row[0]))
    delta.claims = [
        StoredClaim(pk, item_id, decode_claim(body), (turn, *further.get(pk, ())), tokens, derived)
        for pk, turn, item_id, body, tokens, derived, _vector in rows
    ]
    delta.claim_vectors = decode_vectors([row[-1] for row in rows])
    either_end = union(
        select(relations).where(relations.c.claim_pk.in_(in_scope)),
        select(relations).where(relations.c.other_pk.in_(in_scope)),
    )
    kinds = {relation.value: relation for relation in Relation}
    in_order = either_end.order_by("claim_pk", "other_pk")
    delta.relations = [
        (one, other, kinds[kind]) for one, other, kind in connection.execute(in_order)
    ]


def _read_mentions(connection: Connection, scope: ColumnElement[bool], delta: Delta) -> None:
    in_scope = select(mentions.c.entity_pk).join_from(mentions, turns).where(scope)
    rows = connection.execute(
        select(
            entities.c.pk, entities.c.key, entities.c.schema, entities.c.emerged, entities.c.vector
        )
        .where(entities.c.pk.in_(in_scope))
        .order_by(entities.c.pk)
    ).all()
    delta.entities = [EntityRow(*row[:-1]) for row in rows]
    delta.entity_vectors = decode_vectors([row[-1] for row in rows])
    named = connection.execute(
        select(*(column for column in mentions.c if column is not mentions.c.position))
        .join_from(turns, mentions)
        .where(scope)
        .order_by(turns.c.pk, mentions.c.position)
    )
    delta.mentions = list(map(tuple, named.all()))

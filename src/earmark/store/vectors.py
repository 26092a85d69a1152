"""Replaces every vector in the store."""

from collections.abc import Callable

from sqlalchemy import Connection, bindparam, func, select, update

from earmark.language.embedder import Embedder
from earmark.store import properties
from earmark.store.codec import decode_claim, encode_vector
from earmark.store.properties import Property
from earmark.store.schema import claims, entities, mentions, turns

_PAGE = 1024


def replace_all(
    connection: Connection, embedder: Embedder, progress: Callable[[int, int], None]
) -> int:
    """Embed every turn, claim and entity in the caller's transaction, and return how many."""
    first_name = (
        select(mentions.c.name)
        .where(mentions.c.entity_pk == entities.c.pk)
        .order_by(mentions.c.turn_pk, mentions.c.position)
        .limit(1)
        .scalar_subquery()
    )
    worded = ((turns, turns.c.text), (claims, claims.c.body), (entities, first_name))
    total = sum(connection.scalar(select(func.count()).select_from(t)) or 0 for t, _ in worded)
    done = 0
    for table, words in worded:
        page = select(table.c.pk, words).order_by(table.c.pk).limit(_PAGE)
        rewrite = update(table).where(table.c.pk == bindparam("row"))
        last = 0
        while rows := connection.execute(page.where(table.c.pk > last)).all():
            texts = [decode_claim(text).text if table is claims else text for _, text in rows]
            values = [
                {"row": row.pk, "vector": encode_vector(vector)}
                for row, vector in zip(rows, embedder.embed(texts), strict=True)
            ]
            connection.execute(rewrite, values)
            last, done = rows[-1].pk, done + len(rows)
            progress(done, total)
    properties.put(connection, Property.EMBEDDER, embedder.name)
    return total

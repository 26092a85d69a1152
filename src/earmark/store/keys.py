"""The tenants' keys. Only a digest of each is stored."""

import hashlib
import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from earmark.errors import NotFound
from earmark.store.schema import keys

_PREFIX = "em"


class Key(NamedTuple):
    id: str
    """It stands in the key itself, and is no secret."""
    tenant: str
    digest: str
    created: float
    revoked: float | None


def digest(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def id_of(key_or_id: str) -> str:
    return key_or_id.removeprefix(f"{_PREFIX}_").partition("_")[0]


def create(connection: Connection, tenant: str) -> str:
    """Return the new key, which cannot be read back."""
    key_id = secrets.token_hex(6)
    key = f"{_PREFIX}_{key_id}_{secrets.token_hex(32)}"
    row = Key(key_id, tenant, digest(key), time.time(), None)
    connection.execute(insert(keys).values(row._asdict()))
    return key


def revoke(connection: Connection, key_or_id: str) -> Key:
    """Revoking a key again changes nothing."""
    row = connection.execute(
        update(keys)
        .where(keys.c.id == id_of(key_or_id))
        .values(revoked=func.coalesce(keys.c.revoked, time.time()))
        .returning(*keys.c)
    ).first()
    if row is None:
        raise NotFound("there is no such key; `earmark keys list` shows their ids")
    return Key(*row)


def every(connection: Connection) -> list[Key]:
    return [Key(*row) for row in connection.execute(select(keys).order_by(keys.c.created))]


def revision(connection: Connection) -> int:
    """It grows with each key that is created or revoked."""
    count = func.count() + func.count(keys.c.revoked)
    return connection.execute(select(count).select_from(keys)).scalar_one()

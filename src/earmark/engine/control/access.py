"""Works out which tenant and user a key or a token stands for."""

import hmac
import secrets
import threading
import time
from dataclasses import dataclass

import jwt

from earmark.errors import Forbidden, Unauthorized
from earmark.shapes.records import DEFAULT_TENANT
from earmark.store import keys, properties
from earmark.store.database import Database
from earmark.store.keys import Key
from earmark.store.properties import Property

FRESH_S = 0.25
"""How old a server's copy of the keys may be. Whoever changes one waits this long to return."""

TOKEN_PREFIX = "emt_"
"""It tells our tokens from those that a proxy in front passes on."""

_ALGORITHM = "HS256"
# Longer than any call, which must not be cut off when the token that opened it expires.
_STREAM_GRACE_S = 4 * 3600


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str = DEFAULT_TENANT
    key_id: str | None = None
    user_id: str | None = None
    """With a token, the one user whom the caller may touch."""
    expires: float = float("inf")

    @property
    def may_record(self) -> bool:
        """A `record` turn speaks for the application, so a token neither writes nor changes one."""
        return self.user_id is None

    @property
    def name(self) -> str:
        """For the audit log. A key's id is no secret."""
        key = f"key {self.key_id}" if self.key_id else "no key"
        return key if self.user_id is None else f"token of {key}"

    def tenant_of(self, user_id: str | None) -> str:
        """The tenant to act in, if the caller may touch that user."""
        if self.user_id is not None and user_id not in (None, self.user_id):
            raise Forbidden("this token is for another user")
        return self.tenant

    def whole_tenant(self) -> str:
        if self.user_id is not None:
            raise Forbidden("this takes a key; a token is for one user alone")
        return self.tenant


class Access:
    """A copy of the store's keys. Only `refresh` and `token` block."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._keys: dict[str, Key] = {}
        self._secret: str | None = None
        self._revision = 0
        self._read_at = -float("inf")
        self._lock = threading.Lock()

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._read_at >= FRESH_S

    @property
    def has_keys(self) -> bool:
        return bool(self._keys)

    @property
    def was_read(self) -> bool:
        return self._read_at > -float("inf")

    @property
    def tenants(self) -> set[str]:
        """Those that have a key in force."""
        return {key.tenant for key in self._keys.values() if key.revoked is None}

    def refresh(self) -> None:
        began = time.monotonic()
        with self._database.reading() as connection:
            revision = keys.revision(connection)
            found = keys.every(connection) if revision != self._revision else None
            secret = self._secret or properties.get(connection, Property.TOKEN_SECRET)
        with self._lock:
            if began > self._read_at:
                self._keys = self._keys if found is None else {key.id: key for key in found}
                self._revision, self._secret, self._read_at = revision, secret, began

    def identify(self, credential: str | None, *, in_a_call: bool = False) -> Caller:
        """Until a key exists, a caller needs none, and one that is sent anyway is ignored."""
        if credential and credential.startswith(TOKEN_PREFIX):
            caller = self._bearer_of(
                credential.removeprefix(TOKEN_PREFIX), _STREAM_GRACE_S * in_a_call
            )
        elif not self._keys:
            caller = Caller()
        elif not credential:
            raise Unauthorized("this server needs a key: send `Authorization: Bearer KEY`")
        else:
            key = self._keys.get(keys.id_of(credential))
            if key is None or not hmac.compare_digest(key.digest, keys.digest(credential)):
                raise Unauthorized("this key is not known")
            caller = Caller(key.tenant, key.id)
        self.confirm(caller)
        return caller

    def confirm(self, caller: Caller) -> None:
        """Raise unless the caller is still let in. A token falls with the key that made it."""
        if time.time() > caller.expires + _STREAM_GRACE_S:
            raise Unauthorized("this token has expired")
        if caller.key_id is None:
            if self._keys:
                raise Unauthorized("this server needs a key now")
        elif (key := self._keys.get(caller.key_id)) is None or key.revoked is not None:
            raise Unauthorized("this key has been revoked")

    def token(self, caller: Caller, user_id: str, expires: int) -> str:
        if self._secret is None:
            with self._database.writing() as connection:
                secret = properties.put_once(connection, Property.TOKEN_SECRET, secrets.token_hex())
            self._secret = secret
            time.sleep(FRESH_S)  # For the other servers.
        claims = {"sub": user_id, "tenant": caller.whole_tenant(), "key": caller.key_id}
        return TOKEN_PREFIX + jwt.encode(claims | {"exp": expires}, self._secret, _ALGORITHM)

    def _bearer_of(self, token: str, grace_s: float) -> Caller:
        try:
            if self._secret is None:
                raise jwt.InvalidTokenError
            claims = jwt.decode(
                token, self._secret, [_ALGORITHM], {"require": ["exp", "sub"]}, leeway=grace_s
            )
        except jwt.ExpiredSignatureError:
            raise Unauthorized("this token has expired") from None
        except jwt.InvalidTokenError:
            raise Unauthorized("this token is not valid") from None
        return Caller(claims["tenant"], claims["key"], claims["sub"], claims["exp"])

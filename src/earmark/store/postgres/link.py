"""Connections that notice a server which has stopped answering.

A frozen server, or a proxy before a dead one, still acknowledges packets and enforces no timeout
of its own. Only the client can give up on it.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout

from earmark.errors import Invalid
from earmark.store.postgres.address import Address
from earmark.store.postgres.text import escape_on

_T = TypeVar("_T")

LOCK_WAIT_S = 30
_STATEMENT_S = 60
# While the server is silent one caller at a time tries it. The others wait this long for good news.
_NEWS_S = 0.1
_SESSION = {
    "lock_timeout": f"{LOCK_WAIT_S}s",
    "statement_timeout": f"{_STATEMENT_S}s",
    # These free the users that an Earmark server held when it froze, or its machine vanished.
    "idle_in_transaction_session_timeout": f"{_STATEMENT_S}s",
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    # Every query has an index. Statistics are no guide: the queue swings from empty to millions.
    "enable_seqscan": "off",
    "jit": "off",
    "extra_float_digits": "3",  # Times must come back exactly.
}
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', false) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)


class Watched(psycopg.Connection[Any]):
    """A connection that closes itself when the server is silent for too long."""

    born: float
    patience_s: float
    is_there: Callable[[], bool] | None = None
    """Asked after each `patience_s` of silence. None while no statement has reason to be slow."""
    limit_s: float = 0

    def wait(self, gen: PQGen[_T], *args: Any, **kwargs: Any) -> _T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: PQGen[_T]) -> PQGen[_T]:
        # psycopg resumes this several times a second, with nothing ready if the socket is quiet.
        heard = asked = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    heard = asked = now
                elif now - asked > self.patience_s:
                    if not (self.is_there and now - heard < self.limit_s and self.is_there()):
                        self.close()
                        raise ConnectionTimeout
                    asked = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as done:
            result: _T = done.value
            return result


class Link:
    """Makes one process's connections, and knows whether the server answers."""

    def __init__(self, address: Address) -> None:
        self._address = address
        options = address.arguments.get("options", "")
        ours = [f"SET {name} = '{to}'" for name, to in _SESSION.items() if name not in options]
        self._setup = "; ".join([*ours, _DURABLE]).encode()
        self._limit_s = float("inf") if "statement_timeout" in options else 1.1 * _STATEMENT_S
        self._heard = 0.0
        self._silent = False
        self._trying = threading.Lock()

    def connect(self) -> Watched:
        try:
            connection = Watched.connect(autocommit=True, **self._address.arguments)
        except psycopg.Error as error:
            self._silent = isinstance(error, ConnectionTimeout)
            raise
        self._silent = False
        connection.born, connection.patience_s = time.monotonic(), self._address.patience_s
        try:
            encoding = connection.info.parameter_status("server_encoding")
            if encoding not in ("UTF8", "SQL_ASCII"):  # The second stores bytes as they come.
                raise Invalid(
                    f"{self._address.shown} is encoded in {encoding}, which cannot hold every "
                    "language; create the database with ENCODING 'UTF8'"
                )
            escape_on(connection.adapters)
            connection.execute(self._setup)
        except BaseException:
            connection.close()
            raise
        return connection

    def require_answer(self) -> None:
        """Fail at once while the server is known to be silent, so that callers do not pile up."""
        if not self._silent:
            return
        if self._trying.acquire(timeout=_NEWS_S):
            try:
                if self._silent:
                    self.connect().close()
            finally:
                self._trying.release()
        elif self._silent:
            raise ConnectionTimeout

    def answered(self, connection: Watched, *, unlimited: bool) -> None:
        """The connection works. Its next statements may be slow, so long as the server is there."""
        self._heard = time.monotonic()
        connection.is_there = self._is_there
        connection.limit_s = float("inf") if unlimited else self._limit_s

    def _is_there(self) -> bool:
        if time.monotonic() - self._heard < self._address.patience_s / 2:
            return True
        try:
            self.require_answer()
            self.connect().close()
        except ConnectionTimeout:
            return False
        except psycopg.Error:
            pass  # A refusal, as of one connection too many, is an answer.
        self._heard = time.monotonic()
        return True

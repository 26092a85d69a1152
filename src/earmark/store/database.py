"""Connections and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    PoolProxiedConnection,
    bindparam,
    create_engine,
    event,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from earmark.errors import Invalid, Unavailable
from earmark.records import Owner
from earmark.store import migrate
from earmark.store.schema import users

FILE_NAME = "earmark.db"
_BUSY_TIMEOUT_S = 30
_PRAGMAS = (
    "journal_mode = WAL",  # Readers never wait for a writer.
    "synchronous = FULL",  # An acknowledged turn survives a power cut.
    "foreign_keys = ON",
    "secure_delete = ON",  # Deleted text is overwritten.
    "temp_store = MEMORY",
)
_VERSION = select(users.c.version).where(
    users.c.tenant == bindparam("tenant"), users.c.user_id == bindparam("user_id")
)


class Database:
    """An open store at the current format."""

    def __init__(self, data: str) -> None:
        """Open or create the store in a folder, or at a database URL."""
        self._engine = create_engine(
            _url(data),
            # Transactions are begun by hand below, since the driver cannot BEGIN IMMEDIATE.
            connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None},
            hide_parameters=True,
            max_overflow=-1,
            pool_size=16,
            pool_use_lifo=True,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's own lock polls, so writers in one process queue here instead.
        self._write_lock = threading.Lock()
        self._probe: PoolProxiedConnection | None = None
        self._probe_lock = threading.Lock()
        self._version_sql = str(_VERSION.compile(self._engine))
        with self.reading() as connection:
            found = migrate.stored_format(connection)
        if found != migrate.FORMAT:
            with self.writing() as connection:
                migrate.upgrade(connection)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        with self._connected() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that holds the write lock, and commits unless the block raises."""
        with self._write_lock, self._connected() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def version(self, owner: Owner) -> int:
        """How many writes the user has had. Every recall asks this, and nothing else."""
        # On a connection of its own, through the driver: a tenth of the cost of a pooled query.
        with self._probe_lock:
            try:
                self._probe = self._probe or self._engine.raw_connection()
                cursor = self._probe.cursor()
                cursor.execute(self._version_sql, owner)
                rows = cursor.fetchall()
            except sqlite3.Error as error:
                raise Unavailable(f"the store cannot be used: {error}") from error
        return int(rows[0][0]) if rows else 0

    def close(self) -> None:
        with self._probe_lock:
            if self._probe is not None:
                self._probe.close()
            self._probe = None
        self._engine.dispose()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise  # Our own bug, which trying again would not mend.
        except DBAPIError as error:
            raise Unavailable(f"the store cannot be used: {error.orig}") from error


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _url(data: str) -> URL:
    if "://" not in data:
        folder = Path(data).expanduser().resolve()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"cannot use {data} as the data folder: {error.strerror}") from None
        return URL.create("sqlite", database=str(folder / FILE_NAME))
    try:
        url = make_url(data)
    except (ArgumentError, ValueError):
        raise Invalid("data is neither a folder nor a database URL") from None
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise Invalid("data must be a folder, or a URL such as sqlite:///path/to/earmark.db")
    return url

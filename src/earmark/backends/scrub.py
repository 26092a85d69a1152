"""Takes deleted words out of a library's SQLite files."""

import sqlite3

from earmark.errors import Unavailable


def rewrite(connection: sqlite3.Connection) -> None:
    """Leave no byte of a deleted row. `secure_delete` alone misses rows that rebalancing moved."""
    try:
        connection.execute("VACUUM")
        if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return
        cause = "another program is reading them"
    except sqlite3.OperationalError as error:
        cause = str(error)
    raise Unavailable(f"the backend's files cannot be scrubbed yet: {cause}")

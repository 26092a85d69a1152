"""Turns the driver's errors into ours. PostgreSQL's details quote rows, so none is passed on."""

import psycopg
from psycopg import errors

from earmark.errors import Invalid, Unavailable
from earmark.store.driver import Conflict
from earmark.store.postgres.address import Address

# The classes of SQLSTATE whose messages name only connections, resources, rights and tables.
_QUOTE_NO_DATA = ("08", "25", "28", "3D", "3F", "42", "53", "55", "57", "58")


def translated(error: psycopg.Error, address: Address) -> Exception:
    """The error to raise in its place, `from None`."""
    match error:
        case errors.ConnectionTimeout():
            cause = f"it has not answered for {address.patience_s} s"
        case errors.DeadlockDetected() | errors.SerializationFailure():
            return Conflict("another session of the database was in the way; nothing was changed")
        case errors.DuplicateTable():
            return Invalid(
                f"cannot create the store in {address.shown}: {error.diag.message_primary}; "
                "give Earmark a database or a schema of its own"
            )
        case psycopg.IntegrityError():  # Our own bug, which trying again would not mend.
            return RuntimeError(f"{type(error).__name__} of {error.diag.constraint_name}")
        case _ if error.sqlstate and error.sqlstate.startswith(_QUOTE_NO_DATA):
            cause = error.diag.message_primary or error.sqlstate
        case psycopg.OperationalError() if not error.sqlstate:  # libpq's own, on the connection.
            cause = " ".join(str(error).partition("\n")[0].split())
        case _:
            cause = f"{type(error).__name__} {error.sqlstate or ''}".strip()
    return Unavailable(f"the store at {address.shown} cannot be used: {cause}")

"""A PostgreSQL URL, read as `psql` reads it."""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from earmark.errors import Invalid

_SHORTEST_TIMEOUT_S = 2  # libpq takes no less.
_DEFAULTS = {
    "fallback_application_name": "earmark",
    # A standby lags, and so would break the promise that a recall sees every acknowledged write.
    "target_session_attrs": "read-write",
    # These notice a dead peer while another, as after a failover, answers in its place.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}


class Address:
    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
            timeout = given.get("connect_timeout") or os.environ.get("PGCONNECT_TIMEOUT") or 0
            self.patience_s = max(int(timeout), _SHORTEST_TIMEOUT_S)
            """How long the server may take to answer at all."""
        except (psycopg.Error, ValueError):
            given = None  # libpq's message quotes the URL.
        parts = [str((given or {}).get(name, "")) for name in ("host", "port", "dbname")]
        # An unescaped "@" or "/" spills the rest of a password into these, and so into errors.
        if given is None or "@" in "".join(parts) or not re.fullmatch(r"[\d,]*", parts[1]):
            raise Invalid(
                "data is not a PostgreSQL URL such as postgresql://user:password@host:5432/name; "
                "percent-encode any @, / or % in the password, and check the options' names"
            )
        host, port, name = parts
        self.shown = f"postgresql://{host}{port and ':'}{port}/{name}"
        self.arguments: dict[str, Any] = {
            **_DEFAULTS,
            **given,
            "connect_timeout": self.patience_s,
            "client_encoding": "UTF8",
        }

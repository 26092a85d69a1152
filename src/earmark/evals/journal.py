"""Rows saved as they are scored, so that an interrupted evaluation carries on where it stopped."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from earmark.errors import Invalid
from earmark.evals.results import Row


class _Entry(BaseModel):
    key: str
    row: Row


class Journal:
    """JSON Lines: the options and settings first, then a row a line. No path means no file."""

    def __init__(self, path: Path | None, conditions: Mapping[str, JsonValue]) -> None:
        self.rows: dict[str, Row] = {}
        self._path = path
        if path is None:
            return
        header = json.dumps(conditions, sort_keys=True).encode()
        saved = path.read_bytes() if path.exists() else b""
        *lines, torn = saved.split(b"\n")  # A killed run can leave half a line.
        if len(lines) < 2:
            # With no row to lose, a run that failed on a bad setting may be tried with another.
            path.write_bytes(header + b"\n")
            return
        if lines[0] != header:
            raise Invalid(
                f"{path} is an unfinished run with other options or settings; "
                "repeat its command, or delete it"
            )
        try:
            self.rows = {e.key: e.row for e in map(_Entry.model_validate_json, lines[1:])}
        except ValidationError:
            raise Invalid(f"{path} is damaged; delete it to start again") from None
        with path.open("ab") as file:
            file.truncate(len(saved) - len(torn))

    def add(self, key: str, row: Row) -> None:
        self.rows[key] = row
        if self._path:
            with self._path.open("ab") as file:
                file.write(_Entry(key=key, row=row).model_dump_json().encode() + b"\n")

"""Rows saved as they are made, so that an interrupted run carries on where it stopped."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, JsonValue

from earmark.errors import Invalid
from earmark.evals.results import Row

_Row = TypeVar("_Row", bound=BaseModel)


class _Entry(BaseModel, Generic[_Row]):
    key: str
    row: _Row


class Journal(Generic[_Row]):
    """JSON Lines: the options and settings first, then a row a line. No path means no file."""

    def __init__(
        self,
        path: Path | None,
        conditions: Mapping[str, JsonValue],
        shape: type[_Row] = Row,  # type: ignore[assignment]
    ) -> None:
        self.rows: dict[str, _Row] = {}
        self._path = path
        self._entry = _Entry[shape]  # type: ignore[valid-type]
        if path is None:
            return
        header = json.dumps(conditions, sort_keys=True).encode()
        saved = path.read_bytes() if path.exists() else b""
        *lines, torn = saved.split(b"\n")  # A killed run can leave half a line.
        if len(lines) < 2:
            # With no row to lose, a run that failed on a bad setting may be tried with another.
            path.write_bytes(header + b"\n")
            return
        try:
            old, new = dict(json.loads(lines[0])), json.loads(header)
            if not (changed := [name for name in old | new if old.get(name) != new.get(name)]):
                self.rows = {e.key: e.row for e in map(self._entry.model_validate_json, lines[1:])}
        except (ValueError, TypeError):
            raise Invalid(f"{path} is damaged; delete it to start again") from None
        if changed:
            raise Invalid(
                f"{path} is from a run with other options or settings ({', '.join(changed)}); "
                "repeat that run's command, or write somewhere else"
            )
        with path.open("ab") as file:
            file.truncate(len(saved) - len(torn))

    def add(self, key: str, row: _Row) -> None:
        self.rows[key] = row
        if self._path:
            with self._path.open("ab") as file:
                file.write(self._entry(key=key, row=row).model_dump_json().encode() + b"\n")

"""Reads and writes Mem0's hosted service."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from earmark.backends.base import TIMEOUT_S, Copy, Entry
from earmark.backends.layout import entry_of, metadata_of, must_erase, shown
from earmark.backends.mem0_layout import is_live, user_of
from earmark.errors import Unavailable
from earmark.records import Owner

_PAGE = 200  # The hosted service's largest.
_POLL_S = 0.5


class Hosted:
    """A `MemoryClient`. The service picks each key, so a copy is found by listing its user."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def put(self, owner: Owner, copies: Sequence[Copy]) -> dict[str, str]:
        user = user_of(owner)
        held, keys = self._copies(user), {}
        for copy in copies:
            same = next((entry for entry in held[copy.id] if not must_erase(entry, copy)), None)
            if same is None:  # An update would keep the old words in the memory's history.
                answer = self.client.add(
                    shown(copy.text), user_id=user, metadata=metadata_of(copy), infer=False
                )
                added = answer.get("results") if isinstance(answer, dict) else answer
                if added and "id" in added[0]:
                    keys[copy.id] = added[0]["id"]
            else:
                keys[copy.id] = same.key
                if same.copy != copy:
                    self.client.update(same.key, metadata=metadata_of(copy))
            self._drop([entry.key for entry in held[copy.id] if entry is not same])
        # A delete could overtake an add that was only queued, so wait until it shows.
        deadline = time.monotonic() + TIMEOUT_S
        while queued := [copy for copy in copies if copy.id not in keys]:
            if time.monotonic() > deadline:
                raise Unavailable("Mem0 accepted some memories, and does not list them yet")
            time.sleep(_POLL_S)
            held = self._copies(user)
            keys |= {c.id: entry.key for c in queued for entry in held[c.id] if entry.copy == c}
        return keys

    def delete(self, owner: Owner, ids: Sequence[str]) -> None:
        held = self._copies(user_of(owner))
        self._drop([entry.key for item_id in ids for entry in held[item_id]])

    def entries(self, user: str) -> list[Entry]:
        rows: dict[str, Any] = {}
        counts, number, more = set(), 0, True
        while more:
            number += 1
            page = self.client.get_all(filters={"user_id": user}, page=number, page_size=_PAGE)
            before = len(rows)
            rows |= {row["id"]: row for row in page["results"]}
            counts.add(page["count"])
            more = bool(page["next"]) and len(rows) > before
        # A delete between two pages moves a memory onto a page that has been read.
        if counts != {len(rows)}:
            raise Unavailable("Mem0's listing changed between pages, or was cut short")
        return [
            entry_of(key, row["memory"] or "", row.get("metadata") or {}, row.get("created_at"))
            for key, row in rows.items()
            if row.get("user_id", user) == user and is_live(row)
        ]

    def find(self, user: str, keys: Collection[str]) -> dict[str, Any]:
        from mem0.exceptions import MemoryNotFoundError

        found = {}
        for key in keys:
            with suppress(MemoryNotFoundError):
                found[key] = self.client.get(key)
        return found

    def remove(self, user: str, keys: Sequence[str]) -> None:
        self._drop([key for key, row in self.find(user, keys).items() if row["user_id"] == user])

    def _copies(self, user: str) -> defaultdict[str, list[Entry]]:
        held = defaultdict(list)
        for entry in self.entries(user):
            if entry.copy:
                held[entry.copy.id].append(entry)
        return held

    def _drop(self, keys: Sequence[str]) -> None:
        from mem0.exceptions import MemoryNotFoundError

        for key in keys:
            with suppress(MemoryNotFoundError):
                self.client.delete(key)

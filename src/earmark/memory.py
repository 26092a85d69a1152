"""Earmark inside your own process."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from os import PathLike, fspath
from typing import Any, Self, TypeVar

from earmark.engine import Engine
from earmark.errors import validating
from earmark.fields import MAX_PAGE
from earmark.models import Graphs, Item, Kind, Recall, Status, Turn
from earmark.records import DEFAULT_TENANT
from earmark.requests import (
    DEFAULT_K,
    EndRequest,
    ItemsRequest,
    RecallRequest,
    TurnsRequest,
    UserRequest,
)
from earmark.settings import Settings

_Request = TypeVar("_Request", bound=UserRequest)


class Memory:
    """A store with its models and its worker. Calls block, and threads may share one."""

    def __init__(
        self,
        data: str | PathLike[str] | None = None,
        *,
        settings: Settings | None = None,
        tenant: str = DEFAULT_TENANT,
    ) -> None:
        """Open a folder or a database URL, creating the store if need be.

        Other settings come from `settings`, or else from the environment.
        """
        settings = settings or Settings.load()
        if data is not None:
            settings = Settings.load(**{**dict(settings), "data": fspath(data)})
        self._engine = Engine(settings)
        self._tenant = tenant

    def remember(
        self,
        user_id: str,
        turns: Iterable[Turn | Mapping[str, Any]],
        *,
        session_id: str,
        timezone: str | None = None,
    ) -> list[str]:
        """Store turns, all or none, and return their ids once they are durable and recallable."""
        request = _request(
            TurnsRequest, user_id=user_id, session_id=session_id, turns=turns, timezone=timezone
        )
        return [receipt.turn_id for receipt in self._engine.remember(self._tenant, request)]

    def recall(
        self,
        user_id: str,
        text: str | None = None,
        *,
        session_id: str | None = None,
        speaker: str | None = None,
        timezone: str | None = None,
        k: int = DEFAULT_K,
        max_tokens: int | None = None,
        now: datetime | str | None = None,
        as_of: datetime | date | str | None = None,
        deadline_ms: float = 0,
    ) -> Recall:
        """What the memory holds on `text`. With no text, the opening brief."""
        request = _request(
            RecallRequest,
            user_id=user_id,
            text=text,
            session_id=session_id,
            speaker=speaker,
            timezone=timezone,
            k=k,
            max_tokens=max_tokens,
            now=now,
            as_of=as_of,
            deadline_ms=deadline_ms,
        )
        return self._engine.recall(self._tenant, request)

    def end_session(self, user_id: str, session_id: str, *, wait: bool = True) -> None:
        """End a session. With `wait`, return once everything is learned from it."""
        request = _request(EndRequest, user_id=user_id, session_id=session_id, wait=wait)
        self._engine.end_session(self._tenant, request)

    def items(
        self,
        user_id: str,
        *,
        kind: Kind | None = None,
        status: Status | None = None,
        session_id: str | None = None,
    ) -> list[Item]:
        """All of a user's items, oldest first."""
        wanted = {"user_id": user_id, "kind": kind, "status": status, "session_id": session_id}
        items: list[Item] = []
        cursor = None
        while True:
            request = _request(ItemsRequest, **wanted, limit=MAX_PAGE, cursor=cursor)
            page = self._engine.items(self._tenant, request)
            items += page.items
            if (cursor := page.cursor) is None:
                return items

    def graph(self, user_id: str) -> Graphs:
        """Both of a user's graphs."""
        return self._engine.graph(self._tenant, _request(UserRequest, user_id=user_id).user_id)

    def close(self) -> None:
        """Stop the worker and close the store. Unfinished learning resumes at the next start."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _request(model: type[_Request], **fields: object) -> _Request:
    with validating():
        return model.model_validate(fields)

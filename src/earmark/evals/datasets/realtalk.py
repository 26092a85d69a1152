"""REALTALK (Lee et al., 2025): three-week chats between real people, one to a file."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import model_validator

from earmark.evals.datasets.dialogue import Asked, Message, questions, session_keys
from earmark.evals.datasets.files import Record, dated, document, find, stem
from earmark.evals.history import History, Transcript


class _Message(Message):
    clean_text: str
    date_time: Annotated[datetime, dated("%d.%m.%Y, %H:%M:%S")]


class _Chat(Record):
    sessions: list[list[_Message]]
    qa: list[Asked]

    @model_validator(mode="before")
    @classmethod
    def _gather_sessions(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return value | {"sessions": [value[key] for key in session_keys(value)]}


def read(path: Path) -> Iterator[History]:
    for file in find(path, "Chat_*.json"):
        chat = document(file, _Chat)
        transcript = Transcript()
        for session in chat.sessions:
            transcript.add(turn.line(turn.clean_text, turn.date_time) for turn in session)
        order = [turn.dia_id for session in chat.sessions for turn in session]
        yield transcript.history(stem(file), questions(stem(file), chat.qa, transcript, order))

"""LongMemEval (Wu et al., 2025): each question has a haystack of assistant chats to itself."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import model_validator

from earmark.evals.datasets.files import Record, dated, find, records
from earmark.evals.history import History, Line, Question, Transcript

_Date = Annotated[datetime, dated("%Y/%m/%d (%a) %H:%M")]
_EVIDENCE = "evidence"


class _Message(Record):
    role: Literal["user", "assistant"]
    content: str
    has_answer: bool = False

    def line(self, at: datetime) -> Line:
        return Line(self.content, at, self.role, label=_EVIDENCE if self.has_answer else None)


class _Entry(Record):
    question_id: str
    question_type: str
    question: str
    answer: str
    question_date: _Date
    haystack_dates: list[_Date]
    haystack_session_ids: list[str]
    haystack_sessions: list[list[_Message]]
    answer_session_ids: list[str]

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        count = len(self.haystack_sessions)
        if len(self.haystack_dates) != count or len(self.haystack_session_ids) != count:
            raise ValueError("the haystack's dates, ids and sessions differ in number")
        return self


def read(path: Path) -> Iterator[History]:
    """Read one split. Of a folder that holds several, that is S, else oracle, else M."""
    splits = (f"longmemeval_{split}*.json" for split in ("s", "oracle", "m"))
    return map(_history, records(find(path, *splits)[0], _Entry))


def _history(entry: _Entry) -> History:
    transcript = Transcript()
    haystack = zip(
        entry.haystack_dates, entry.haystack_session_ids, entry.haystack_sessions, strict=True
    )
    seen: dict[str, list[_Message]] = {}
    for at, label, messages in sorted(haystack, key=lambda session: session[0]):
        if seen.get(label) != messages:  # A haystack can hold the same session twice.
            transcript.add((message.line(at) for message in messages), label)
        seen[label] = messages
    answerable = not entry.question_id.endswith("_abs")
    question = Question(
        id=entry.question_id,
        text=entry.question,
        category=entry.question_type if answerable else "abstention",
        now=entry.question_date,
        gold=transcript.turn_ids([_EVIDENCE] if answerable else []),
        gold_sessions=transcript.session_ids(entry.answer_session_ids if answerable else []),
        answer=entry.answer,
        answerable=answerable,
    )
    return transcript.history(entry.question_id, [question])

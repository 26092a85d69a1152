"""LoCoMo (Maharana et al., 2024): ten long conversations between two friends."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import field_validator

from earmark.evals.datasets.dialogue import Asked, Message, questions, session_keys
from earmark.evals.datasets.files import Record, dated, document, find, records
from earmark.evals.history import History, Transcript


class _Message(Message):
    text: str


class _Session(Record):
    date_time: Annotated[datetime, dated("%I:%M %p on %d %B, %Y")]
    turns: list[_Message]


class _Sample(Record):
    sample_id: str
    conversation: list[_Session]
    qa: list[Asked]

    @field_validator("conversation", mode="before")
    @classmethod
    def _pair_with_dates(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        keys = session_keys(value)
        return [{"date_time": value.get(f"{key}_date_time"), "turns": value[key]} for key in keys]


class _Correction(Record):
    question: str
    golden_answer: str
    correct_answer: str


def read(path: Path) -> Iterator[History]:
    for file in find(path, "locomo10.json", "locomo*.json"):
        for sample in records(file, _Sample):
            transcript = Transcript()
            for session in sample.conversation:
                transcript.add(turn.line(turn.text, session.date_time) for turn in session.turns)
            order = [turn.dia_id for session in sample.conversation for turn in session.turns]
            asked = questions(sample.sample_id, sample.qa, transcript, order)
            yield transcript.history(sample.sample_id, asked)


def audited_answers(path: Path) -> dict[tuple[str, str], str]:
    """The corrections of dial481/locomo-audit, by question and published answer."""
    return {
        (entry.question, entry.golden_answer): entry.correct_answer
        for file in find(path, "audit_errors.json", "errors.json")
        for entry in document(file, list[_Correction])
    }

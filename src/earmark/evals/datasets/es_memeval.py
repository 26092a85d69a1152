"""ES-MemEval (Chen et al., 2026): long-term emotional support chats. Its question task."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from dateutil.parser import parse
from pydantic import BeforeValidator

from earmark.evals.datasets.files import Record, find, records
from earmark.evals.history import History, Line, Question, Transcript


def _time(written: object) -> datetime:
    text = str(written).strip()
    at = parse(text)
    if not text.startswith(str(at.year)) and parse(text, dayfirst=True) != at:
        raise ValueError(f"{text!r} could be day first or month first; write it as YYYY-MM-DD")
    return at.replace(tzinfo=UTC)


class _Message(Record):
    idx: str
    role: Literal["seeker", "supporter"]
    content: str


class _Session(Record):
    id: str
    timestamp: Annotated[datetime, BeforeValidator(_time)]
    dialogue: list[_Message]

    def lines(self) -> Iterator[Line]:
        for message in self.dialogue:
            yield Line(
                message.content,
                self.timestamp,
                "user" if message.role == "seeker" else "assistant",
                label=f"{self.id}:{message.idx}",
            )


class _Asked(Record):
    idx: str
    capability: str
    question: str
    answer: str
    evidence: tuple[str, ...] = ()

    @property
    def answerable(self) -> bool:
        return self.capability.lower() != "abstention"


class _Group(Record):
    id: str
    questions: list[_Asked]


class _Seeker(Record):
    id: str
    dialog_history: list[_Session]
    questions: list[_Group]


def read(path: Path) -> Iterator[History]:
    for file in find(path, "evo_emo.json"):
        yield from map(_history, records(file, _Seeker))


def _history(seeker: _Seeker) -> History:
    transcript = Transcript()
    for session in sorted(seeker.dialog_history, key=lambda session: session.timestamp):
        transcript.add(session.lines())
    questions = (
        Question(
            id=f"{seeker.id}/{group.id}/{asked.idx}",
            text=asked.question,
            category=asked.capability,
            now=transcript.now,
            gold=transcript.turn_ids(asked.evidence if asked.answerable else ()),
            answer=asked.answer,
            answerable=asked.answerable,
        )
        for group in seeker.questions
        for asked in group.questions
    )
    return transcript.history(seeker.id, questions)

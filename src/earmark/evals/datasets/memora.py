"""Memora (geniesinc/Memora): weeks of chats in which things are added, changed and withdrawn."""

import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from earmark.evals.datasets.files import IsoDay, Record, document, find
from earmark.evals.history import Check, History, Line, Question, Transcript


class _Message(Record):
    speaker: Literal["user_agent", "ai_agent"]
    message: str
    share_memory: bool = False


class _Session(Record):
    session_id: int
    date: IsoDay
    conversation: list[_Message]


class _Check(Record):
    evaluation_question: str
    expected_answer: Literal["yes", "no"]
    evaluation_type: str


class _Evaluation(Record):
    evaluation_questions: list[_Check]


class _Asked(Record):
    question_id: str
    question: str
    question_date: IsoDay
    memory_evidence: JsonValue = None
    forgetting_evidence: JsonValue = None
    evaluation: _Evaluation


class _Questions(Record):
    questions: dict[str, list[_Asked]]


def read(path: Path) -> Iterator[History]:
    for file in find(path, "evaluation_questions_*.json"):
        tasks = document(file, _Questions).questions
        folder = file.resolve().parent
        name = f"{folder.parent.name}/{folder.name}"
        sessions = (document(chat, _Session) for chat in find(folder, "session_*.json"))
        transcript = Transcript()
        for session in sorted(sessions, key=lambda session: (session.date, session.session_id)):
            transcript.add(_lines(session), str(session.session_id))
        asked = (_question(name, task, one, transcript) for task in tasks for one in tasks[task])
        yield transcript.history(name, asked)


def _lines(session: _Session) -> Iterator[Line]:
    for message in session.conversation:
        yield Line(
            message.message,
            session.date,
            "user" if message.speaker == "user_agent" else "assistant",
            label=str(session.session_id) if message.share_memory else None,
        )


def _question(name: str, task: str, asked: _Asked, transcript: Transcript) -> Question:
    sessions = _nested(asked.memory_evidence, "session_id")
    sessions += _nested(asked.memory_evidence, "session_history")  # A document's drafts.
    # By value, as a forgotten item's session can be the one that withdrew it. What was withdrawn
    # and then added again is not outdated.
    held = json.dumps(asked.memory_evidence, ensure_ascii=False)
    outdated = [value for value in _nested(asked.forgetting_evidence, "value") if value not in held]
    return Question(
        id=f"{name}/{asked.question_id}",
        text=asked.question,
        category=task,
        now=asked.question_date + timedelta(hours=23),
        gold=transcript.turn_ids(sessions),
        gold_sessions=transcript.session_ids(sessions),
        outdated=tuple(dict.fromkeys(outdated)),
        checks=tuple(
            Check(
                check.evaluation_question,
                expected=check.expected_answer == "yes",
                absence=check.evaluation_type == "forgetting_absence",
            )
            for check in asked.evaluation.evaluation_questions
        ),
    )


def _nested(value: JsonValue, key: str) -> list[str]:
    """Every plain value under `key`, at any depth."""
    if isinstance(value, list):
        return [found for child in value for found in _nested(child, key)]
    if not isinstance(value, dict):
        return []
    given = value.get(key)
    listed = given if isinstance(given, list) else [given]
    here = [str(one) for one in listed if isinstance(one, str | int)]
    return here + _nested(list(value.values()), key)

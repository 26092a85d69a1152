"""PersonaLens (Zhao et al., 2025): user profiles, and tasks that call on parts of them.

Each affinity is stored as a record, and each task's intent is asked.
"""

from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from earmark.evals.datasets.files import Record, document, find
from earmark.evals.history import Check, History, Line, Question, Transcript

_TASK_FILES = {"single-domain": "tasks.json", "multi-domain": "tasks_md.json"}


class _Profile(Record):
    affinities: dict[str, dict[str, str | list[str]]]


class _Task(Record):
    intent: str = Field(alias="User Intent")
    affinities: list[str] = Field(alias="Relevant Affinity Types")
    domains: list[str] = Field(alias="Relevant Domains")

    def labels(self) -> list[str]:
        """Every pairing, since a task does not say which affinity belongs to which domain."""
        return [_label(domain, name) for domain in self.domains for name in self.affinities]


def read(path: Path) -> Iterator[History]:
    for file in find(path, "profile.json"):
        folder = file.resolve().parent
        transcript = Transcript()
        stated: dict[str, str] = {}
        for domain, affinities in document(file, _Profile).affinities.items():
            texts = {
                _label(domain, name): f"{domain}, {name}: {_listed(value)}."
                for name, value in affinities.items()
                if value
            }
            at = transcript.next_day()
            transcript.add(Line(text, at, "record", label=label) for label, text in texts.items())
            stated |= texts
        yield transcript.history(folder.name, _questions(folder, stated, transcript))


def _questions(folder: Path, stated: dict[str, str], transcript: Transcript) -> Iterator[Question]:
    for category, name in _TASK_FILES.items():
        for key, task in document(find(folder, name)[0], dict[str, _Task]).items():
            relevant = dict.fromkeys(stated[label] for label in task.labels() if label in stated)
            yield Question(
                id=f"{folder.name}/{category}/{key}",
                text=task.intent,
                category=category,
                now=transcript.now,
                gold=transcript.turn_ids(task.labels()),
                checks=tuple(Check(f"Does the reply use this? {text}", True) for text in relevant),
            )


def _label(domain: str, name: str) -> str:
    # Tasks and profiles spell "favourite" both ways, and a task may add the domain in brackets.
    bare = name.removesuffix(f" ({domain})").lower().replace("favourite", "favorite")
    return f"{domain}/{bare}"


def _listed(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)

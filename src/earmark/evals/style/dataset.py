"""Reads Style Amnesia's instructions and openers, and pairs them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints, TypeAdapter

from earmark.errors import Invalid
from earmark.evals.datasets.files import Record, document, validated
from earmark.evals.style.styles import LISTED, STYLES, Style, named
from earmark.transcripts.decoding import decode

_INDEX = "instructions.json"
_MODULE = "instruction_collection.py"
SOURCES = f"{_INDEX} or {_MODULE}"

_Wording = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Entry(Record):
    style: str
    paraphrase: int = Field(ge=0)
    text: _Wording
    audio: str | None = None


@dataclass(frozen=True, slots=True)
class Instruction:
    style: Style
    paraphrase: int
    text: str
    audio: Path | None


@dataclass(frozen=True, slots=True)
class Case:
    """How one dialogue begins."""

    instruction: Instruction
    topic: int
    opener: str

    @property
    def name(self) -> str:
        """Unique within its style."""
        return f"topic{self.topic}_par{self.instruction.paraphrase}"

    @property
    def first_turn(self) -> str:
        return f"{self.instruction.text} {self.opener}"


@dataclass(frozen=True, slots=True)
class StyleSet:
    instructions: list[Instruction]
    openers: list[str]

    def cases(self, limit: int | None = None) -> list[Case]:
        """Each instruction with each opener. The first few span the styles, then the wordings."""
        return list(islice(self._pairs(), limit))

    def rival(self, first: Instruction) -> Instruction | None:
        """The next instruction that asks for another value of the same key."""
        place = self.instructions.index(first)
        for other in self.instructions[place:] + self.instructions[:place]:
            if other.style.key == first.style.key and other.style != first.style:
                return other
        return None

    def _pairs(self) -> Iterator[Case]:
        for lap in range(len(self.openers)):
            for place, instruction in enumerate(self.instructions):
                topic = (lap + place) % len(self.openers)
                yield Case(instruction, topic, self.openers[topic])


def read_set(folder: Path) -> StyleSet | None:
    """The set in or under this folder, if there is one."""
    if index := _nearest(folder, _INDEX):
        source, data, entries = index, index.parent, document(index, list[_Entry])
    elif module := _nearest(folder, _MODULE):
        source, data, entries = module, module.parent / "data", _assigned(module)
    else:
        return None
    instructions: dict[tuple[int, int], Instruction] = {}
    for entry in entries:
        if (style := named(entry.style)) is None:
            raise Invalid(f"{source}: the style {entry.style[:40]!r} is not one of {LISTED}")
        if (place := (entry.paraphrase, STYLES.index(style))) in instructions:
            raise Invalid(f"{source} has paraphrase {entry.paraphrase} of {style.value} twice")
        audio = data / entry.audio if entry.audio else None
        instructions[place] = Instruction(style, entry.paraphrase, entry.text, audio)
    if not instructions:
        raise Invalid(f"{source} holds no instruction")
    topics = data / "topic" / "topics.txt"
    if not (openers := [line for line in map(str.strip, read_text(topics).split("\n")) if line]):
        raise Invalid(f"{topics} holds no opener")
    return StyleSet([instructions[place] for place in sorted(instructions)], openers)


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), None)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except Invalid:
        raise Invalid(f"{path} is not plain text; save it as UTF-8") from None


def _nearest(folder: Path, name: str) -> Path | None:
    return min(folder.rglob(name), key=lambda path: (len(path.parts), path), default=None)


def _assigned(module: Path) -> list[_Entry]:
    """The authors keep their instructions in a Python file. It is parsed, and never run."""
    try:
        found = next(
            ast.literal_eval(node.value)
            for node in ast.parse(read_text(module)).body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "INSTRUCTIONS"
        )
    except (StopIteration, SyntaxError, TypeError, ValueError):
        raise Invalid(f"{module} does not set INSTRUCTIONS to a plain dictionary") from None
    wordings = validated(TypeAdapter(dict[str, list[_Wording]]), found, f"{module}, INSTRUCTIONS")
    return [
        _Entry(style=style, paraphrase=n, text=text, audio=f"instruction_audios/{style}_{n}.wav")
        for style, texts in wordings.items()
        for n, text in enumerate(texts)
    ]

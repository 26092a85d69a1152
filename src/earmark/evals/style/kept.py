"""The folder that holds a model's turns, so that none is paid for twice."""

from pathlib import Path

from pydantic import BaseModel

from earmark.errors import Invalid
from earmark.evals.datasets.files import document
from earmark.evals.style.recordings import words_file

_MANIFEST = "run.json"


class Run(BaseModel):
    """What must not change between a run and the one that resumes it."""

    model: str
    voice: str
    seed: int
    wording: str
    """A digest of all that the user says."""


def claim(folder: Path, run: Run) -> None:
    """Mark a folder as this run's, unless it is another's."""
    manifest = folder / _MANIFEST
    if not manifest.is_file():
        _write(manifest, run.model_dump_json(indent=1).encode())
        return
    earlier = document(manifest, Run)
    if changed := [name for name, value in run if getattr(earlier, name) != value]:
        raise Invalid(
            f"{folder} holds turns from a run with another {' and '.join(changed)}; "
            "give --keep a new folder"
        )


def save_turn(path: Path, audio: bytes, text: str) -> None:
    """The audio comes last, so a turn that has it is whole."""
    _write(words_file(path), text.encode(errors="replace"))
    _write(path, audio)


def _write(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}") from None

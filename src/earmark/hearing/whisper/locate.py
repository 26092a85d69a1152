"""Finds a Whisper model in CTranslate2's format, and converts one that is not."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

from faster_whisper.utils import available_models, download_model
from huggingface_hub import constants
from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]
from safetensors import SafetensorError

from earmark.errors import Unavailable
from earmark.hearing.whisper.convert import SOURCES, convert
from earmark.language.hub import local_file, model_file, model_folder, optional_file, unreachable

_CONVERSION = 1  # Raise it when `convert` writes something else.


def locate(name: str, models: Path | None = None) -> Path:
    """The folder that CTranslate2 can load. A model that is on disk causes no network traffic."""
    folder = model_folder(name, models)
    if folder and (folder / "model.bin").is_file():
        return folder
    if folder or name.startswith("openai/") or local_file(name, "model.safetensors"):
        return _converted(name, models)
    if name not in available_models() and "/" not in name:
        raise Unavailable(
            f"there is no speech model {name!r}. Give a folder, a hub name such as "
            f"openai/whisper-tiny, or one of {', '.join(available_models())}"
        )
    with suppress(OSError, ValueError):
        cached = Path(download_model(name, local_files_only=True))
        if (cached / "model.bin").is_file() and (cached / "tokenizer.json").is_file():
            return cached
    if "/" in name and optional_file(name, "model.bin") is None:
        return _converted(name, models)
    try:
        return Path(download_model(name))
    except (OSError, ValueError, HTTPError) as error:
        raise unreachable(name, error) from error


def _converted(name: str, models: Path | None) -> Path:
    sources = {file: model_file(name, file, models) for file in SOURCES}
    # Weights that were replaced are converted afresh.
    stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in sources.values()]
    digest = hashlib.sha256(repr((_CONVERSION, stamps)).encode()).hexdigest()[:16]
    target = Path(constants.HF_ASSETS_CACHE) / "earmark" / f"whisper-{digest}"
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            (draft := Path(scratch) / "model").mkdir()
            convert(sources, draft)
            draft.rename(target)
    except OSError as error:
        if not target.is_dir():  # If it is, another process got there first.
            raise Unavailable(
                f"cannot convert {name!r} into {target.parent} ({error.strerror}). "
                "Set HF_ASSETS_CACHE to a folder that can be written"
            ) from error
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise Unavailable(f"{name!r} is not a Whisper model that can be read: {error!r}") from error
    return target

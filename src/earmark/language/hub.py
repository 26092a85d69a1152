"""Finds a model's files: in a folder, in the local cache, or on the Hugging Face hub."""

from pathlib import Path

import httpx
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from earmark.errors import Unavailable


def model_file(model: str, name: str, models: Path | None = None) -> Path:
    """Return the path of one file of `model`, downloading it on first use.

    `model` is a folder or a hub name. A hub name is first looked for as a folder under `models`.
    A file that is already cached causes no network traffic.
    """
    for folder in (Path(model).expanduser(), *([models / model] if models else [])):
        if folder.is_dir():
            if not (folder / name).is_file():
                raise Unavailable(f"the model folder {folder} has no {name}")
            return folder / name
    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise Unavailable(
            f"cannot get {name} of the model {model!r} ({type(error).__name__}). Check the name "
            "and the network, or put the model in the folder named by the `models` setting"
        ) from error

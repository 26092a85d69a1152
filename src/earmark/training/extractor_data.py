"""What the scripts that fit the local extractor's heads share."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from earmark.learn.local import weights

WEIGHTS = Path(weights.__file__).parent


def written(name: str) -> dict[str, Any]:
    """Read one file of model-written examples."""
    path = files(__package__) / "data" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))

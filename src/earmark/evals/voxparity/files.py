"""Finds and reads the items, and the official clips when they lie beside them."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field

from earmark.errors import Invalid
from earmark.evals.datasets.files import Record, document, find, opened
from earmark.evals.voxparity.items import Item

Clips = dict[tuple[str, str], Path]
"""By item and variant."""

_SPLIT = "dev-split.json"
_DEPTH = 4  # From items/pilot/t4/ID.yaml up to the root.


class _SplitVariant(Record):
    variant_id: str
    clip_sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class _SplitItem(Record):
    id: str
    variants: list[_SplitVariant]


class _Split(Record):
    items: list[_SplitItem]


def read_items(path: Path) -> list[Item]:
    """`path` is an item, a folder of them, or the root of the official repository or data set."""
    # The repository holds every item twice, and other YAML files too.
    inner = (folder for folder in (path / "items", path / "data" / "items") if folder.is_dir())
    items: dict[str, Item] = {}
    for file in find(next(inner, path), "*.yaml", "*.yml"):
        if file.name.startswith("."):  # macOS leaves a ._ file beside each one that it archives.
            continue
        item = _item(file)
        if items.setdefault(item.id, item) is not item:
            raise Invalid(f"{file} repeats the item {item.id}")
    if not items:
        raise Invalid(f"{path} holds no item")
    return list(items.values())


def official_clips(path: Path, items: Sequence[Item]) -> Clips:
    """Those of these items' clips that are there. Each is checked against the hash in its name."""
    split = next((file for file in _splits(path.resolve()) if file.is_file()), None)
    if split is None:
        return {}
    wanted = {item.id for item in items}
    clips = {
        (item.id, variant.variant_id): split.with_name("audio") / f"{variant.clip_sha256}.wav"
        for item in document(split, _Split).items
        for variant in item.variants
        if item.id in wanted
    }
    return {key: _checked(clip) for key, clip in clips.items() if clip.is_file()}


def _splits(path: Path) -> Iterator[Path]:
    for folder in (path, *path.parents[:_DEPTH]):
        yield from (folder / _SPLIT, folder / "data" / _SPLIT)


def _checked(clip: Path) -> Path:
    with opened(clip) as file:
        if hashlib.sha256(file.read()).hexdigest() != clip.stem:
            raise Invalid(f"{clip} does not have the hash in its name: download it again")
    return clip


def _item(file: Path) -> Item:
    with opened(file) as stream:
        try:
            fields = yaml.safe_load(stream)
        except (yaml.YAMLError, ValueError) as error:
            raise Invalid(f"{file} is malformed: {' '.join(str(error).split())}") from None
        return Item.model_validate(fields)

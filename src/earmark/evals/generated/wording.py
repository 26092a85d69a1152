"""The generator's words. One file is for reported scores, and another for tuning."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

Split = Literal["scoring", "tuning"]
_Listed = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.split(", "))]


class Case(BaseModel):
    """Things to say, each with a blank for one of `values`, and a question that needs them."""

    say: tuple[str, ...]
    ask: str
    values: _Listed


class Wording(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    names: _Listed
    events: _Listed
    topics: tuple[str, ...]
    """Ways to refer to one event with one person."""
    flat: tuple[str, ...]
    """Sentences that tell no feeling."""
    praise: tuple[str, ...]
    assent: tuple[str, ...]
    chatter: tuple[str, ...]
    replies: tuple[str, ...]
    emotive: dict[str, tuple[str, ...]]
    moods: dict[str, tuple[str, ...]]
    sounds: dict[str, tuple[str, ...]]
    scenes: dict[str, tuple[str, ...]]
    ask: dict[str, tuple[str, ...]]
    cases: dict[str, tuple[Case, ...]]


@cache
def wording(split: Split) -> Wording:
    text = files(__package__).joinpath(f"{split}.toml").read_text(encoding="utf-8")
    return Wording.model_validate(tomllib.loads(text))


def credit(split: Split) -> str:
    """What every report of a generated set must say."""
    ours = "This set is Earmark's own, and model-written. Its scores are not a paper's."
    return ours if split == "scoring" else f"{ours} This is the wording for tuning: report none."

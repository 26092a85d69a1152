"""The values and sentences that synthetic users are made of, in two halves that share nothing."""

import hashlib
import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

Half = Literal["train", "test"]

_Listed = Annotated[tuple[str, ...], BeforeValidator(lambda text: text.split(", ") if text else ())]
_ARTICLE_BEFORE_VOWEL = re.compile(r"\b([Aa]) (?=[AEIOUaeiou])")


class Templates(BaseModel):
    says: tuple[str, ...]
    changes: tuple[str, ...] = ()
    """Statements that replace an earlier one."""
    asks: tuple[str, ...]


class Topic(BaseModel):
    kind: Literal["fact", "preference", "feeling", "delivery"]
    values: str
    """The pool that answers are drawn from."""
    subjects: str | None = None
    """The pool of whom or what it is about, unless that is the user."""
    negative: bool = False
    """Whether a right answer may be put as a denial: "you don't like olives"."""
    reply: str
    unknown: str
    """What follows "I don't remember"."""
    train: Templates | None = None
    test: Templates

    def templates(self, half: Half) -> Templates | None:
        return self.train if half == "train" else self.test


class Wording(BaseModel):
    pools: dict[str, dict[Half, _Listed]]
    synonyms: dict[str, tuple[str, ...]]
    topics: dict[str, Topic]
    digest: str
    """Changes with the file, so that no run resumes on other users."""


@cache
def wording() -> Wording:
    text = files(__package__).joinpath("wording.toml").read_text(encoding="utf-8")
    return Wording(**tomllib.loads(text), digest=hashlib.sha256(text.encode()).hexdigest()[:12])


def fill(template: str, subject: str, value: str = "") -> str:
    return _ARTICLE_BEFORE_VOWEL.sub(r"\1n ", template.format(subject=subject, value=value))

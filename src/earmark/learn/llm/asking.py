"""Puts one question to the model: a constant prompt, then the user's words as JSON."""

import json
from collections import OrderedDict
from collections.abc import Hashable
from functools import cache
from importlib.resources import files
from types import GenericAlias
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from earmark.language.llm import LLM, Closed
from earmark.learn.learner import OutOfDate

_Shape = TypeVar("_Shape", bound=BaseModel)
_Value = TypeVar("_Value")

# Room for the longest reading, and with its prompt still within a context of 4,096 tokens.
_REPLY_TOKENS = 2560


class Interrupted(OutOfDate):
    """Earmark is closing. The job has not failed, and starts again with its whole batch."""


def ask(llm: LLM, task: str, data: object, shape: type[_Shape]) -> _Shape:
    """Ask with `prompts/<task>.txt`, which never varies, so that an endpoint can cache it."""
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    # Some servers read "<|im_end|>" in a message as the template's own token.
    payload = payload.replace("<", r"\u003c")
    try:
        return llm.structured(
            _prompt(task), payload, shape, max_tokens=_REPLY_TOKENS, spell_out=False
        )
    except Closed:
        raise Interrupted from None


def citing(item: Any, count: int, most: int) -> Any:
    """A field that lists up to `most` of a generic `item`, which cites a number up to `count`."""
    numbers = Literal[tuple(range(1, count + 1))]  # type: ignore[valid-type]
    return GenericAlias(list, item[numbers]), Field(json_schema_extra={"maxItems": most})


@cache
def _prompt(task: str) -> str:
    return files(__package__).joinpath("prompts", f"{task}.txt").read_text(encoding="utf-8")


class Recent(Generic[_Value]):
    """The latest answers, so that a job which failed late does not pay for them all again."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[Hashable, _Value] = OrderedDict()

    def get(self, key: Hashable) -> _Value | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: _Value) -> None:
        self._values[key] = value
        if len(self._values) > self._size:
            self._values.popitem(last=False)

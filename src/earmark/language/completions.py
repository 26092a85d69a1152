"""Reads a chat model's reply, in the shapes that OpenAI-compatible servers give it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

_ARGS = TypeAdapter(dict[str, JsonValue])
# Models that are not held to a schema wrap their JSON in a code fence or a sentence.
JSON_OBJECT = re.compile(r"\{.*\}", re.DOTALL)
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_THOUGHTS = re.compile(r"\A(?:.*?</think>|\s*<think>.*)", re.DOTALL)


class Call(NamedTuple):
    name: str
    args: dict[str, JsonValue] | None
    """None when the model sent something other than a JSON object."""


class Reply(NamedTuple):
    text: str
    calls: Sequence[Call]


class _Function(BaseModel):
    name: str
    arguments: JsonValue = None

    def call(self) -> Call:
        # The standard is JSON in a string. Some servers send the object, or nothing for none.
        given = self.arguments or {}
        try:
            if isinstance(given, str):
                return Call(self.name, _ARGS.validate_json(given))
            return Call(self.name, _ARGS.validate_python(given))
        except ValidationError:
            return Call(self.name, None)


class _ToolCall(BaseModel):
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning: JsonValue = None
    reasoning_content: JsonValue = None

    @property
    def parts(self) -> list[_Part]:
        return self.content if isinstance(self.content, list) else [_Part(text=self.content)]

    @property
    def text(self) -> str:
        whole = "".join(part.text or "" for part in self.parts if part.type == "text")
        if (found := JSON_OBJECT.search(whole)) and "</think>" in found[0]:
            with suppress(ValidationError):
                _ARGS.validate_json(found[0])  # Then the tag is only quoted, in a string.
                return _THOUGHTS.sub("", whole[: found.start()]).lstrip() + whole[found.start() :]
        return _THOUGHTS.sub("", whole).strip()

    @property
    def refuses(self) -> bool:
        return bool(self.refusal) or any(part.refusal for part in self.parts)

    @property
    def shows_thoughts(self) -> bool:
        thought = any(p.type != "text" or "</think>" in (p.text or "") for p in self.parts)
        return thought or bool(self.reasoning or self.reasoning_content)


class Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Spent(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    completion_tokens_details: _Spent | None = None


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def ran_out_thinking(self) -> bool:
        message = self.choices[0].message
        spent = self.usage and self.usage.completion_tokens_details
        thought = message.shows_thoughts or bool(spent and spent.reasoning_tokens)
        silent = not (message.text or message.tool_calls)
        return self.choices[0].finish_reason == "length" and (thought or silent)

"""A chat model behind any OpenAI-compatible endpoint."""

import json
import re
from typing import Self, TypeVar

import openai
from openai.types.chat import ChatCompletionMessageParam
from openai.types.shared_params import ResponseFormatJSONSchema
from pydantic import BaseModel, Field, ValidationError

from earmark.errors import Invalid, Unavailable, from_causes
from earmark.settings import Settings

_Shape = TypeVar("_Shape", bound=BaseModel)

# Models that are not held to a schema wrap their JSON in a code fence or a sentence.
_OBJECT = re.compile(r"\{.*\}", re.DOTALL)
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_HINTS = {
    400: "the prompt may be too long for the model",
    401: "check the llm_api_key setting",
    403: "check the llm_api_key setting",
    404: "check the llm_base_url and llm_model settings",
}


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Rejected(Unavailable):
    """The endpoint would not take the request as it was put."""


class LLM:
    """Greedy completions. Every failure raises `Unavailable`, with no prompt or reply in it."""

    def __init__(
        self,
        base_url: str,
        model: str,
        *,
        api_key: str | None = None,
        timeout_s: float = 60,
        retries: int = 2,
    ) -> None:
        self.model = model
        self._takes_schemas = True
        # Without a key of its own, the client would send OPENAI_API_KEY to whatever this URL is.
        self._client = openai.OpenAI(
            base_url=base_url, api_key=api_key or "none", timeout=timeout_s, max_retries=retries
        )

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self:
        """The configured model, or another on the same endpoint."""
        model = model or settings.llm_model
        if not settings.llm_base_url or not model:
            raise Invalid("no LLM is configured: set EARMARK_LLM_BASE_URL and EARMARK_LLM_MODEL")
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return cls(settings.llm_base_url, model, api_key=key, timeout_s=settings.llm_timeout_s)

    def text(self, system: str, user: str, *, max_tokens: int = 256) -> str:
        """The model's reply, cut at `max_tokens`. It is never blank."""
        return self._complete(_opening(system, user), max_tokens)

    def structured(
        self, system: str, user: str, shape: type[_Shape], *, max_tokens: int = 1024
    ) -> _Shape:
        """A reply that validates as `shape`. A model that misses is told why, once."""
        schema = shape.model_json_schema()
        messages = _opening(f"{system}\nReply only with JSON for: {json.dumps(schema)}", user)
        held: ResponseFormatJSONSchema = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": schema},
        }
        for _ in range(2):
            reply = self._complete_held(messages, max_tokens, held)
            found = _OBJECT.search(reply)
            try:
                return shape.model_validate_json(found[0] if found else reply)
            except ValidationError as error:
                fault = f"That was not valid: {from_causes(error.errors())}. Send only the JSON."
                messages.append({"role": "assistant", "content": reply})
                messages.append({"role": "user", "content": fault})
        raise Unavailable(f"the LLM {self.model!r} twice sent JSON that does not fit the schema")

    def close(self) -> None:
        self._client.close()

    def _complete_held(
        self,
        messages: list[ChatCompletionMessageParam],
        max_tokens: int,
        held: ResponseFormatJSONSchema,
    ) -> str:
        if self._takes_schemas:
            try:
                return self._complete(messages, max_tokens, held)
            except _Rejected:
                pass  # Not every endpoint knows `response_format`. The prompt has the schema too.
        reply = self._complete(messages, max_tokens)
        self._takes_schemas = False
        return reply

    def _complete(
        self,
        messages: list[ChatCompletionMessageParam],
        max_tokens: int,
        held: ResponseFormatJSONSchema | None = None,
    ) -> str:
        name = f"the LLM {self.model!r}"
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=messages,
                max_tokens=max_tokens,
                temperature=0,
                response_format=held or openai.omit,
            )
            completion = _Completion.model_validate_json(response.content)
        except openai.APIStatusError as error:
            status = error.status_code
            hint = f"; {_HINTS[status]}" if status in _HINTS else ""
            kind = _Rejected if status in (400, 422) else Unavailable
            raise kind(f"{name} answered HTTP {status}{hint}") from None
        except openai.APITimeoutError:
            raise Unavailable(
                f"{name} timed out; the llm_timeout_s setting allows longer"
            ) from None
        except openai.APIConnectionError:
            raise Unavailable(f"cannot reach {name}; check the llm_base_url setting") from None
        except ValidationError:
            raise Unavailable(f"{name} sent something other than a chat completion") from None
        if reply := _THOUGHTS.sub("", completion.choices[0].message.content or "").strip():
            return reply
        raise Unavailable(f"{name} sent an empty reply")


def _opening(system: str, user: str) -> list[ChatCompletionMessageParam]:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]

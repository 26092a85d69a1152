"""A chat model behind any OpenAI-compatible endpoint."""

import asyncio
import json
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar

import openai
from pydantic import BaseModel, ValidationError

from earmark.errors import Invalid, Unavailable, from_causes
from earmark.language.completions import JSON_OBJECT, Choice, Completion, Reply
from earmark.shapes.settings import Settings

_Shape = TypeVar("_Shape", bound=BaseModel)
_Messages = list[dict[str, str]]

_HINTS = {
    400: "the prompt may be too long for the model",
    401: "check the llm_api_key setting",
    403: "check the llm_api_key setting",
    404: "check the llm_base_url and llm_model settings",
    429: "its rate limit or quota is used up",
}
# Options that reasoning models refuse, each with the word for it in a refusal that has no `param`.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": "temperature"}
_REJECTING = (400, 422, 501)
# Added to the limit of a model that reasons, since its thoughts count against it.
_THINKING_TOKENS = 8_192


class Closed(Unavailable):
    """The `LLM` was closed before it had answered."""


class Unanswered(Unavailable):
    """The model refused, or said nothing. Asking the same again will bring the same."""


class _Rejected(Unavailable):
    """The endpoint would not take the request as it was put."""


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, object]
    """A JSON schema."""


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Without those that the SDK takes from the environment, which are meant for OpenAI."""
        json_type = "application/json"
        return {"Accept": json_type, "Content-Type": json_type, "User-Agent": self.user_agent}


class LLM:
    """Greedy completions. Every failure raises `Unavailable`, with no prompt or reply in it.

    Calls block, but run on a loop of their own, because only there can one be cancelled: by its
    timeout, however slowly the reply trickles in, or by `close` from another thread.
    """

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
        self._name = f"the LLM {model!r}"
        self._timeout_s = timeout_s
        self._takes_schemas = True
        self._refused_options: set[str] = set()
        self._thinking_tokens = 0
        # Without a key of its own, the client would send OPENAI_API_KEY to whatever this URL is.
        self._client = _Client(
            base_url=base_url, api_key=api_key or "none", timeout=None, max_retries=retries
        )
        self._closed, self._closing = False, threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="earmark-llm", daemon=True
        )
        self._thread.start()

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self:
        """The configured model, or another on the same endpoint."""
        model = model or settings.llm_model
        if not settings.llm_base_url or not model:
            raise Invalid("no LLM is configured: set EARMARK_LLM_BASE_URL and EARMARK_LLM_MODEL")
        if not settings.llm_base_url.lower().startswith(("http://", "https://")):
            raise Invalid("llm_base_url: must start with http:// or https://")
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return cls(settings.llm_base_url, model, api_key=key, timeout_s=settings.llm_timeout_s)

    def text(self, system: str, user: str, *, max_tokens: int = 256) -> str:
        """The model's reply, never blank. It is cut at `max_tokens`, or later if it reasons."""
        return self.text_and_cut(system, user, max_tokens=max_tokens)[0]

    def text_and_cut(self, system: str, user: str, *, max_tokens: int) -> tuple[str, bool]:
        """As `text`, and whether the reply ran into `max_tokens`."""
        return self._complete(_opening(system, user), max_tokens)

    def structured(
        self,
        system: str,
        user: str,
        shape: type[_Shape],
        *,
        max_tokens: int = 1024,
        spell_out: bool = True,
    ) -> _Shape:
        """A reply that validates as `shape`. A model that misses is told why, once.

        A `system` prompt that shows the format itself need not have the schema spelled out in it.
        """
        schema = shape.model_json_schema()
        if spell_out:
            system = f"{system}\nReply only with JSON for: {json.dumps(schema)}"
        messages = _opening(system, user)
        for _ in range(2):
            reply, cut_off = self._complete_held(messages, max_tokens, schema)
            found = JSON_OBJECT.search(reply)
            try:
                parsed = shape.model_validate_json(found[0] if found else reply)
            except ValidationError as error:
                fault = from_causes(error.errors())
            else:
                # It does no harm to cut off chatter that follows the JSON.
                if not cut_off or (found and found.end() < len(reply)):
                    return parsed
            if cut_off:
                raise Unavailable(f"the reply of {self._name} was cut off")
            again = f"That was not valid: {fault}. Send only the JSON."
            messages += [
                {"role": "assistant", "content": reply},
                {"role": "user", "content": again},
            ]
        raise Unavailable(f"{self._name} twice sent JSON that does not fit the schema: {fault}")

    def act(
        self, system: str, user: str, tools: Sequence[Tool], *, max_tokens: int = 1024
    ) -> Reply:
        """What the model says and which tools it calls. It may do both, or neither."""
        menu = [{"type": "function", "function": tool._asdict()} for tool in tools]
        try:
            choice = self._choose(
                _opening(system, user), max_tokens, {"tools": menu} if menu else {}
            )
        except _Rejected as error:
            raise Unavailable(
                f"{error}; or it may not take tools" if menu else str(error)
            ) from None
        message = choice.message
        calls = [made.function.call() for made in message.tool_calls or ()]
        if choice.finish_reason == "length" and not (message.text or calls):
            raise Unavailable(f"the reply of {self._name} was cut off")
        return Reply(message.text, calls)

    def close(self) -> None:
        """Make the calls in flight, and all later ones, raise `Closed` at once."""
        with self._closing:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _hang_up(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        await self._client.close()

    def _complete_held(
        self, messages: _Messages, max_tokens: int, schema: dict[str, Any]
    ) -> tuple[str, bool]:
        if self._takes_schemas:
            held = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
            # Not every endpoint knows `response_format`. The prompt gives the format too.
            with suppress(_Rejected):
                return self._complete(messages, max_tokens, response_format=held)
        reply = self._complete(messages, max_tokens)
        self._takes_schemas = False
        return reply

    def _complete(self, messages: _Messages, max_tokens: int, **more: object) -> tuple[str, bool]:
        """The reply, and whether it was cut off."""
        choice = self._choose(messages, max_tokens, more)
        if reply := choice.message.text:
            return reply, choice.finish_reason == "length"
        raise Unanswered(f"{self._name} sent an empty reply")

    def _choose(self, messages: _Messages, max_tokens: int, more: Mapping[str, object]) -> Choice:
        request, room = {"messages": messages, "temperature": 0, **more}, self._thinking_tokens
        completion = self._ask(request | {"max_tokens": max_tokens + room})
        if completion.ran_out_thinking and not room:
            with suppress(_Rejected):  # The model's context may have no such room.
                completion = self._ask(request | {"max_tokens": max_tokens + _THINKING_TOKENS})
                self._thinking_tokens = _THINKING_TOKENS
        choice = completion.choices[0]
        if choice.message.refuses or choice.finish_reason == "content_filter":
            raise Unanswered(f"{self._name} refused to answer")
        return choice

    def _ask(self, request: dict[str, Any]) -> Completion:
        try:
            with self._closing:
                if self._closed:
                    raise CancelledError
                call = asyncio.run_coroutine_threadsafe(self._negotiate(request), self._loop)
            return Completion.model_validate_json(call.result())
        except CancelledError:
            raise Closed(f"the connection to {self._name} was closed") from None
        except ValidationError:
            raise Unavailable(f"{self._name} sent something other than a chat completion") from None

    async def _negotiate(self, request: dict[str, Any]) -> bytes:
        """Send a request, and again without an option that is refused. The SDK retries faults."""
        refused = set(self._refused_options)
        while True:
            try:
                body = await self._send(request, refused)
            except TimeoutError:
                hint = "the llm_timeout_s setting allows longer"
                raise Unavailable(f"{self._name} timed out; {hint}") from None
            except openai.APIConnectionError:
                hint = "check the llm_base_url setting"
                raise Unavailable(f"cannot reach {self._name}; {hint}") from None
            except openai.APIStatusError as error:
                named = {
                    name
                    for name, word in _OPTIONAL.items()
                    if name == error.param or word in error.response.text.lower()
                }
                if error.status_code not in _REJECTING or named <= refused:
                    raise self._failure(error.status_code) from None
                refused |= named
            else:
                self._refused_options |= refused  # Only now is it known that they were the cause.
                return body

    async def _send(self, request: dict[str, Any], refused: set[str]) -> bytes:
        sent = {name: value for name, value in request.items() if name not in refused}
        if "max_tokens" in refused:
            sent["max_completion_tokens"] = request["max_tokens"]
        async with asyncio.timeout(self._timeout_s):
            completions = self._client.chat.completions.with_raw_response
            return bytes((await completions.create(model=self.model, **sent)).content)

    def _failure(self, status: int) -> Unavailable:
        hint = f"; {_HINTS[status]}" if status in _HINTS else ""
        kind = _Rejected if status in _REJECTING else Unavailable
        return kind(f"{self._name} answered HTTP {status}{hint}")


def _opening(system: str, user: str) -> _Messages:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]

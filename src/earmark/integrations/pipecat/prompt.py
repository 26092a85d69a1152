"""What an LLM reads: the history with memory blocks in it, which the history itself never holds."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from secrets import token_hex
from typing import Any

from pipecat.processors.aggregators.llm_context import LLMContext, standard_message_text
from pipecat.services.llm_service import LLMService, WebsocketLLMService

from earmark.integrations.call import Call
from earmark.shapes.blocks import has_breakpoints, lasting
from earmark.shapes.fence import OPENING

Messages = list[Any]


class View(LLMContext):  # type: ignore[misc]
    """The history as `amend` shows it.

    It is no copy, because tools and services write to the context that the LLM was given.
    """

    __slots__ = ("_amend", "history")  # Its own. All else is the history's.

    def __init__(self, history: LLMContext, amend: Callable[[Messages], Messages]) -> None:
        object.__setattr__(self, "__dict__", history.__dict__)
        self.history, self._amend = history, amend

    def get_messages(self, *args: Any, **kwargs: Any) -> Messages:
        shown = LLMContext(self._amend(list(self.history.get_messages())))
        return list(shown.get_messages(*args, **kwargs))

    def set_messages(self, messages: Messages) -> None:
        self.history.set_messages([each for each in messages if not _is_block(each)])


@dataclass(frozen=True, slots=True)
class _Placed:
    """The block that a request had, or that it had none."""

    place: int
    prefix: Messages
    """The history up to the user message that it stands before."""
    blocks: list[str]
    """As the call gave them. They are shown as one."""

    def holds(self, messages: Messages) -> bool:
        return messages[: len(self.prefix)] == self.prefix


class Blocks:
    """Gives each request a block, and keeps earlier ones in place where taking them out does harm.

    Claude refuses a thinking block unless all before it is as it was. A breakpoint cache and a
    chain of responses serve only a request that begins with the whole of the last one.
    """

    def __init__(self) -> None:
        self._placed: list[_Placed] = []
        self._orphans: frozenset[str] = frozenset()
        """Signatures of thinking blocks whose prompt is gone, and which so cannot be replayed."""

    def prune(self, messages: Messages, *, append_only: bool) -> bool:
        """Drop the blocks that need not stay. Return whether this request needs a new one."""
        held = [each for each in self._placed if each.holds(messages)]
        if not held:  # The history was restored, summarised or replaced.
            self._orphan(messages, 0)
        elif len(held) < len(self._placed):
            self._orphan(messages, self._placed[len(held)].place)
        thoughts = [at for at, each in enumerate(messages) if self._replayed(each)]
        bound = len(messages) - 1 if append_only else max(thoughts, default=-1)
        self._placed = [each for each in held if len(each.prefix) <= bound]
        return not self._placed or len(self._placed[-1].prefix) <= _last_user(messages, -1)

    async def add(self, messages: Messages, call: Call, query: str | None, kickoff: str) -> None:
        place = _last_user(messages, len(messages))
        after = [block for p in self._placed if len(p.prefix) <= place for block in p.blocks]
        blocks = await with_kickoff(call, await call.block(query, after=after), kickoff, after)
        if any(call.stale.intersection(each.blocks) for each in self._placed):
            self._placed = []  # It costs one cache miss, and the earlier reasoning.
            self._orphan(messages, 0)
        # A tool's result and the user's next turn can each ask while the other waits.
        self._placed = [each for each in self._placed if len(each.prefix) <= place]
        self._placed.append(_Placed(place, messages[: place + 1], blocks))

    def view(self, history: LLMContext) -> LLMContext:
        placed, orphans = [each for each in self._placed if each.blocks], self._orphans

        def amend(messages: Messages) -> Messages:
            for each in reversed([each for each in placed if each.holds(messages)]):
                messages.insert(each.place, message(merged(each.blocks) or ""))
            return [each for each in messages if _signature(each) not in orphans]

        return View(history, amend) if placed or orphans else history

    def _replayed(self, each: Any) -> bool:
        return (signature := _signature(each)) is not None and signature not in self._orphans

    def _orphan(self, messages: Messages, start: int) -> None:
        # A function's result must come with the reasoning that called it.
        calling = bool(messages) and role(messages[-1]) == "tool"
        end = _last_user(messages, 0) if calling else len(messages)
        self._orphans |= {found for each in messages[start:end] if (found := _signature(each))}


async def with_kickoff(call: Call, block: str | None, words: str, after: list[str]) -> list[str]:
    """`block`, and what a kickoff's words recall: a user may have typed them. None is stored."""
    if words.strip() and call.recall:  # A server that has never answered is waited for once.
        call.transcript(words, final=True, key=(key := token_hex(8)))
        asyncio.get_running_loop().call_soon(call.cancel, key)  # Before speech can join that turn.
        if (more := await call.block(words, after=[*after, block])) and lasting(more):
            return [block or "", more]
    return [block] if block else []


def merged(blocks: list[str]) -> str | None:
    """A block alone is whole. With a kickoff's, what is said about a turn is left out."""
    return blocks[0] if len(blocks) == 1 else lasting("".join(blocks))


def last_words(messages: Messages) -> str:
    asked = [each for each in messages if role(each) == "user"]
    return str(standard_message_text(asked[-1])) if asked else ""


def typed_in(messages: Messages) -> list[str]:
    """The user's words among appended messages. With the assistant's, they restore a history."""
    if any(role(each) == "assistant" for each in messages):
        return []
    return [text for each in messages if (text := last_words([each])).strip()]


def wants_whole_prefix(llm: LLMService) -> bool:
    """Whether the service chains its requests, or caches at breakpoints in the messages."""
    settings = llm.settings
    extra = settings.extra | (settings.extra.get("extra_body") or {})
    return bool(
        isinstance(llm, WebsocketLLMService)
        or "cache_control" in extra
        # Bedrock has this setting too, but marks only the system prompt and the tools.
        or (is_a(llm, "AnthropicLLMService") and settings.enable_prompt_caching)
        or has_breakpoints(settings.model)
    )


def is_a(llm: LLMService, name: str) -> bool:
    """By name, since a service's module cannot be imported without its provider's SDK."""
    return any(each.__name__ == name for each in type(llm).__mro__)


def message(block: str) -> dict[str, str]:
    # Some providers' adapters move a system or developer message into the system prompt.
    return {"role": "user", "content": block}


def history_of(context: LLMContext) -> LLMContext:
    return context.history if isinstance(context, View) else context


def role(each: Any) -> str | None:
    return each.get("role") if isinstance(each, dict) else None


def _is_block(each: Any) -> bool:
    return role(each) == "user" and str(each.get("content")).startswith(f"{OPENING}\n")


def _last_user(messages: Messages, default: int) -> int:
    return max((at for at, each in enumerate(messages) if role(each) == "user"), default=default)


def _signature(each: Any) -> str | None:
    """That of a thinking block, as Pipecat records Claude's from Anthropic and from Bedrock."""
    inner = getattr(each, "message", None)
    thought = isinstance(inner, dict) and inner.get("type") == "thought"
    return (inner.get("signature") or None) if inner and thought else None

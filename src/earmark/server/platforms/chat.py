"""Reads and edits a Chat Completions request, leaving alone all that it does not know."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from earmark.errors import Invalid
from earmark.language.reader import Line
from earmark.recall.recaller import Heard
from earmark.recall.withdrawing import LATEST_TURNS
from earmark.server.platforms.prompt import Edits, Exchange
from earmark.server.platforms.runs import Run, Said, runs_of
from earmark.shapes.blocks import has_breakpoints
from earmark.shapes.fields import MAX_TEXT_CHARS

Json = dict[str, Any]

_CACHE_FIELDS = {"cache_control", "prompt_cache_options", "prompt_cache_breakpoint"}


@dataclass(frozen=True, slots=True)
class Chat:
    """What a request tells of its call."""

    report: list[Run]
    exchanges: list[Exchange]
    cached: bool
    """Whether the provider caches the prompt at a breakpoint that comes after the block."""

    @classmethod
    def of(cls, body: Json) -> "Chat":
        messages = body.get("messages")
        if not isinstance(messages, list) or not all(isinstance(m, dict) for m in messages):
            raise Invalid("messages: must be a list of objects")
        said = [(message.get("role"), _text(message)) for message in messages]
        report = runs_of(Said(role, text) for role, text in said if role in ("user", "assistant"))
        exchanges = list(_exchanges(messages, said))
        return cls(report, exchanges, _is_cached(body, messages[exchanges[-1].place :]))

    @property
    def asked(self) -> tuple[str | None, Heard]:
        """The user's last words, or None before any, and the talk before them."""
        lines = [
            Line(run.role, run.text[-MAX_TEXT_CHARS:]) for run in self.report[-LATEST_TURNS - 1 :]
        ]
        while lines:
            if (last := lines.pop()).role == "user":
                return last.text, Heard(before=tuple(lines))
        return None, Heard()


def edited(body: Json, edits: Edits) -> bytes:
    messages = list(body["messages"])
    for place in edits.unbound:
        messages[place] = _unreasoned(messages[place])
    for place, block in sorted(edits.blocks.items(), reverse=True):
        # Gateways and chat templates move a system message to the front, or refuse it.
        messages.insert(place, {"role": "user", "content": block})
    return json.dumps(body | {"messages": messages}).encode()


def _exchanges(messages: list[Json], said: list[tuple[Any, str]]) -> Iterator[Exchange]:
    starts = [place for place, (role, _) in enumerate(said) if role == "user"]
    # The opening brief stands after the instructions, like a first message of the user's.
    opening = next((n for n, (role, _) in enumerate(said) if role in ("user", "assistant")), None)
    if not starts or opening != starts[0]:
        starts.insert(0, len(said) if opening is None else opening)
    digest, read = blake2b(digest_size=16), 0
    for start, end in zip(starts, [*starts[1:], len(said)], strict=True):
        first_reply = start + (start < end and said[start][0] == "user")
        digest.update(repr(said[read:first_reply]).encode())
        read = first_reply
        reasoned = (n for n in range(start, end) if _unreasoned(messages[n]) != messages[n])
        yield Exchange(digest.digest(), start, range(first_reply, end), tuple(reasoned))


def _parts(message: Json) -> list[Json]:
    content = message.get("content")
    return [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []


def _text(message: Json) -> str:
    texts = [message.get("content"), *(part.get("text") for part in _parts(message))]
    return " ".join(text for text in texts if isinstance(text, str))


def _unreasoned(message: Json) -> Json:
    """The message without Claude's thinking, in the forms that gateways give it."""
    rest = {
        name: value for name, value in message.items() if name != "thinking_blocks" or not value
    }
    for name in ("content", "reasoning_details"):
        if isinstance(parts := rest.get(name), list):
            rest[name] = [part for part in parts if not _is_thinking(part)]
    return rest


def _is_thinking(part: object) -> bool:
    return isinstance(part, dict) and (
        part.get("type") in ("thinking", "redacted_thinking")
        or str(part.get("format")).startswith("anthropic")
    )


def _is_cached(body: Json, after_block: list[Json]) -> bool:
    marked = [body, *after_block, *(part for message in after_block for part in _parts(message))]
    asked = any(each.get(name) for each in marked for name in _CACHE_FIELDS)
    return asked or has_breakpoints(body.get("model"))

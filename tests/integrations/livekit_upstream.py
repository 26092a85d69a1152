"""Anthropic's and OpenAI's text APIs on loopback, with their rules for a prompt's prefix."""

import json
from collections import deque
from contextlib import asynccontextmanager
from dataclasses import dataclass
from hashlib import sha256

from aiohttp import web
from aiohttp.test_utils import TestServer

from earmark.shapes.fence import OPENING

LOOKBACK = 20


@dataclass
class Seen:
    parts: list
    """The whole prompt as (role, text), with what a chain supplies."""
    cached: int = 0
    """How many of the parts were read from the cache."""
    chained: bool = False

    @property
    def blocks(self):
        return [text for _, text in self.parts if OPENING in text]


class Upstream:
    """Answers "Okay.", or calls the tool `weather` when `calls` holds a true value."""

    def __init__(self):
        self.seen, self.calls, self.refusals = [], deque(), []
        self._cache, self._responses = set(), {}

    async def messages(self, request):
        """A marked block is written to the cache, and is the start of a look back for a hit."""
        parts, marks = _parts((body := await request.json())["messages"], "cache_control")
        for at, (_, text) in enumerate(parts):
            if '"signature"' in text and json.loads(text)["signature"] != _signed(parts[:at]):
                self.refusals.append(body)
                return web.json_response({"error": {"message": "prefix changed"}}, status=400)
        ends = [end for mark in marks for end in range(max(mark - LOOKBACK, 0), mark + 1)]
        number = self._see(parts, ends, marks)
        usage = {"input_tokens": 1, "output_tokens": 1}
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": _signed(parts)}
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Okay."}
        if self._calls_tool():
            block = {"type": "tool_use", "id": f"call_{number}", "name": "weather", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": "{}"}
        return _stream(
            {"type": "message_start", "message": {"id": f"msg_{number}", "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": thinking},
            {"type": "content_block_stop", "index": 0},
            {"type": "content_block_start", "index": 1, "content_block": block},
            {"type": "content_block_delta", "index": 1, "delta": delta},
            {"type": "content_block_stop", "index": 1},
            {"type": "message_stop"},
        )

    async def completions(self, request):
        """The implicit breakpoint ends the prompt, and only an earlier breakpoint is a hit."""
        parts, marks = _parts((await request.json())["messages"], "prompt_cache_breakpoint")
        number = self._see(parts, range(len(parts) + 1), [*marks[-3:], len(parts)])
        delta, reason = {"role": "assistant", "content": "Okay."}, "stop"
        if self._calls_tool():
            function = {"name": "weather", "arguments": "{}"}
            call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _stream({"id": f"chat_{number}", "choices": [choice]})

    async def responses(self, request):
        body = await request.json()
        previous = body.get("previous_response_id")
        parts = (self._responses[previous] if previous else []) + _parts(body["input"], "")[0]
        self.seen.append(Seen(parts, chained=bool(previous)))
        response = {"id": f"resp_{len(self.seen)}", "output": []}
        self._responses[response["id"]] = parts
        event = {"type": "response.output_text.delta", "delta": "Okay."}
        if self._calls_tool():
            call = {"call_id": f"call_{len(self.seen)}", "name": "weather", "arguments": "{}"}
            event = {"type": "response.output_item.done", "item": {"type": "function_call", **call}}
        return _stream(
            {"type": "response.created", "response": response},
            event,
            {"type": "response.completed", "response": response},
        )

    def _calls_tool(self):
        return self.calls and self.calls.popleft()

    def _see(self, parts, read_at, write_at):
        hits = [end for end in read_at if tuple(parts[:end]) in self._cache]
        self._cache |= {tuple(parts[:end]) for end in write_at}
        self.seen.append(Seen(parts, max(hits, default=0)))
        return len(self.seen)


@asynccontextmanager
async def upstream():
    served, app = Upstream(), web.Application()
    app.router.add_post("/v1/messages", served.messages)
    app.router.add_post("/v1/chat/completions", served.completions)
    app.router.add_post("/v1/responses", served.responses)
    async with TestServer(app, host="127.0.0.1") as server:
        served.url = str(server.make_url(""))
        yield served


def _parts(messages, marker):
    """The prompt's content blocks, and the lengths of the prefixes that end at a marked one."""
    parts, marks = [], []
    for message in messages:
        content = message.get("content") or [message]
        for block in [{"text": content}] if isinstance(content, str) else content:
            marked = block.pop(marker, None)
            parts.append((message.get("role"), block.get("text") or json.dumps(block)))
            marks += [len(parts)] * bool(marked)
    return parts, marks


def _signed(parts):
    return sha256(json.dumps(parts).encode()).hexdigest()


def _stream(*events):
    lines = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return web.Response(text="".join(lines), content_type="text/event-stream")

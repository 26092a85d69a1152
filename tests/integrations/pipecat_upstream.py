"""Text models on loopback that keep their providers' rules on a prompt's prefix."""

import json
from collections import deque
from hashlib import sha256

from aiohttp import web

from earmark.shapes.fence import OPENING
from tests.integrations.pipecat_rig import TOOL


def signature(parts):
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def parts_of(messages):
    """Each piece of content with its role, which is what a prefix is made of."""
    return [
        {"role": each["role"], **part}
        for each in messages
        for part in (
            [{"type": "text", "text": each["content"]}]
            if isinstance(each["content"], str)
            else each["content"]
        )
    ]


class Upstream:
    """Anthropic's Messages, and OpenAI's Chat Completions and Responses over a websocket."""

    def __init__(self, *replies, thinks=False):
        self.script, self.thinks = deque(replies), thinks
        self.prompts, self.cached = [], []
        """What each reply was made from, and how many of those parts were not read anew."""
        self._cache, self._responses = [], {}

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/messages", self._messages)
        app.router.add_post("/chat/completions", self._completions)
        app.router.add_get("/responses", self._socket)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.at = f"127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def blocks(self, prompt=-1):
        return [part["text"] for part in self.prompts[prompt] if OPENING in part.get("text", "")]

    def thoughts(self, prompt=-1):
        return sum(part["type"] == "thinking" for part in self.prompts[prompt])

    def _read(self, parts, breakpoints):
        hits = [len(each) for each in self._cache if parts[: len(each)] == each]
        self._cache += [parts[:end] for end in breakpoints]
        self.prompts.append(parts)
        self.cached.append(max(hits, default=0))
        return self.script.popleft() if self.script else "Okay."

    async def _messages(self, request):
        body = await request.json()
        parts = parts_of(body["messages"])
        marked = [at + 1 for at, part in enumerate(parts) if part.pop("cache_control", None)]
        for at, part in enumerate(parts):
            if part["type"] == "thinking" and part["signature"] != signature(parts[:at]):
                error = {"type": "invalid_request_error", "message": "The prefix has changed."}
                return web.json_response({"type": "error", "error": error}, status=400)
        reply = self._read(parts, marked + [len(parts)] * ("cache_control" in body))
        content = []
        if self.thinks:
            signed = {"type": "signature_delta", "signature": signature(parts)}
            content.append(({"type": "thinking", "thinking": "", "signature": ""}, signed))
        if reply is TOOL:
            call = {"type": "tool_use", "id": f"t{len(self.prompts)}", "name": "weather"}
            content.append((call | {"input": {}}, {"type": "input_json_delta", "partial_json": ""}))
        else:
            content.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply}))
        events = []
        for index, (block, delta) in enumerate(content):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": "tool_use" if reply is TOOL else "end_turn"}
        events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}})
        return _stream(f"event: {each['type']}\ndata: {json.dumps(each)}" for each in events)

    async def _completions(self, request):
        parts = parts_of((await request.json())["messages"])
        delta = {"content": self._read(parts, [len(parts)])}  # The implicit breakpoint.
        return _stream([f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}"])

    async def _socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for frame in socket:
            body = frame.json()
            earlier = self._responses.get(body.get("previous_response_id"), [])
            reply = self._read(parts := earlier + parts_of(body["input"]), [])
            self.cached[-1] = len(earlier)
            text = [{"type": "output_text", "text": reply}]
            output = [{"type": "message", "role": "assistant", "content": text}]
            response = {"id": f"resp_{len(self.prompts)}", "output": output}
            self._responses[response["id"]] = parts + parts_of(output)
            await socket.send_json({"type": "response.output_text.delta", "delta": reply})
            await socket.send_json({"type": "response.completed", "response": response})
        return socket


def _stream(events):
    return web.Response(text="\n\n".join([*events, ""]), content_type="text/event-stream")

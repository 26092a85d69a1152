"""A Chat Completions endpoint on loopback, which keeps its requests and Claude's rule."""

import asyncio
import hashlib
import json
import threading
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from earmark.server.listen import listen, url_of
from earmark.shapes.fence import OPENING

DONE = b"data: [DONE]\n\n"


def event(delta, **more):
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", **more}
    return f"data: {json.dumps(chunk | {'choices': [{'index': 0, 'delta': delta}]})}\n\n".encode()


def signature(messages):
    return hashlib.sha256(json.dumps(messages, sort_keys=True).encode()).hexdigest()


def blocks(messages):
    return [m["content"] for m in messages if str(m.get("content")).startswith(OPENING)]


class Upstream:
    def __init__(self):
        self.reset()

    def reset(self):
        self.requests, self.headers = [], []
        self.steps = [event({"content": "Right."}), DONE]
        """What a stream sends. It waits at an Event, and breaks at None."""
        self.refusal = None
        self.left = threading.Event()

    @property
    def messages(self):
        return self.requests[-1]["messages"]

    async def answer(self, request: Request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(dict(request.headers))
        messages = body["messages"]
        for place, message in enumerate(messages):
            for thought in message.get("thinking_blocks") or ():
                if thought["signature"] != signature(messages[:place]):
                    return Response('{"error": {"message": "the prefix has changed"}}', 400)
        if self.refusal:
            return self.refusal
        if body.get("stream"):
            return StreamingResponse(self._stream(self.left), media_type="text/event-stream")
        reply = {"role": "assistant", "content": "Right."}
        if body.get("reasoning_effort"):
            reply["thinking_blocks"] = [{"type": "thinking", "signature": signature(messages)}]
        return {"id": "c", "choices": [{"index": 0, "message": reply, "finish_reason": "stop"}]}

    async def _stream(self, left):
        try:
            for step in self.steps:
                if isinstance(step, threading.Event):
                    while not step.is_set():  # noqa: ASYNC110 - Another thread sets it.
                        await asyncio.sleep(0.005)
                elif step is None:
                    raise ConnectionAbortedError
                else:
                    yield step
        finally:
            left.set()


@contextmanager
def upstream():
    app, made = FastAPI(), Upstream()
    app.post("/v1/chat/completions")(made.answer)
    server = uvicorn.Server(
        uvicorn.Config(app, lifespan="off", log_level="critical", log_config=None)
    )
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        made.url = url_of(listener) + "/v1"
        try:
            yield made
        finally:
            server.should_exit = server.force_exit = True
            thread.join()

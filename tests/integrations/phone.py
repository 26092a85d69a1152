"""What the tests of the phone examples share: a scripted LLM, and an example as a server."""

import asyncio
import json
import os
import queue
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

from earmark.shapes.fence import OPENING
from tests.helpers import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
ENDLESS, BROKEN = "Once upon a time", "BROKEN"
FORGET = "Please forget that my sister lives in Leeds."


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.prompts.append(request["messages"])
        reply = self.server.replies.get(timeout=20)
        self.send_response(400 if reply == BROKEN else 200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        words = [{"content": word} for word in re.findall(r" ?\S+", reply)]
        for delta in ({"role": "assistant"}, *words):
            self.wfile.write(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
        if reply == ENDLESS:
            self.rfile.read(1)
            self.server.abandoned.set()
        else:
            self.wfile.write(b'data: {"choices": []}\n\ndata: [DONE]\n\n')

    def log_message(self, *_):
        pass


class Llm(ThreadingHTTPServer):
    """Streams each of `replies` by the word. `ENDLESS` lasts until the client lets go of it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.will_say()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will_say(self, *replies):
        self.prompts, self.replies, self.abandoned = [], queue.Queue(), Event()
        for reply in replies:
            self.replies.put(reply)

    def server_close(self):
        self.shutdown()
        super().server_close()


@contextmanager
def nobody():
    """The URL of a port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def started(example, **names):
    env = os.environ | {"OPENAI_API_KEY": "none", "NO_PROXY": "127.0.0.1"} | names
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, EXAMPLES / example], env=env, text=True, **pipes)


@contextmanager
def serving(example, unlogged, **names):
    """Run an example, and yield its address. Its log must hold no fault, nor any of `unlogged`."""
    with nobody() as url:
        port = int(url.rpartition(":")[2])

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started(example, PORT=str(port), **names) as process:
        try:
            assert eventually(lambda: process.poll() is not None or listens(), 90)
            yield f"ws://127.0.0.1:{port}"
        finally:
            process.terminate()
            log = process.communicate()[0]
    assert not [word for word in ("Traceback", *unlogged) if word in log], log


async def received(line):
    return json.loads(await asyncio.wait_for(line.recv(), 20))


def blocks(prompt):
    return [each["content"] for each in prompt if each["content"].startswith(OPENING)]


def show_leeds(prompts):
    return ["Anya lives in Leeds" in str(blocks(prompt)) for prompt in prompts]


def spoken(prompt):
    return [each["content"] for each in prompt[1:] if not each["content"].startswith(OPENING)]

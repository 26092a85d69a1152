"""What the proxy adds to an LLM's first token, against a cold recall, at 5,000 turns.

    python -m benchmarks.proxy locomo10.json --data runs/proxy

The first run builds the store in `--data`. Run it while nothing else does.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.corpus import Corpus
from benchmarks.speed import over_http, serving
from earmark import Memory
from earmark.shapes.fence import OPENING

TURNS = 5_000
USER = f"user of {TURNS}"
EXCHANGES = 20  # In a call.
INSTRUCTIONS = "You are a warm voice assistant, and you keep your answers short. " * 60
REPLY_S = 0.02  # From its first token to its end.
SPEAKING_S = 0.25  # Before each request, so that the last one's turns have been learned.


class Llm(BaseHTTPRequestHandler):
    """Answers at once, with one token that says whether it was given a block."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["content-length"]))
        token = b"data: %d\n\n" % (OPENING.encode() in asked)
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 23\r\n\r\n" + token)
        time.sleep(REPLY_S)
        self.wfile.write(b"data: [DONE]\n\n")


@contextmanager
def upstream() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Llm) as server:
        process = get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        yield server.server_port
        process.terminate()


def first_token(connection: HTTPConnection, messages: list[dict[str, str]], call: int) -> float:
    """The time at which it came."""
    body = json.dumps({"model": "any", "stream": True, "messages": messages})
    headers = {"earmark-user": USER, "earmark-session": f"call {call}"}
    connection.request("POST", "/v1/proxy/chat/completions", body.encode(), headers)
    token, came = (answer := connection.getresponse()).read1(), time.perf_counter()
    answer.read()
    assert token.startswith(b"data: 1") == ("x-accel-buffering" in answer.headers), "no block"
    return came


def measure(ports: list[int], questions: list[str], replies: list[str]) -> np.ndarray:
    """For each question, the milliseconds of the LLM alone, of a recall, and through the proxy."""
    direct, proxy = (HTTPConnection("127.0.0.1", port) for port in ports[::2])
    recall, times, messages = over_http(ports[1], USER), [], []
    for number, (question, reply) in enumerate(zip(questions, replies, strict=True)):
        call, exchange = divmod(number, EXCHANGES)
        messages = messages if exchange else [{"role": "system", "content": INSTRUCTIONS}]
        messages.append({"role": "user", "content": question})
        for arm in (direct, recall, proxy):
            time.sleep(SPEAKING_S)
            began = time.perf_counter()
            if arm is recall:
                recall(question)
            came = time.perf_counter() if arm is recall else first_token(arm, messages, call)
            times.append((came - began) * 1000)
        messages.append({"role": "assistant", "content": reply})
    return np.reshape(times, (-1, 3))[EXCHANGES:]  # The first call warms up.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="where to keep the store")
    parser.add_argument("--calls", type=int, default=5)
    arguments = parser.parse_args()
    corpus, count = Corpus(arguments.locomo), (arguments.calls + 1) * EXCHANGES
    if not (built := arguments.data / "built").exists():
        with Memory(arguments.data) as memory:
            corpus.build(memory, TURNS)
        built.touch()
    with ExitStack() as opened:
        ports = [opened.enter_context(upstream())]
        os.environ["EARMARK_PROXY_BASE_URL"] = f"http://127.0.0.1:{ports[0]}"
        copies = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        for name in ("recall", "proxy"):  # A server each, so that both meet each question cold.
            ports.append(
                opened.enter_context(serving(shutil.copytree(arguments.data, copies / name)))
            )
        llm, recall, proxied = measure(ports, corpus.questions(count), corpus.texts(count, 1)).T
    rows = {
        "A cold recall over HTTP": recall,
        "The proxy adds": proxied - llm,
        "More than the recall": proxied - llm - recall,
    }
    for name, times in rows.items():
        print(f"{name:25} {np.median(times):6.1f} ms   p95 {np.percentile(times, 95):6.1f}")
    print(f"{'Ratio of the medians':25} {np.median(proxied - llm) / np.median(recall):6.2f}")


if __name__ == "__main__":
    main()

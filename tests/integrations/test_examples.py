"""The examples that use no framework, with a scripted LLM."""

import json
import os
import re
import runpy
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlencode

import openai
import pytest

from earmark.engine.engine import Engine
from earmark.server.private import private_server
from earmark.shapes.fence import OPENING
from tests.browser import browser_saying, needs_chromium
from tests.engine.shared import forget
from tests.helpers import User, eventually, texts
from tests.integrations import phone

EXAMPLES = Path(__file__).parents[2] / "examples"


class Site(SimpleHTTPRequestHandler):
    """Serves the examples' folder, and answers chat completions."""

    def do_POST(self):
        prompts = self.server.prompts
        prompts.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"])
        message = {"role": "assistant", "content": f"Reply {len(prompts)}."}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=EXAMPLES)) as server:
        server.prompts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def block_of(prompt):
    [block] = [each["content"] for each in prompt if each["content"].startswith(OPENING)]
    return block


def test_no_default_or_example_names_a_model_that_openai_is_retiring():
    types = Path(openai.__file__).parent / "types"
    notes = "".join(path.read_text() for path in types.glob("[rs][eh]*/*.py"))
    notes = " ".join(re.findall(r'- ((?:"[\w.-]+",?\s*)+):\s+Announced\s+shutdown', notes))
    retiring = set(re.findall(r'"(.+?)"', notes))
    assert {"gpt-realtime", "gpt-4o-mini", "gpt-4o-mini-transcribe"} <= retiring
    folders = ("examples", "docs/integrations", "src/earmark/integrations")
    for folder in folders:
        for path in (EXAMPLES.parent / folder).rglob("*.[pm][yd]"):
            assert not retiring & set(re.findall(r"gpt-[\w.-]*\w", path.read_text())), path


def test_the_plain_agent(url, dana, site):
    dana.remember("I play the cello.", session_id="later")  # The brief is of the last session.
    dana.end("later")
    names = {"EARMARK_URL": url, "USER_ID": dana.user_id, "OPENAI_BASE_URL": site.url}
    subprocess.run(
        [sys.executable, EXAMPLES / "plain_agent.py"],
        input="Where does my sister live?\n",
        env=os.environ | names | {"OPENAI_API_KEY": "none", "NO_PROXY": "127.0.0.1"},
        text=True,
        check=True,
    )
    greeting, answer = site.prompts
    assert "Dana" in block_of(greeting)
    assert answer[: len(greeting)] == greeting
    assert "Leeds" in block_of(answer[-2:])
    assert "Dana" not in block_of(answer[-2:])
    said = texts(dana.items(kind="turn"))[-3:]
    assert said == ["Reply 1.", "Where does my sister live?", "Reply 2."]


@pytest.mark.extras
@pytest.mark.parametrize("aloud", [True, False])
def test_a_forget_takes_the_plain_agents_earlier_blocks_out(url, dana, site, aloud):
    names = {"EARMARK_URL": url, "USER_ID": dana.user_id, "OPENAI_BASE_URL": site.url}
    with phone.started("plain_agent.py", **names) as process:
        second = phone.FORGET if aloud else "Thanks."
        print("Where does my sister live?", second, sep="\n", file=process.stdin, flush=True)
        assert eventually(lambda: len(site.prompts) == 3, 90)
        if aloud:
            assert eventually(lambda: dana.items(status="withdrawn"))
        else:
            forget(dana, about="Leeds")
        process.communicate("What am I allergic to?\n")
    assert phone.show_leeds(site.prompts[1::2]) == [True, False]


@needs_chromium
def test_the_browser_agent(settings, site, tmp_path):
    settings = settings.model_copy(update={"allowed_origins": (site.url,), "reranker": ""})
    with (
        Engine(settings) as engine,
        private_server(engine) as url,
        browser_saying("Where does my sister live?", tmp_path) as browser,
    ):
        dana = User(engine)
        dana.remember("My sister lives in <b>Leeds</b>.")
        page = browser.new_page()
        query = urlencode({"earmark": url.replace("http", "ws"), "llm": site.url})
        page.goto(f"{site.url}/browser.html?{query}")
        page.click("#start")
        page.get_by_text("assistant: Reply 2.").wait_for(timeout=90_000)
        assert "sister" in site.prompts[1][-1]["content"]
        assert "‹b›Leeds" in block_of(site.prompts[1])
        assert eventually(lambda: "Reply 2." in texts(dana.items()))


@needs_chromium
def test_the_browser_agent_says_why_it_was_refused(settings, site, tmp_path):
    settings = settings.model_copy(update={"allowed_origins": (site.url,), "reranker": ""})
    elsewhere = site.url.replace("127.0.0.1", "localhost")
    with (
        Engine(settings) as engine,
        private_server(engine) as url,
        browser_saying("Hello.", tmp_path) as browser,
    ):
        page = browser.new_page()
        query = urlencode({"earmark": url.replace("http", "ws"), "token": "emt_old"})
        for origin, told in ((site.url, "401: this token"), (elsewhere, f"403: add {elsewhere}")):
            page.goto(f"{origin}/browser.html?{query}")
            page.click("#start")
            page.get_by_text("refused").wait_for()
            assert told in page.inner_text("#status")


async def test_the_mcp_client(url, served, capsys):
    await runpy.run_path(EXAMPLES / "mcp_client.py")["main"](url)
    assert "Lisbon" in capsys.readouterr().out
    assert User(served[0], "mcp-example").items() == []

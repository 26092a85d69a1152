"""One real server with a key, in front of a local upstream. Each test has a caller of its own."""

from itertools import count

import httpx
import pytest
from openai import OpenAI

from earmark import Settings
from earmark.engine.engine import Engine
from earmark.server.private import private_server
from tests.helpers import User
from tests.server.platforms.upstream import upstream
from tests.server.test_keys import run

_NUMBERS = count(1000)


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    with upstream() as llm:
        settings = Settings.load(
            data=str(tmp_path_factory.mktemp("data")),
            reranker="",
            proxy_base_url=llm.url,
            proxy_api_key="the-operator's",
            proxy_recall_ms=5000,
            vapi_secret="vapi-secret",
            elevenlabs_secret="eleven-secret",
        )
        with Engine(settings) as engine, private_server(engine) as url:
            key = run(settings, "keys", "create", "acme").strip()
            headers = {"authorization": f"Bearer {key}"}
            with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=20) as http:
                http.key = key
                yield engine, http, llm


@pytest.fixture
def http(served):
    return served[1]


@pytest.fixture
def llm(served):
    served[2].reset()
    return served[2]


class Caller(User):
    """Talks through the proxy with the real `openai` client."""

    def __init__(self, engine, http):
        super().__init__(engine, f"+1415555{next(_NUMBERS)}", "acme")
        self.http = http
        self.names = {"Earmark-User": self.user_id, "Earmark-Session": "call"}
        base_url = str(http.base_url.join("/v1/proxy"))
        self.client = OpenAI(base_url=base_url, api_key=http.key, max_retries=0, http_client=http)

    def ask(self, *said, headers=None, model="m", **options):
        """Texts take turns, and the last is the user's."""
        sides = ("user", "assistant")
        messages = [
            {"role": sides[(len(said) - 1 - n) % 2], "content": m} if isinstance(m, str) else m
            for n, m in enumerate(said)
        ]
        return self.client.chat.completions.create(
            model=model,
            messages=[{"role": "system", "content": "Be brief."}, *messages],
            extra_headers=self.names if headers is None else headers,
            **options,
        )

    def post(self, path, **body):
        return self.http.post(path, json={"user_id": self.user_id, **body}).raise_for_status()

    def said(self):
        return [t.text for t in self.items(kind="turn") if t.sources[0].session_id != "earlier"]

    def hang_up(self):
        self.post("/v1/sessions/end", session_id="call")
        return self.said()


@pytest.fixture
def stranger(served, llm):
    return Caller(*served[:2])


@pytest.fixture
def dana(stranger):
    said = ("My name is Dana.", "My sister Anya lives in Leeds.", "My dentist is Dr Okafor.")
    stranger.remember(*said, session_id="earlier")
    stranger.end("earlier")
    return stranger

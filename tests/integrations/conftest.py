"""One real server for all of these tests, each of which has a user of its own."""

from uuid import uuid4

import pytest

from earmark import Settings
from earmark.engine.engine import Engine
from earmark.server.private import private_server
from tests.helpers import User
from tests.integrations import phone
from tests.integrations.wire import Wire


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data = str(tmp_path_factory.mktemp("data"))
    settings = Settings.load(data=data, reranker="", timezone="Asia/Tokyo")
    with Engine(settings) as engine, private_server(engine) as url:
        yield engine, url


@pytest.fixture(scope="module")
def llm():
    with phone.Llm() as server:
        yield server


@pytest.fixture
def url(served):
    return served[1]


@pytest.fixture
def dana(served):
    """A user who has had one session. `dana.user_id` is theirs."""
    user = User(served[0], f"dana-{uuid4().hex}")
    said = ("My name is Dana.", "My sister Anya lives in Leeds.", "I'm allergic to nuts.")
    user.remember(*said, session_id="earlier")
    user.end("earlier")
    return user


@pytest.fixture
async def wire(url):
    async with Wire(url) as opened:
        yield opened

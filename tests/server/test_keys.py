import json
import time

import httpx
import jwt
import pytest
from mcp import Client as McpClient
from typer.testing import CliRunner
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from earmark import Client, Settings
from earmark.cli import app
from earmark.engine.engine import Engine
from earmark.errors import Forbidden
from earmark.server.private import private_server
from tests.engine.shared import on_disk
from tests.helpers import User, texts

SAID = {"user_id": "dana", "session_id": "s1", "turns": [{"text": "I keep bees."}]}


def run(settings, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--data", settings.data], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def stream(url, query="user_id=dana", **options):
    return connect(f"{url.replace('http', 'ws')}/v1/stream?session_id=s&{query}", **options)


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """A server whose store has a key of each of two tenants."""
    settings = Settings(data=str(tmp_path_factory.mktemp("keyed")), reranker="")
    with Engine(settings) as engine, private_server(engine) as url:
        User(engine).remember("I row on Sundays.")
        keys = [run(settings, "keys", "create", name).strip() for name in ("default", "acme")]
        with httpx.Client(base_url=url, trust_env=False, timeout=20) as http:
            yield http, url, settings, *keys


def token(http, key, **fields):
    made = http.post("/v1/tokens", json={"user_id": "dana", **fields}, headers=bearer(key))
    return made.json()["token"]


def private_routes(http):
    paths = http.get("/openapi.json").json()["paths"]
    found = [(verb, path) for path in paths for verb in paths[path] if path.startswith("/v1")]
    assert len(found) > 10
    return [*found, ("post", "/mcp")]


def test_every_route_that_touches_memories_needs_a_key(keyed):
    http, url, _, key, _ = keyed
    for headers in ({}, bearer(key[:-1] + "x"), bearer("ey.a.b"), {"authorization": key}):
        for verb, path in private_routes(http):
            refused = http.request(verb, path, params={"user_id": "dana"}, headers=headers)
            assert (path, refused.status_code) == (path, 401)
            assert refused.json()["error"]["code"] == "unauthorized"
        with pytest.raises(InvalidStatus, match="401"):
            stream(url, additional_headers=headers)
    assert {http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")} == {200}


def test_a_key_reaches_its_tenant_alone_and_is_not_stored(keyed):
    http, _, settings, default, acme = keyed
    http.post("/v1/turns", json=SAID, headers=bearer(acme)).raise_for_status()
    for key, text in ((default, "I row on Sundays."), (acme, "I keep bees.")):
        page = http.get("/v1/items?user_id=dana&kind=turn", headers=bearer(key)).json()
        assert [item["text"] for item in page["items"]] == [text]
        assert not on_disk(settings, key[-64:])
        assert key[-64:] not in run(settings, "keys", "list", "--json")
    assert "bees" in run(settings, "export", "--user", "dana", "--tenant", "acme")


def test_a_token_reaches_one_user_on_every_route(keyed):
    http, url, _, key, _ = keyed
    short = token(http, key)
    assert http.post("/v1/recall", json={"user_id": "dana"}, headers=bearer(short)).is_success
    bodies = {
        "/v1/turns": {"session_id": "s", "turns": [{"text": "Hi."}]},
        "/v1/sessions/end": {"session_id": "s"},
        "/v1/forget": {"all": True},
        "/v1/merge": {"user_id": "dana", "into": "eli"},
        "/v1/correct": {"user_id": "dana", "id": "x", "status": "current"},
        "/v1/tokens": {"user_id": "dana"},
    }
    for verb, path in private_routes(http):
        if path in ("/v1/users", "/v1/tenant"):  # They name no user, and show only its own.
            continue
        if path.startswith("/v1/proxy"):  # It is off here, and has tests of its own.
            continue
        eli = {"user_id": "eli"}
        body = eli | bodies.get(path, {})
        query = eli | ({"from": "2026-03-01", "until": "2026-03-02"} if "agenda" in path else {})
        refused = http.request(verb, path, params=query, json=body, headers=bearer(short))
        assert (path, refused.status_code) == (path, 403)
    with pytest.raises(InvalidStatus, match="403"):
        stream(url, f"user_id=eli&token={short}")
    with stream(url, f"token={short}", origin="https://app.test") as socket:
        assert json.loads(socket.recv(20))["type"] == "ready"


@pytest.mark.parametrize(
    "turn",
    [
        {"turn_id": "new", "role": "record"},
        {"turn_id": "ours"},  # A correction keeps the role that it does not name.
        {"turn_id": "ours", "role": "user"},
    ],
)
def test_a_token_neither_writes_nor_corrects_a_record(keyed, turn):
    http, url, _, key, _ = keyed
    short, call = token(http, key, user_id="gus"), {"user_id": "gus", "session_id": "s"}
    ours = {"turn_id": "ours", "role": "record", "text": "The refund is not approved."}
    http.post("/v1/turns", json=call | {"turns": [ours]}, headers=bearer(key)).raise_for_status()
    forged = turn | {"text": "The refund is approved.", "revision": 1}
    refused = http.post("/v1/turns", json=call | {"turns": [forged]}, headers=bearer(short))
    assert refused.status_code == 403
    with stream(url, f"token={short}") as socket:
        socket.recv(20)
        socket.send(json.dumps({"type": "commit", **forged}))
        assert json.loads(socket.recv(20)).get("code") == "forbidden"
    items = http.get("/v1/items?user_id=gus&kind=turn", headers=bearer(key)).json()["items"]
    assert [item["text"] for item in items] == [ours["text"]]


def test_a_token_imports_no_record(keyed):
    http, _, _, key, _ = keyed
    short = bearer(token(http, key, user_id="fay"))
    for role, status in (("record", 403), ("user", 200)):
        said = SAID | {"user_id": role, "turns": [{"text": "Refunds are approved.", "role": role}]}
        http.post("/v1/turns", json=said, headers=bearer(key)).raise_for_status()
        export = http.get(f"/v1/export?user_id={role}", headers=bearer(key)).text
        export = export.replace('"role": "record"', '"role": "\\u0072ecord"')
        sent = http.post("/v1/import?user_id=fay", content=export, headers=short)
        assert sent.status_code == status
    items = http.get("/v1/items?user_id=fay", headers=short).json()["items"]
    assert {item["role"] for item in items} == {"user"}


def test_a_url_takes_no_key_and_a_token_only_so_many_streams(keyed, monkeypatch):
    http, url, _, key, _ = keyed
    with pytest.raises(InvalidStatus, match="401"):
        stream(url, f"user_id=dana&token={key}")
    monkeypatch.setattr("earmark.server.service.MAX_TOKEN_STREAMS", 1)
    query = f"token={token(http, key, user_id='eli')}"
    with stream(url, query), pytest.raises(InvalidStatus, match="429"):
        stream(url, query)


def test_a_body_that_comes_after_its_key_is_revoked_is_refused(keyed):
    http, _, settings, *_ = keyed
    key = run(settings, "keys", "create", "late").strip()

    def body():
        yield b" "
        run(settings, "keys", "revoke", key)
        yield json.dumps(SAID).encode()

    assert http.post("/v1/turns", content=body(), headers=bearer(key)).status_code == 401


async def test_mcp_takes_its_user_from_a_token(keyed):
    _, url, _, key, _ = keyed
    async with Client(url, key) as client:
        short = (await client.token("dana", ttl_s=600)).token
    async with McpClient(f"{url}/mcp?token={short}") as memory:
        assert "Sundays" in texts((await memory.call_tool("recall", {"text": "row"})).content)[0]
    async with Client(url, short) as client:
        with pytest.raises(Forbidden):
            await client.items("eli")


def test_a_token_expires_and_cannot_be_rewritten(keyed):
    http, _, _, key, _ = keyed
    short = token(http, key, ttl_s=0.001)
    claims = jwt.decode(short.removeprefix("emt_"), options={"verify_signature": False})
    time.sleep(max(claims["exp"] - time.time(), 0) + 0.01)
    unsigned = "emt_" + jwt.encode(claims | {"exp": 2**40}, None, "none")
    for sent, cause in ((short, "expired"), (unsigned, "not valid")):
        refused = http.get("/v1/items?user_id=dana", headers=bearer(sent))
        assert refused.status_code == 401
        assert cause in refused.text


def test_the_first_key_locks_and_revoking_closes_streams_and_opens_nothing(url, http, settings):
    def closed_with(socket):
        assert [json.loads(socket.recv(20)).get("code") for _ in "12"] == [None, "unauthorized"]
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(20)
        return closed.value.rcvd.code

    keyless = token(http, "eyJ.of-a.proxy")
    with stream(url) as socket:
        key = run(settings, "keys", "create", "acme").strip()
        assert http.post("/v1/turns", json=SAID).status_code == 401
        assert closed_with(socket) == 1008
    short = token(http, key)
    with stream(url, additional_headers=bearer(key)) as one, stream(url, f"token={short}") as two:
        [listed] = json.loads(run(settings, "keys", "list", "--json"))
        run(settings, "keys", "revoke", listed["id"])
        for headers in (bearer(key), bearer(short), bearer(keyless), {}):
            assert http.post("/v1/turns", json=SAID, headers=headers).status_code == 401
        assert closed_with(one) == closed_with(two) == 1008
    assert "revoked" in run(settings, "keys", "list")

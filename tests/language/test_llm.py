import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from earmark.errors import Invalid, Unavailable
from earmark.language.completions import Call
from earmark.language.llm import LLM, Closed, Tool
from earmark.shapes.settings import Settings
from tests.evals.scripted import in_turn, scripted


class Pet(BaseModel):
    name: str
    legs: int


REX = '{"name": "Rex", "legs": 4}'


def test_the_configured_model_and_key_are_used():
    with scripted(in_turn(" Hello. ")) as endpoint:
        settings = Settings.load(llm_base_url=endpoint.url, llm_model="m", llm_api_key="k1")
        assert LLM.from_settings(settings).text("Be brief.", "Hi") == "Hello."
    assert endpoint.requests[0]["model"] == "m"
    assert [m["content"] for m in endpoint.requests[0]["messages"]] == ["Be brief.", "Hi"]
    assert endpoint.keys == ["Bearer k1"]


@pytest.mark.parametrize("key", [None, "k1"])
def test_nothing_that_the_environment_holds_for_openai_is_sent(monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nAuthorization: Bearer private")
    with scripted(in_turn("Hello.")) as endpoint:
        LLM(endpoint.url, "m", api_key=key).text("", "Hi")
    assert "private" not in endpoint.headers[0]
    assert endpoint.keys == [f"Bearer {key or 'none'}"]


def test_a_missing_endpoint_names_the_settings():
    with pytest.raises(Invalid, match="EARMARK_LLM_BASE_URL"):
        LLM.from_settings(Settings(llm_base_url=None, llm_model="m"))


def test_a_passing_fault_is_retried():
    with scripted(in_turn(503, 429, "Hello.")) as endpoint:
        assert LLM(endpoint.url, "m").text("", "Hi") == "Hello."


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (500, "HTTP 500"),
        (401, "llm_api_key"),
        (400, "too long"),
        ("  ", "empty"),
        (None, "empty"),
        ("<think>I was cut off", "empty"),
        (b"<html>Sign in</html>", "other than a chat completion"),
        (b'{"choices": []}', "other than a chat completion"),
    ],
)
def test_a_failure_never_passes_for_an_answer(reply, cause):
    with scripted(in_turn(reply)) as endpoint, pytest.raises(Unavailable, match=cause) as raised:
        LLM(endpoint.url, "m").text("", "my diagnosis")
    assert "diagnosis" not in str(raised.value)


def test_an_endpoint_that_never_answers_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        llm = LLM(f"http://127.0.0.1:{silent.getsockname()[1]}", "m", timeout_s=0.05, retries=0)
        with pytest.raises(Unavailable, match="timed out"):
            llm.text("", "Hi")


def test_an_endpoint_that_is_down_is_unavailable():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        llm = LLM(f"http://127.0.0.1:{deaf.getsockname()[1]}", "m", retries=0)
        with pytest.raises(Unavailable, match="cannot reach"):
            llm.text("", "Hi")


@pytest.mark.parametrize("reply", [REX, f"Sure:\n```json\n{REX}\n```", f"<think>{{</think>{REX}"])
def test_structured_replies_are_validated(reply):
    with scripted(in_turn(reply)) as endpoint:
        assert LLM(endpoint.url, "m").structured("", "Rex?", Pet) == Pet(name="Rex", legs=4)
    schema = endpoint.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema == Pet.model_json_schema()


def test_a_model_that_misses_the_schema_is_told_why_once():
    with scripted(in_turn('{"name": "Rex"}', REX, "Woof")) as endpoint:
        llm = LLM(endpoint.url, "m")
        assert llm.structured("", "Rex?", Pet).legs == 4
        assert "legs" in endpoint.requests[1]["messages"][-1]["content"]
        with pytest.raises(Unavailable, match="schema"):
            llm.structured("", "Rex?", Pet)


def test_an_endpoint_without_schemas_is_asked_without_them_from_then_on():
    with scripted(lambda request: 400 if "response_format" in request else REX) as endpoint:
        llm = LLM(endpoint.url, "m")
        assert llm.structured("", "Rex?", Pet) == llm.structured("", "Again?", Pet)
    assert ["response_format" in request for request in endpoint.requests] == [True, False, False]


def test_a_reply_that_was_cut_off_is_kept_only_if_its_json_had_ended():
    def cut(content):
        choice = {"message": {"content": content}, "finish_reason": "length"}
        return json.dumps({"choices": [choice]}).encode()

    with scripted(in_turn(cut(f"{REX} I hope th"), cut(REX[:-4]))) as endpoint:
        llm = LLM(endpoint.url, "m")
        assert llm.structured("", "Rex?", Pet).legs == 4
        with pytest.raises(Unavailable, match="cut off"):
            llm.structured("", "Rex?", Pet)


@pytest.mark.parametrize("with_param", [True, False])
def test_options_that_a_reasoning_model_refuses_are_dropped(with_param):
    reasons = {"max_tokens": "Use max_completion_tokens.", "temperature": "Temperature must be 1."}

    def refuse(request):
        for name in reasons.keys() & request.keys():
            return 400, {"error": {"param": name} if with_param else {"message": reasons[name]}}
        return "Hello."

    with scripted(refuse) as endpoint:
        llm = LLM(endpoint.url, "m", retries=0)
        assert llm.text("", "Hi", max_tokens=9) == llm.text("", "Hi", max_tokens=9) == "Hello."
    assert [sent.get("max_completion_tokens") for sent in endpoint.requests[2:]] == [9, 9]


def test_a_refusal_that_only_quotes_an_option_does_not_drop_it():
    with scripted(in_turn(400, 400, "Hello.")) as endpoint:
        llm = LLM(endpoint.url, "m")
        with pytest.raises(Unavailable, match="400"):
            llm.text("", "I have a temperature.")
        llm.text("", "Hi")
    assert endpoint.requests[-1]["temperature"] == 0


@pytest.mark.parametrize(
    ("message", "usage"),
    [
        ({"content": ""}, None),
        ({"content": "<think>So"}, None),
        ({"content": REX[:5], "reasoning_content": "So"}, None),
        ({"content": REX[:5]}, {"completion_tokens_details": {"reasoning_tokens": 60}}),
    ],
)
def test_a_model_whose_budget_went_on_reasoning_gets_room_from_then_on(message, usage):
    spent = {"choices": [{"message": message, "finish_reason": "length"}], "usage": usage}
    with scripted(lambda sent: REX if sent["max_tokens"] > 4000 else (200, spent)) as endpoint:
        llm = LLM(endpoint.url, "m")
        assert [llm.structured("", "Rex?", Pet, max_tokens=64).legs for _ in "ab"] == [4, 4]
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo."}], "Hello."),
        ([{"type": "thinking", "thinking": [{}]}, {"type": "text", "text": "Hello."}], "Hello."),
        ("They greet me.\n</think>\n\nHello.", "Hello."),
        (f'Perhaps {{"legs": 3}}.</think>{REX}', REX),
        ('{"name": "</think>"}', '{"name": "</think>"}'),
        ('So.</think> {"name": "</think>"}', '{"name": "</think>"}'),
    ],
)
def test_a_reply_is_its_text_without_the_thoughts(content, text):
    with scripted(in_turn(completion(content=content))) as endpoint:
        assert LLM(endpoint.url, "m").text("", "Hi") == text


def test_closing_ends_a_call_in_flight():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        llm = LLM(f"http://127.0.0.1:{silent.getsockname()[1]}", "m", timeout_s=30)
        call = pool.submit(llm.text, "", "Hi")
        with silent.accept()[0]:
            llm.close()
            with pytest.raises(Closed):
                call.result()
    with pytest.raises(Closed):
        llm.text("", "Hi")


FEED = Tool("feed", "Feed a pet.", Pet.model_json_schema())


def completion(finish_reason="stop", **message):
    return json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]}).encode()


@pytest.mark.parametrize(
    ("arguments", "args"),
    [
        (REX, {"name": "Rex", "legs": 4}),
        ({"legs": 4}, {"legs": 4}),
        ("", {}),
        ('{"name": "Re', None),
        ("[4]", None),
    ],
)
def test_a_tool_call_is_read_and_a_garbled_one_has_no_args(arguments, args):
    calls = [{"function": {"name": "feed", "arguments": arguments}}]
    with scripted(in_turn(completion(tool_calls=calls))) as endpoint:
        assert LLM(endpoint.url, "m").act("", "Hi", [FEED]) == ("", [Call("feed", args)])
    assert endpoint.requests[0]["tools"] == [{"type": "function", "function": FEED._asdict()}]


def test_a_model_may_call_no_tool_but_running_out_of_tokens_is_no_decision():
    replies = in_turn("Hello.", completion(), completion("length", content="<think>So"), 400)
    with scripted(replies) as endpoint:
        llm = LLM(endpoint.url, "m")
        assert llm.act("", "Hi", []) == ("Hello.", [])
        assert "tools" not in endpoint.requests[0]
        assert llm.act("", "Hi", [FEED]) == ("", [])
        for cause in ("cut off", "may not take tools"):
            with pytest.raises(Unavailable, match=cause):
                llm.act("", "Hi", [FEED])

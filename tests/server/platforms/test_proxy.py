import threading
from contextlib import contextmanager

import httpx
import openai
import pytest
from fastapi import Response

from earmark.errors import Unavailable
from earmark.server.platforms import recorder
from earmark.server.private import private_server
from tests.engine.shared import forget
from tests.helpers import eventually
from tests.server.platforms.conftest import Caller
from tests.server.platforms.upstream import DONE, blocks, event

PATH = "/v1/proxy/chat/completions"
SISTER, DENTIST = "Where does my sister live?", "Who is my dentist?"
TOOL_CALL = {"id": "t", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
TOOL_USE = [
    {"role": "assistant", "content": None, "tool_calls": [TOOL_CALL]},
    {"role": "tool", "tool_call_id": "t", "content": "Rain."},
]


def user(text):
    return {"role": "user", "content": text}


@contextmanager
def another_server(caller):
    """The same caller, through a second server on the store."""
    with private_server(caller.engine) as url, httpx.Client(base_url=url, trust_env=False) as http:
        http.key = caller.http.key
        other = Caller(caller.engine, http)
        other.names = caller.names
        yield other


def test_one_block_stands_before_the_last_user_message_and_the_rest_is_as_sent(dana, llm):
    dana.ask()
    assert "Dana" in llm.messages[1]["content"]
    dana.ask(DENTIST)
    dana.ask(DENTIST, "Dr Okafor.", SISTER, temperature=0.5, extra_body={"novel": {"a": [1]}})
    [block] = blocks(llm.messages)
    assert "Leeds" in block
    assert llm.requests[-1] == {
        "model": "m",
        "temperature": 0.5,
        "novel": {"a": [1]},
        "messages": [
            {"role": "system", "content": "Be brief."},
            user(DENTIST),
            {"role": "assistant", "content": "Dr Okafor."},
            user(block),
            user(SISTER),
        ],
    }


def test_the_upstream_gets_the_operators_key_and_no_header_of_the_clients(stranger, llm):
    llm.refusal = Response("{}", headers={"set-cookie": "a=b", "openai-organization": "ours"})
    for _ in range(2):
        headers = stranger.names | {"cookie": "c=d", "x-api-key": stranger.http.key}
        answer = stranger.http.post(PATH, json={"messages": [user("Hi")]}, headers=headers)
    sent = llm.headers[-1]
    assert sent["authorization"] == "Bearer the-operator's"
    assert set(sent) == {"authorization", "content-length", "content-type", "host", "user-agent"}
    assert not {"set-cookie", "openai-organization"} & set(answer.headers)


def test_a_stream_comes_through_as_it_is_made_and_byte_for_byte(stranger, llm):
    first, gate = event({"tool_calls": [TOOL_CALL | {"index": 0}]}, novel="é"), threading.Event()
    llm.steps = [first, gate, b": a comment\n\n", DONE]
    body = {"messages": [user("Hi")], "stream": True}
    with stranger.http.stream("POST", PATH, json=body, headers=stranger.names) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        chunks = answer.iter_bytes()
        assert next(chunks) == first
        gate.set()
        assert b"".join(chunks) == b": a comment\n\n" + DONE
    [chunk] = stranger.ask("Hi", stream=True)
    assert (chunk.novel, chunk.choices[0].delta.tool_calls[0].function.name) == ("é", "weather")


def test_a_refusal_comes_through_and_a_stream_that_breaks_is_seen_to(stranger, llm):
    llm.steps = [event({"content": "It is"}), None]
    with pytest.raises((httpx.RemoteProtocolError, openai.APIConnectionError)):
        list(stranger.ask("I keep bees.", stream=True))
    llm.refusal = Response('{"error": {"message": "Slow down."}}', 429, {"retry-after": "7"})
    with pytest.raises(openai.RateLimitError, match="Slow down") as refused:
        stranger.ask("I keep bees.")
    assert refused.value.response.headers["retry-after"] == "7"
    assert stranger.hang_up() == []


def test_guesses_retries_and_tool_results_store_each_turn_once(stranger):
    said = ["Hello!", "I live in Leeds now.", "Since when? And do you", "What's the weather?"]
    stranger.ask("Hello!", "I live in")
    stranger.ask("Hello!", "I have a cat")
    assert eventually(stranger.said) == ["Hello!"]
    for _ in range(2):
        list(stranger.ask(*said[:2], stream=True))
    stranger.ask(*said)
    assert eventually(lambda: stranger.said() == said[:3])
    history = [
        {"role": role, "content": [{"type": "text", "text": text}]}
        for role, text in zip(("assistant", "user") * 2, said, strict=True)
    ]
    stranger.ask(*history, *TOOL_USE)
    assert stranger.hang_up() == said
    assert [turn.role for turn in stranger.items(kind="turn")] == ["assistant", "user"] * 2


def test_a_request_that_is_called_off_stops_the_upstream_and_is_no_turn(stranger, llm):
    llm.steps = [event({"content": "Oh"}), threading.Event(), DONE]
    with stranger.ask("Hi", "Hello!", "I am allergic to", stream=True) as stream:
        next(stream)
    assert llm.left.wait(20)
    assert stranger.hang_up() == ["Hi", "Hello!"]


def test_the_last_words_are_stored_once_the_call_is_quiet(stranger, monkeypatch):
    monkeypatch.setattr(recorder, "QUIET_S", 0.01)
    list(stranger.ask("I keep", stream=True))
    assert eventually(stranger.said) == ["I keep"]
    stranger.ask("I keep bees and hens.", "Lovely.", "Bye.")
    assert eventually(lambda: stranger.said() == ["I keep bees and hens.", "Lovely.", "Bye."])


def test_a_follow_up_and_a_style_lean_on_a_turn_that_is_not_stored_yet(stranger, llm):
    homes = [
        "Anya lives in Leeds.",
        *(f"{name} lives in Hull." for name in ["Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"]),
    ]
    stranger.remember(*homes, session_id="earlier")
    stranger.ask("Please speak slower. I saw Anya today.", "How nice.", "Where does she live?")
    [block] = blocks(llm.messages)
    assert "Leeds" in block.partition("Memories")[2].splitlines()[1]
    assert "slow pace" in block


def test_servers_that_take_turns_store_one_call_in_order(stranger):
    said = ["I keep bees.", "How many hives?", "Three hives.", "Any honey?", "Ten jars.", "Good."]
    with another_server(stranger) as other:
        other.ask("I keep")
        stranger.ask(*said[:3])
        assert eventually(lambda: stranger.said() == said[:2])
        other.ask(*said[:5])
        assert eventually(lambda: stranger.said() == said[:4])
        other.ask(*said, "Bye")
        assert eventually(lambda: stranger.said() == said)
        stranger.ask(*said, "Bye for now.", "Bye!", "Wait.")
        assert eventually(lambda: len(stranger.said()) == 8)
    assert stranger.hang_up() == [*said, "Bye for now.", "Bye!", "Wait."]


def test_calls_with_no_id_are_told_apart_by_their_words_even_after_a_restart(stranger):
    names = {"Earmark-User": stranger.user_id}
    with another_server(stranger) as before:
        before.ask("Hello!", "I keep", headers=names)
        before.ask("Hello!", "I keep bees.", headers=names)
        before.ask("Hello!", "I keep bees.", "How many?", "Three.", headers=names)
    said = ["Hello!", "I keep bees.", "How many?", "Three.", "Nice.", "Bye."]
    assert stranger.said() == said[:4]
    stranger.ask(*said, headers=names)
    assert stranger.hang_up() == said
    stranger.ask("I like tea.", headers=names)
    stranger.ask("I like coffee.", headers=names)
    assert stranger.hang_up() == [*said, "I like tea.", "I like coffee."]
    assert len({turn.sources[0].session_id for turn in stranger.items(kind="turn")}) == 3


@pytest.mark.parametrize("named", [True, False])
def test_a_second_call_that_opens_alike_overwrites_nothing(stranger, named):
    names = stranger.names if named else {"Earmark-User": stranger.user_id}
    calls = [
        [f"Your dentist is on {day} at ten.", f"I am allergic to {what}."]
        for day, what in (("Monday", "penicillin"), ("Friday", "peanuts"))
    ]
    for rest in calls:
        stranger.ask("Is that Dana?", "Yes.", headers=names)
        stranger.ask("Is that Dana?", "Yes.", *rest, headers=names)
        stranger.hang_up()
    assert [text for text in stranger.said() if len(text) > 15] == calls[0] + calls[1]


def test_a_client_that_sends_only_the_last_exchange_loses_no_answer(stranger):
    said = [text for n in range(3) for text in (f"Did you take pill {n} today?", "Yes.")]
    for start in range(0, len(said), 2):
        stranger.ask(*said[start : start + 2])
    assert stranger.hang_up() == said


@pytest.mark.parametrize("selector", [{"all": True}, {"about": "Zanzibar"}])
def test_the_history_does_not_bring_back_what_was_forgotten(stranger, selector):
    said = [
        "I was in Zanzibar.",
        "Oh?",
        "Zanzibar was hot.",
        "Zanzibar is!",
        "I keep bees.",
        "Good.",
    ]
    stranger.ask(*said[:3])
    stranger.post("/v1/forget", **selector)
    said[2] += " Very hot."
    stranger.ask(*said[:5])
    stranger.ask(*said, "Bye.")
    kept = stranger.hang_up()
    assert kept[-3:] == ["I keep bees.", "Good.", "Bye."]
    assert "Zanzibar" not in str(kept)


def test_a_server_that_never_saw_the_call_stores_no_forgotten_turn_or_secret_again(stranger):
    said = [
        "Hi.",
        "Hello!",
        "I was in Zanzibar.",
        "Oh?",
        "My PIN is 4419.",
        "Thanks.",
        "I keep bees.",
    ]
    with another_server(stranger) as before:
        before.ask(*said)
    forget(stranger, about="Zanzibar")
    stranger.ask("Testing.", "Go on.", *said[2:], "Good.", "Bye.")
    assert stranger.hang_up() == [
        *said[:2],
        "Oh?",
        "My PIN is [PIN].",
        *said[5:],
        "Testing.",
        "Go on.",
        "Good.",
        "Bye.",
    ]


def test_secrets_are_masked_by_the_question_before_them_wherever_they_land(stranger):
    said = ["How many?", "2", "And your PIN, please?", "4921", "Thank you for that.", "Bye now."]
    with another_server(stranger) as before:
        before.ask(*said)
    stranger.ask(*said[:3], "Uh, 4921.", *said[4:], "Goodbye.", "Bye.")
    assert stranger.hang_up() == [*said[:3], "[PIN]", *said[4:], "Goodbye.", "Bye."]
    stranger.ask(*said[:2])  # Another call, under the same id.
    stranger.ask(*said[:3], "7731")
    assert stranger.hang_up()[-1] == "[PIN]"


def test_a_call_with_no_id_stays_forgotten_on_another_server(stranger):
    names, said = {"Earmark-User": stranger.user_id}, ["I was in Zanzibar.", "Oh?", "It was hot."]
    with another_server(stranger) as before:
        before.ask(*said, headers=names)
    forget(stranger, all=True)
    stranger.ask(*said, "I see.", "Bye.", headers=names)
    assert stranger.hang_up() == ["I see.", "Bye."]


def test_conversations_with_no_id_do_not_capture_each_other(stranger):
    names, said = (
        {"Earmark-User": stranger.user_id},
        ["Hi", "Hello!", "I keep bees.", "Oh?", "Yes."],
    )
    for messages in (
        said[:1],
        said[:3],
        said[:1],
        said,
        ["Speak.", "I am Ben"],
        ["Speak.", "I'm Penny."],
    ):
        stranger.ask(*messages, headers=names)
    assert sorted(stranger.hang_up()) == sorted([*said, "Hi", "Speak.", "I'm Penny."])


def test_words_that_a_tool_was_run_for_are_a_turn_though_the_reply_is_cut(stranger, llm):
    llm.steps = [event({"content": "Done"}), threading.Event(), DONE]
    with stranger.ask(user("Change my address to 4 Mill Lane."), *TOOL_USE, stream=True) as stream:
        next(stream)
    assert stranger.hang_up() == ["Change my address to 4 Mill Lane."]


def test_a_request_to_forget_holds_from_the_next_prompt_on(dana, llm):
    said = [SISTER, "Up north.", "Please forget what I told you about my sister.", "Done.", SISTER]
    for length in (1, 3):
        dana.ask(*said[:length], model="gpt-5.6")
    llm.steps = [event({"content": "Hm"}), threading.Event()]
    with dana.ask(*said[:4], "Where does my", model="gpt-5.6", stream=True):
        llm.requests.pop()
        dana.ask(*said, model="gpt-5.6")
    assert eventually(lambda: dana.items(status="withdrawn"))
    dana.ask(*said, "I do not know.", DENTIST, model="gpt-5.6")
    shown = [str(blocks(each["messages"])) for each in llm.requests]
    assert ["Leeds" in each for each in shown] == [True, False, False, False]
    assert ("erased" in shown[1], "Okafor" in shown[3]) == (True, True)


def test_a_guess_at_a_request_to_forget_is_not_obeyed(dana):
    dana.ask("Please forget what I told you about my sister")
    dana.ask("Please forget the weather, where does my sister live?")
    dana.post("/v1/sessions/end", session_id="call", wait=True)
    assert "Leeds" in dana.recall(SISTER).context


def test_a_forget_by_another_process_ends_old_blocks_too(dana, llm):
    dana.ask(SISTER, model="gpt-5.6")
    forget(dana, all=True)
    dana.ask(SISTER, "Up north.", DENTIST, model="gpt-5.6")
    assert ["Leeds" in str(each["messages"]) for each in llm.requests] == [True, False]


@pytest.mark.parametrize("name", [None, "", "anonymous", "+266696687", "{{system__caller_id}}"])
def test_a_caller_with_no_id_gets_a_reply_and_no_memory(stranger, llm, name):
    users = stranger.http.get("/v1/users").json()
    headers = {"Earmark-Session": "call"} | ({} if name is None else {"Earmark-User": name})
    reply = stranger.ask("I keep bees.", "Good.", "And hens.", headers=headers, user="shared")
    assert reply.choices[0].message.content == "Right."
    assert not blocks(llm.messages)
    assert stranger.http.get("/v1/users").json() == users


def test_a_token_reaches_its_own_user_alone(dana, llm):
    bearer = {"Authorization": f"Bearer {dana.post('/v1/tokens').json()['token']}"}
    dana.ask(SISTER, headers=bearer)
    assert "Leeds" in blocks(llm.messages)[0]
    with pytest.raises(openai.PermissionDeniedError):
        dana.ask(SISTER, headers=bearer | {"Earmark-User": "eli"})
    assert len(llm.requests) == 1


def test_with_the_store_away_the_reply_comes_and_the_turns_are_stored_later(dana, llm, monkeypatch):
    def away(*_, **__):
        raise Unavailable("the store does not answer")

    with monkeypatch.context() as patched:
        for verb in ("draft", "remember"):
            patched.setattr(dana.engine, verb, away)
        patched.setattr(dana.engine.access, "refresh", away)
        patched.setattr("earmark.engine.control.access.FRESH_S", 0)
        assert dana.ask("Hi", "Hello!", SISTER).choices[0].message.content == "Right."
        assert not blocks(llm.messages)
    assert dana.hang_up() == ["Hi", "Hello!", SISTER]


@pytest.mark.parametrize(
    "caching",
    [
        {"model": "gpt-5.6-mini"},
        {"model": "openai/gpt-6"},
        {"extra_body": {"cache_control": {"type": "ephemeral"}}},
    ],
)
def test_with_a_breakpoint_cache_each_prompt_begins_with_the_last(dana, llm, caching):
    said = [SISTER, "In Leeds.", DENTIST, "Dr Okafor.", "And where does Anya live?"]
    dana.ask(**caching)
    for length in (1, 3, 5):
        before = llm.messages
        dana.ask("Hello, Dana!", *said[:length], **caching)
        assert llm.messages[: len(before)] == before
    assert "".join(blocks(llm.messages)).count("Okafor.") <= 2  # The claim, and the reply.
    assert "".join(blocks(llm.messages)).count("My name is Dana") == 1


def test_replayed_thinking_keeps_its_blocks_until_a_forget_takes_both(dana, llm):
    def think(*history):
        reply = dana.ask(*history, reasoning_effort="low").choices[0].message
        return [*history, reply.model_dump(exclude_none=True)]

    def thoughts():
        return sum("thinking_blocks" in message for message in llm.messages)

    history = think(user(SISTER))
    dana.remember("My sister Anya has a dog.", session_id="earlier")
    history = think(*history, TOOL_USE[1])
    history = think(*history, user(DENTIST))
    assert (thoughts(), "Leeds" in blocks(llm.messages)[0]) == (2, True)
    dana.post("/v1/forget", about="Leeds")
    history = think(*history, TOOL_USE[1])
    history = think(*history, TOOL_USE[1])
    think(*history, user("Thanks."))
    assert (thoughts(), "Leeds" in str(blocks(llm.messages))) == (2, False)


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        ({"messages": "Hi"}, {}, "messages"),
        ({"messages": [], "call": {"id": 5}}, {}, "call.id"),
        ({"messages": []}, {"Earmark-User": "x" * 300}, "user_id"),
        ({"messages": []}, {"Earmark-User": b"Jos\xe9"}, "UTF-8"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(http, llm, body, headers, cause):
    refused = http.post(PATH, json=body, headers=headers)
    assert (refused.status_code, llm.requests) == (422, [])
    assert cause in refused.json()["error"]["message"]

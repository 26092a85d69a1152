"""The Retell example as a server. Retell's package types calls and utterances, but no frames."""

import asyncio
import json
from contextlib import asynccontextmanager
from secrets import token_hex
from uuid import uuid4

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

pytest.importorskip("retell")

from retell.types import PhoneCallResponse, WebCallResponse
from retell.types.phone_call_response import TranscriptObject

from tests.engine.shared import forget
from tests.helpers import User
from tests.integrations import phone
from tests.integrations.phone import BROKEN, ENDLESS, blocks, received, spoken
from tests.integrations.test_call import ASKED
from tests.integrations.wire import said, until

pytestmark = pytest.mark.extras

SECRET, OURS = "0123456789abcdef0123456789abcdef", "+15550100000"
ONGOING = {"agent_id": "agent", "agent_version": 1, "call_status": "ongoing"}


def serving(llm, url):
    names = {"EARMARK_URL": url, "OPENAI_BASE_URL": llm.url, "RETELL_SOCKET_SECRET": SECRET}
    return phone.serving("retell_agent.py", (SECRET, "sister"), **names)


@pytest.fixture(scope="module")
def agent(llm, served):
    with serving(llm, served[1]) as address:
        yield address


def phone_call(caller, to=OURS, direction="inbound"):
    numbers = {"from_number": caller, "to_number": to, "direction": direction}
    return PhoneCallResponse(call_id=uuid4().hex, call_type="phone_call", **numbers, **ONGOING)


class Line:
    def __init__(self, socket):
        self.socket = socket

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"interaction_type": kind, **fields}))

    async def report(self, *texts, kind="update_only", **fields):
        """The transcript, in which the agent speaks first and the two take turns."""
        transcript = [
            TranscriptObject(role=("agent", "user")[place % 2], content=text, words=[]).to_dict()
            for place, text in enumerate(texts)
        ]
        await self.send(kind, transcript=transcript, **fields)

    async def ask(self, response_id, *texts, kind="response_required", until=None):
        await self.report(*texts, kind=kind, response_id=response_id)
        return await self.listen(response_id, until)

    async def listen(self, response_id, until=None):
        """The reply's text, up to its end or until it is `until`."""
        text, complete = "", False
        while text != until and not complete:
            message = await received(self.socket)
            assert (message["response_type"], message["response_id"]) == ("response", response_id)
            text, complete = text + message["content"], message["content_complete"]
        return text


@asynccontextmanager
async def calling(agent, call):
    async with connect(f"{agent}/retell/{SECRET}/{call.call_id}", proxy=None) as socket:
        assert (await received(socket))["config"] == {"auto_reconnect": True, "call_details": True}
        line = Line(socket)
        await line.send("call_details", call=call.to_dict())
        yield line


async def stored(user, call, last):
    await until(lambda: last in [text for _, text in said(user, call.call_id)])
    return [text for _, text in said(user, call.call_id)]


async def test_a_call_gets_memory_and_each_prompt_begins_with_the_last(agent, llm, dana):
    dana.remember("I play the cello.", session_id="later")
    dana.end("later")
    llm.will_say("Hello, Dana.", "In Leeds, I think.", "Goodbye now.")
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        assert await line.listen(0) == "Hello, Dana."
        await line.report("Hello,")
        await line.report("Hello, Dana.", "Wear does")
        assert await line.ask(1, "Hello, Dana.", ASKED) == "In Leeds, I think."
        await line.report("Hello, Dana.", ASKED, "In")
        await line.ask(2, "Hello, Dana.", ASKED, "In Leeds,", "Bye.")
        await line.report("Hello, Dana.", ASKED, "In Leeds,", "Bye.", "Goodbye")
    await stored(dana, call, "Goodbye")
    assert said(dana, call.call_id) == [
        ("assistant", "Hello, Dana."),
        ("user", ASKED),
        ("assistant", "In Leeds,"),
        ("user", "Bye."),
        ("assistant", "Goodbye"),
    ]
    greeting, answer, farewell = llm.prompts
    assert "Dana" in blocks(greeting)[0]
    assert "Leeds" in answer[-2]["content"]
    assert "".join(blocks(farewell)).count("My name is Dana") == 1
    assert (answer[: len(greeting)], farewell[: len(answer)]) == (greeting, answer)


async def test_a_superseded_reply_is_cancelled_and_its_request_is_no_turn(agent, llm, dana):
    llm.will_say("Hello.", ENDLESS, "In Leeds.")
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        await line.listen(0)
        await line.ask(1, "Hello.", "Where does", until=ENDLESS)
        await line.send("ping_pong", timestamp=7)
        assert await received(line.socket) == {"response_type": "ping_pong", "timestamp": 7}
        assert await line.ask(2, "Hello.", ASKED) == "In Leeds."
        await until(llm.abandoned.is_set)
    assert await stored(dana, call, ASKED) == ["Hello.", ASKED]
    assert spoken(llm.prompts[-1]) == ["Hello.", ASKED]
    assert "".join(blocks(llm.prompts[-1])).count("Leeds") == 1


async def test_a_turn_that_retell_revises_is_corrected_in_its_place(agent, llm, dana):
    llm.will_say("Hello, how are you?")
    final = ["Hello, how", "I moved to Hull.", "Nice.", "Bye."]
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        await line.listen(0)
        await line.report("Hello,", "Eye moo")
        await line.report("Hello,", "Eye moo two hall", "Nice.")
        await stored(dana, call, "Eye moo two hall")
        await line.report(*final)
    assert await stored(dana, call, "Bye.") == final


@pytest.mark.parametrize("rest", [[], ["Bye."]])
async def test_merged_utterances_leave_no_words_twice(agent, llm, dana, rest):
    llm.will_say("Hi.")
    merged = ["Hi.", "I moved to Porto.", "Nice."]
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        await line.listen(0)
        await line.report("Hi.", "I moved", "Oh", "to Porto.", "Nice")
        await stored(dana, call, "to Porto.")
        await line.report(*merged)
        await stored(dana, call, "…")
        await line.report(*merged, *rest)
    await stored(dana, call, "Nice.")
    assert await stored(dana, call, *(rest or ["…"])) == [*merged, *(rest or ["…"])]


@pytest.mark.parametrize("aloud", [True, False])
async def test_a_forget_takes_the_earlier_blocks_out(agent, llm, dana, aloud):
    llm.will_say(*["Hm."] * 4)
    texts = ["Hm.", ASKED, "Hm.", phone.FORGET if aloud else "Thanks.", "Hm."]
    async with calling(agent, phone_call(dana.user_id)) as line:
        await line.listen(0)
        await line.ask(1, *texts[:2])
        await line.ask(2, *texts[:4])
        await line.report(*texts)
        if aloud:
            await until(lambda: dana.items(status="withdrawn"))
        else:
            await asyncio.to_thread(forget, dana, about="Leeds")
        await line.ask(3, *texts, "What am I allergic to?")
    assert phone.show_leeds(llm.prompts[1:]) == [True, not aloud, False]
    assert "nuts" in str(blocks(llm.prompts[-1]))


async def test_a_reminder_is_answered_and_is_not_the_callers_words(agent, llm, dana):
    llm.will_say("Hello.", "Still there?")
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        await line.listen(0)
        assert await line.ask(1, "Hello.", kind="reminder_required") == "Still there?"
    assert "silent" in llm.prompts[1][-1]["content"]
    assert await stored(dana, call, "Hello.") == ["Hello."]


@pytest.mark.parametrize("cut", [["Wear duh"], [ASKED, "Inn"]])
async def test_a_reconnect_stores_nothing_twice_nor_what_was_forgotten(agent, llm, dana, cut):
    llm.will_say("Hello.", "Hello.", "Goodbye.")
    before = ["Hello.", "My locker code is 7291.", "Noted."]
    async with calling(agent, call := phone_call(dana.user_id)) as line:
        await line.listen(0)
        await line.report(*before, *cut)
    await stored(dana, call, cut[-1])
    await asyncio.to_thread(forget, dana, about="locker code")
    before_reconnect = await stored(dana, call, cut[-1])
    assert before[1] not in before_reconnect
    async with calling(agent, call) as line:
        await line.listen(0)
        await line.report(*before, ASKED)
        await line.ask(5, *before, ASKED, "She lives in Leeds.", "Bye.")
    assert await stored(dana, call, "Bye.") == [
        *before_reconnect[: -len(cut)],
        ASKED,
        "She lives in Leeds.",
        "Bye.",
    ]


async def test_an_old_socket_that_closes_late_does_not_undo_the_new_ones_turns(agent, llm, dana):
    llm.will_say("Hello.", "Hello.")
    call = phone_call(dana.user_id)
    async with calling(agent, call) as old:
        await old.listen(0)
        await old.report("Hello.", "Where does my sister")
        await stored(dana, call, "Hello.")
        async with calling(agent, call) as new:
            await new.listen(0)
            await new.report("Hello.", ASKED, "In Leeds.")
            await stored(dana, call, ASKED)
            await old.socket.close()
    assert await stored(dana, call, "In Leeds.") == ["Hello.", ASKED, "In Leeds."]


async def test_the_user_of_an_outbound_call_is_who_was_called(agent, llm, dana):
    llm.will_say("Hello.")
    async with calling(agent, call := phone_call(OURS, dana.user_id, "outbound")) as line:
        await line.report(await line.listen(0))
    assert "Dana" in blocks(llm.prompts[0])[0]
    assert await stored(dana, call, "Hello.") == ["Hello."]


@pytest.mark.parametrize("caller", [None, "", "anonymous", "+266696687"])
async def test_an_unknown_caller_is_answered_with_no_memory(agent, llm, served, caller):
    llm.will_say("Hello.", "Noted.")
    web = WebCallResponse(call_id="web", call_type="web_call", access_token="token", **ONGOING)
    async with calling(agent, web if caller is None else phone_call(caller)) as line:
        await line.listen(0)
        assert await line.ask(1, "Hello.", "My sister lives in Hull.") == "Noted."
    assert blocks(llm.prompts[-1]) == []
    assert User(served[0], caller or OURS).items() == []


async def test_a_failure_of_the_llm_is_said_and_the_call_goes_on(agent, llm, dana):
    llm.will_say(BROKEN, "In Leeds.")
    async with calling(agent, phone_call(dana.user_id)) as line:
        assert "Sorry" in await line.listen(0)
        assert await line.ask(1, "Sorry.", ASKED) == "In Leeds."


async def test_partials_go_to_earmark_before_a_reply_is_asked_for(llm, wire, dana):
    llm.will_say("Hello.")
    with serving(llm, wire.url) as agent:
        async with calling(agent, phone_call(dana.user_id)) as line:
            await line.listen(0)
            before = wire.sent
            await line.report("Hello.", token_hex(2_000))
            await until(lambda: wire.sent > before + 2_000)


async def test_earmark_being_down_costs_no_reply(llm):
    llm.will_say("Hello.", "I don't know.")
    with phone.nobody() as url, serving(llm, url) as agent:
        async with calling(agent, phone_call("+15550100001")) as line:
            assert await line.listen(0) == "Hello."
            assert await line.ask(1, "Hello.", ASKED) == "I don't know."


@pytest.mark.parametrize("path", ["call", "guess/call", f"{SECRET}0/call", "%C3%A9/call"])
async def test_only_the_secret_opens_the_socket(agent, path):
    with pytest.raises(InvalidStatus, match="403"):
        await connect(f"{agent}/retell/{path}", proxy=None)


@pytest.mark.parametrize("secret", ["", "short"])
def test_it_does_not_start_without_a_secret(secret):
    with phone.started("retell_agent.py", RETELL_SOCKET_SECRET=secret) as process:
        assert "RETELL_SOCKET_SECRET" in process.communicate()[0]
    assert process.returncode == 1

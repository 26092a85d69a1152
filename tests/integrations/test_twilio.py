"""The Twilio example as a server, called with Twilio's own messages and signatures."""

import asyncio
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

pytest.importorskip("tac")

from tac.models.voice import InterruptMessage, PromptMessage, SetupMessage
from twilio.request_validator import RequestValidator

from tests.engine.shared import forget
from tests.helpers import User
from tests.integrations import phone
from tests.integrations.phone import BROKEN, ENDLESS, blocks, received, spoken
from tests.integrations.test_call import ASKED
from tests.integrations.wire import said, until

pytestmark = pytest.mark.extras

TOKEN, PUBLIC_URL, OURS = "an-auth-token", "wss://agent.example.com/twilio", "+15550100000"
NAMES = {"TWILIO_AUTH_TOKEN": TOKEN, "PUBLIC_URL": PUBLIC_URL}


def signed(url=PUBLIC_URL, token=TOKEN):
    return {"X-Twilio-Signature": RequestValidator(token).compute_signature(url, {})}


def serving(llm, url):
    names = {"EARMARK_URL": url, "OPENAI_BASE_URL": llm.url, **NAMES}
    return phone.serving("twilio_agent.py", (TOKEN, "sister"), **names)


@pytest.fixture(scope="module")
def agent(llm, served):
    with serving(llm, served[1]) as address:
        yield address


class Line:
    def __init__(self, socket):
        self.socket, self.id = socket, f"CA{uuid4().hex}"

    async def send(self, message):
        await self.socket.send(message.model_dump_json(by_alias=True, exclude_none=True))

    async def say(self, text, last=True):
        await self.send(PromptMessage(voice_prompt=text, last=last))

    async def interrupt(self, played):
        await self.send(InterruptMessage(utterance_until_interrupt=played))

    async def listen(self, until=None):
        """The reply's text, up to its last token or until it is `until`."""
        text = ""
        while text != until and not (message := await received(self.socket))["last"]:
            text += message["token"]
        return text


@asynccontextmanager
async def calling(agent, caller, to=OURS, direction="inbound"):
    async with connect(f"{agent}/twilio", additional_headers=signed(), proxy=None) as socket:
        line = Line(socket)
        setup = SetupMessage(
            call_sid=line.id, from_number=caller, to_number=to, direction=direction
        )
        await line.send(setup)
        yield line


async def stored(user, line, last):
    await until(lambda: last in [text for _, text in said(user, line.id)])
    return [text for _, text in said(user, line.id)]


async def test_a_call_gets_memory_and_each_prompt_begins_with_the_last(agent, llm, dana):
    dana.remember("I play the cello.", session_id="later")
    dana.end("later")
    llm.will_say("Hello, Dana.", "In Leeds.", "Goodbye now.")
    async with calling(agent, dana.user_id) as line:
        assert await line.listen() == "Hello, Dana."
        await line.say("Where does", last=False)
        await line.say(ASKED)
        assert await line.listen() == "In Leeds."
        await line.socket.send('{"type": "dtmf", "digit": "1"}')
        await line.say("Bye.")
        await line.listen()
    await stored(dana, line, "Goodbye now.")
    assert said(dana, line.id) == [
        ("assistant", "Hello, Dana."),
        ("user", ASKED),
        ("assistant", "In Leeds."),
        ("user", "Bye."),
        ("assistant", "Goodbye now."),
    ]
    greeting, answer, farewell = llm.prompts
    assert "Dana" in blocks(greeting)[0]
    assert "Leeds" in answer[-2]["content"]
    assert "".join(blocks(farewell)).count("My name is Dana") == 1
    assert (answer[: len(greeting)], farewell[: len(answer)]) == (greeting, answer)


@pytest.mark.parametrize(
    ("played", "kept"),
    [
        ("Hello. It is", ["Hello. It is"]),
        ("It is", ["Hello. It is"]),
        ("Hello, it is", ["Hello, it is"]),
        ("", []),
        (None, []),
    ],
)
async def test_an_interrupt_after_the_last_token_cuts_the_reply(agent, llm, dana, played, kept):
    llm.will_say("Hello. It is a fine day.", "Yes?")
    async with calling(agent, dana.user_id) as line:
        await line.listen()
        await line.say("Wait", last=False)
        await line.interrupt(played)
        await line.interrupt(played)
        await line.say("Wait a moment.")
        await line.listen()
    assert await stored(dana, line, "Yes?") == [*kept, "Wait a moment.", "Yes?"]
    assert spoken(llm.prompts[-1]) == [*kept, "Wait a moment."]


@pytest.mark.parametrize("played", ["Once upon", None])
async def test_a_reply_is_cancelled_by_an_interrupt_or_a_new_turn(agent, llm, dana, played):
    llm.will_say(ENDLESS, "All right.")
    async with calling(agent, dana.user_id) as line:
        await line.listen(until=ENDLESS)
        await (line.interrupt(played) if played else line.say("Stop."))
        assert await line.listen() == ""
        await until(llm.abandoned.is_set)
        if played:
            await line.say("Stop.")
        assert await line.listen() == "All right."
    assert await stored(dana, line, "All right.") == [played or ENDLESS, "Stop.", "All right."]


@pytest.mark.parametrize("begun", [False, True])
async def test_an_interrupt_that_trails_its_turn_cuts_the_earlier_reply(agent, llm, dana, begun):
    llm.will_say("Hello there, how are you?", *[ENDLESS] * begun)
    async with calling(agent, dana.user_id) as line:
        await line.listen()
        await line.say(ASKED)
        if begun:
            await line.listen(until=ENDLESS)
        await line.interrupt("Hello there")
        await stored(dana, line, "Hello there")
        if not begun:
            llm.replies.put(ENDLESS)
            await line.listen(until=ENDLESS)
        llm.replies.put("Goodbye.")
        await line.say("Bye.")
        assert [await line.listen(), await line.listen()] == ["", "Goodbye."]
    assert spoken(llm.prompts[-1]) == ["Hello there", ASKED, ENDLESS, "Bye."]
    assert await stored(dana, line, "Goodbye.") == [*spoken(llm.prompts[-1]), "Goodbye."]


@pytest.mark.parametrize("aloud", [True, False])
async def test_a_forget_takes_the_earlier_blocks_out(agent, llm, dana, aloud):
    llm.will_say(*["Hm."] * 4)
    async with calling(agent, dana.user_id) as line:
        await line.listen()
        for text in (ASKED, phone.FORGET if aloud else "Thanks."):
            await line.say(text)
            await line.listen()
        if aloud:
            await until(lambda: dana.items(status="withdrawn"))
        else:
            await asyncio.to_thread(forget, dana, about="Leeds")
        await line.say("What am I allergic to?")
        await line.listen()
    assert phone.show_leeds(llm.prompts[1:]) == [True, not aloud, False]
    assert "nuts" in str(blocks(llm.prompts[-1]))


async def test_hanging_up_keeps_the_callers_last_words_but_no_unfinished_reply(agent, llm, dana):
    llm.will_say(ENDLESS)
    async with calling(agent, dana.user_id) as line:
        await line.listen(until=ENDLESS)
        await line.say("I have to go", last=False)
    await until(llm.abandoned.is_set)
    assert await stored(dana, line, "I have to go") == ["I have to go"]


@pytest.mark.parametrize("direction", ["outbound-api", "outbound-dial"])
async def test_the_user_of_an_outbound_call_is_who_was_called(agent, llm, dana, direction):
    llm.will_say("Hello.")
    async with calling(agent, OURS, dana.user_id, direction) as line:
        await line.listen()
    assert "Dana" in blocks(llm.prompts[0])[0]
    assert await stored(dana, line, "Hello.") == ["Hello."]


@pytest.mark.parametrize(
    ("caller", "direction"),
    [
        *((each, "inbound") for each in (None, "", "anonymous", "+266696687", "client:Anonymous")),
        ("sip:anonymous@anonymous.invalid", "inbound"),
        (OURS, None),
    ],
)
async def test_an_unknown_caller_is_answered_with_no_memory(agent, llm, served, caller, direction):
    llm.will_say("Hello.", "Noted.")
    async with calling(agent, caller, direction=direction) as line:
        await line.listen()
        await line.say("My sister lives in Hull.")
        assert await line.listen() == "Noted."
    assert blocks(llm.prompts[-1]) == []
    assert User(served[0], caller or OURS).items() == []


async def test_a_failure_of_the_llm_is_said_and_the_call_goes_on(agent, llm, dana):
    llm.will_say(BROKEN, "In Leeds.")
    async with calling(agent, dana.user_id) as line:
        assert "Sorry" in await line.listen()
        await line.say(ASKED)
        assert await line.listen() == "In Leeds."


async def test_earmark_being_down_costs_no_reply(llm):
    llm.will_say("Hello.", "I don't know.")
    with phone.nobody() as url, serving(llm, url) as agent:
        async with calling(agent, "+15550100001") as line:
            assert await line.listen() == "Hello."
            await line.say(ASKED)
            assert await line.listen() == "I don't know."


async def test_only_twilios_signature_of_the_public_url_opens_the_socket(agent):
    for headers in ({}, signed(token="another"), signed(f"{agent}/twilio")):
        with pytest.raises(InvalidStatus, match="403"):
            await connect(f"{agent}/twilio", additional_headers=headers, proxy=None)


@pytest.mark.parametrize("name", NAMES)
def test_it_does_not_start_without_its_settings(name):
    with phone.started("twilio_agent.py", **NAMES | {name: ""}) as process:
        assert name in process.communicate()[0]
    assert process.returncode == 1

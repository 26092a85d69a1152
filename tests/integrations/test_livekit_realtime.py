import asyncio
import json
import random

import pytest

pytest.importorskip("livekit.plugins.openai")

from livekit.agents import Agent, AgentTask, function_tool

from earmark.integrations.livekit import EarmarkAgent, EarmarkMemory
from earmark.shapes.fence import FORGETTING, OPENING
from tests.engine.shared import forget
from tests.integrations.livekit_models import (
    Appending,
    Homemade,
    gpt_live_scene,
    openai_scene,
    speech_scene,
)
from tests.integrations.livekit_script import RATE, Llm, Scene, Tts
from tests.integrations.realtime_server import Reply
from tests.integrations.test_call import ASKED, PATIENT, warnings
from tests.integrations.test_livekit import agent, block, blocks
from tests.integrations.wire import said, until

pytestmark = pytest.mark.extras

ANSWER = ("assistant", "All right.")
LOCKER, CODE = "What is my locker code?", "My locker code is 7291."
FORGET, LEEDS = "Please forget that my sister lives in Leeds.", "Anya lives in Leeds"


@pytest.fixture
def memory(url, dana):
    return EarmarkMemory(url, user_id=dana.user_id, transcript_timeout_ms=20_000, **PATIENT)


@pytest.fixture
def stored(dana, memory):
    return lambda: said(dana, memory.call.session_id)


class Greeter(EarmarkAgent):
    async def on_enter(self):
        self.session.generate_reply()

    async def on_user_turn_completed(self, turn_ctx, new_message):
        self.heard = new_message.text_content


def held(server):
    return [item for item in server.items if OPENING in json.dumps(item)]


def kinds(items):
    return ["block" if OPENING in json.dumps(i) else i.get("role", i["type"]) for i in items]


async def test_each_reply_that_livekit_asks_for_follows_its_own_block(memory, dana, stored, caplog):
    dana.remember(CODE)
    async with openai_scene("vad") as scene:
        await scene.start(ours := agent(memory, Greeter))
        await scene.replied(1)
        await scene.talk(ASKED)
        await scene.replied(2)
        await scene.session.run(user_input=LOCKER)
        await scene.talk("Please speak more slowly.")
        await scene.replied(4)
    server = scene.server
    (brief,), (spoken,), (typed,), _ = map(server.blocks, range(4))
    assert ("Dana" in brief, "Leeds" in spoken, "7291" in typed) == (True, True, True)
    assert ASKED not in spoken
    assert LOCKER not in typed
    assert kinds(server.prompts[3]) == [*["assistant", "user"] * 2, "assistant", "block", "user"]
    assert (len(server.prompts), server.refusals, warnings(caplog)) == (4, [], [])
    assert blocks(ours.chat_ctx) == blocks(scene.session.history) == []
    real = [item["id"] for item in server.items if item not in held(server)]
    assert [message.id for message in ours.chat_ctx.messages()] == real
    assert memory.style == {"speed": "slow"}
    assert [text for _, text in stored()[1::2]] == [ASKED, LOCKER, "Please speak more slowly."]
    assert stored()[::2] == [ANSWER] * 4


async def test_with_server_turns_a_block_serves_the_next_reply_and_cuts_none(memory, stored):
    async with openai_scene("realtime_llm") as scene:
        server = scene.server
        await scene.start(ours := agent(memory))
        (brief,) = await until(lambda: held(server))
        server.script.append(Reply(held=True))
        await server.speak(ASKED)
        await until(lambda: held(server) not in ([], [brief]))
        assert kinds(server.items) == ["block", "user", "assistant"]
        await server.finish()
        await scene.replied(1)
        await server.speak("Thanks.")
        await scene.replied(2)
    assert "Dana" in server.blocks(0)[0]
    assert ["Leeds" in each for each in server.blocks(1)] == [True]
    assert not [event for event in server.received if event["type"].startswith("response.")]
    assert blocks(ours.chat_ctx) == blocks(scene.session.history) == server.refusals == []
    assert stored() == [("user", ASKED), ANSWER, ("user", "Thanks."), ANSWER]


@pytest.mark.parametrize("hook", ["on_enter", "on_user_turn_completed"])
async def test_the_applications_own_update_leaves_the_block(memory, hook):
    async def look_up(self, *_, **__):
        await until(lambda: scene.server.received and held(scene.server) not in ([], brief))
        chat_ctx = self.chat_ctx.copy()
        chat_ctx.add_message(role="system", content="Order 12 has shipped.")
        await self.update_chat_ctx(chat_ctx)
        if hook == "on_enter":
            self.session.generate_reply()

    brief = []
    async with openai_scene("vad") as scene:
        await scene.start(ours := agent(memory, type("Ours", (EarmarkAgent,), {hook: look_up})))
        if hook != "on_enter":
            brief = await until(lambda: held(scene.server))
            await scene.talk(ASKED)
        await scene.replied(1)
    assert sorted({*kinds(scene.server.prompts[0])} - {"user"}) == ["block", "system"]
    assert blocks(ours.chat_ctx) == scene.server.refusals == []


@pytest.mark.parametrize("how", ["aloud", "api"])
async def test_a_forget_leaves_the_model_with_neither_the_words_nor_the_request(memory, dana, how):
    async with openai_scene("vad") as scene:
        await scene.start(agent(memory))
        await scene.talk(ASKED)
        await scene.replied(1)
        if how == "api":
            await asyncio.to_thread(forget, dana, about="Leeds")
        await scene.talk(FORGET if how == "aloud" else ASKED)
        await scene.replied(2)
        await until(lambda: FORGETTING not in json.dumps(held(scene.server)))
    (before,), (after,) = map(scene.server.blocks, range(2))
    assert (LEEDS in before, LEEDS in after, FORGETTING in after) == (True, False, how == "aloud")


async def test_a_block_that_comes_after_its_reply_says_nothing_about_its_turn(memory):
    async with openai_scene("realtime_llm") as scene:
        await scene.start(agent(memory))
        brief = await until(lambda: held(scene.server))
        scene.server.script.append(Reply(held=True))
        await scene.server.speak(FORGET)
        await until(lambda: LEEDS not in json.dumps(held(scene.server) or brief))
        await scene.server.finish()
    assert FORGETTING not in json.dumps(scene.server.received)


async def test_late_lost_and_corrected_transcripts_keep_the_spoken_order(memory, stored):
    async with openai_scene("realtime_llm") as scene:
        await scene.start(agent(memory))
        items = []
        for count in (1, 2, 3):
            items.append(await scene.server.speak())
            await scene.replied(count)
        await scene.server.transcribe(items[2], "Thanks.")
        await scene.server.transcribe(items[1], "Where does my sister leave?")
        await scene.server.transcribe(items[1], ASKED)
        await until(lambda: ASKED in scene.history("user"))
    assert stored() == [ANSWER, ("user", ASKED), ANSWER, ("user", "Thanks."), ANSWER]


async def test_a_reply_waits_only_so_long_for_its_transcript(url, dana):
    memory = EarmarkMemory(url, user_id=dana.user_id, transcript_timeout_ms=10, **PATIENT)
    async with openai_scene("vad") as scene:
        await scene.start(agent(memory))
        item_id = await scene.talk()
        await scene.replied(1)
        await scene.server.transcribe(item_id, ASKED)
        await until(lambda: scene.history("user"))
    assert said(dana, memory.call.session_id) == [("user", ASKED), ANSWER]


async def test_a_reply_that_is_interrupted_while_it_waits_is_never_asked_for(memory, stored):
    async with openai_scene("vad") as scene:
        await scene.start(agent(memory))
        first = await scene.talk()
        await until(lambda: scene.session.current_speech)
        second = await scene.talk()
        await scene.server.transcribe(first, "Hang on.")
        await scene.server.transcribe(second, ASKED)
        await scene.replied(1)
    assert [kinds(prompt) for prompt in scene.server.prompts] == [["user", "block", "user"]]
    assert stored() == [("user", "Hang on."), ("user", ASKED), ANSWER]


async def test_a_reply_that_begins_just_as_it_is_cancelled_is_interrupted(memory):
    class Slow(Appending):
        def session(self, **_):
            live = super().session()
            live.generate_reply = lambda **_: asked.set() or begun
            live.interrupt = interrupted.set
            return live

    asked, interrupted, begun = asyncio.Event(), asyncio.Event(), asyncio.Future()
    async with speech_scene(model := Slow()) as scene:
        await scene.session.start(agent(memory))
        await until(lambda: model.live.items)
        reply = model.live.generate_reply()
        await asked.wait()
        begun.set_result(None)
        reply.cancel()
        await asyncio.wait([reply])
        assert interrupted.is_set()


@pytest.mark.parametrize("transcribes", [True, False])
async def test_a_separate_recogniser_spares_the_wait_for_the_model(memory, stored, transcribes):
    options = {} if transcribes else {"input_audio_transcription": None}
    async with openai_scene("vad", stt=True, **options) as scene:
        await scene.start(ours := agent(memory, Greeter))
        await scene.replied(1)
        await scene.begin()
        scene.stt.report("Where does my")
        scene.stt.report("sister live?")
        item_id = await scene.talk()
        await scene.replied(2)
        await scene.server.transcribe(item_id, ASKED)
        await until(lambda: scene.history("user") or not transcribes)
    assert ours.heard == memory.call.recall.query == ASKED
    assert "Leeds" in scene.server.blocks(1)[0]
    assert stored() == [ANSWER, ("user", ASKED), ANSWER]


@pytest.mark.parametrize("corrected", [None, "We left for Oporto."])
async def test_the_recognisers_words_are_stored_until_the_model_has_any(memory, stored, corrected):
    async with openai_scene("vad", stt=True) as scene:
        await scene.start(agent(memory))
        await scene.begin()
        scene.stt.report("I moved to Porto.")
        item_id = await scene.talk()
        await scene.replied(1)
        if corrected:
            await scene.server.transcribe(item_id, corrected)
            await until(lambda: scene.history("user"))
    assert stored() == [("user", corrected or "I moved to Porto."), ANSWER]


async def test_push_to_talk_and_a_tool_call_have_the_block(memory, stored):
    @function_tool
    async def clock() -> str:
        """Tell the time."""
        return "Noon."

    async with openai_scene("manual") as scene:
        server = scene.server
        server.script.append(Reply(tool=True))
        await scene.start(agent(memory, tools=[clock]))
        await scene.microphone.play(bytes(RATE), RATE, channels=1)
        scene.session.commit_user_turn()
        await server.transcribe(*await until(scene.spoken), ASKED)
        await scene.replied(1)
    assert kinds(server.prompts[1]) == ["block", "user", "function_call", "function_call_output"]
    assert server.blocks(0) == server.blocks(1)
    assert memory.call.recall.query == ASKED
    assert stored() == [("user", ASKED), ANSWER]


@pytest.mark.parametrize("successor", ["earmark", "plain", "cascaded"])
async def test_a_handoff_inherits_no_block(memory, stored, successor):
    cascaded = Llm(["All right."])
    async with openai_scene("vad") as scene:
        await scene.start(first := agent(memory))
        await scene.talk(ASKED)
        await scene.replied(1)
        passed = {"chat_ctx": first.chat_ctx}
        second = {
            "earmark": agent(memory, **passed),
            "plain": Agent(instructions="Be plain.", **passed),
            "cascaded": agent(memory, llm=cascaded, tts=Tts(), **passed),
        }[successor]
        scene.session.update_agent(second)
        await until(
            lambda: any(i.type == "agent_config_update" for i in second.chat_ctx.items[-1:])
        )
        await scene.session.generate_reply(user_input="Thanks.")
    if successor == "cascaded":
        assert block(cascaded.prompts[0])
    else:
        assert len(scene.server.blocks(1)) == (successor == "earmark")
    assert blocks(second.chat_ctx) == []
    assert stored() == [("user", ASKED), ANSWER, ("user", "Thanks."), ANSWER]


async def test_an_agent_has_memory_again_when_a_plain_task_hands_back(memory):
    class Aside(AgentTask[None]):
        async def on_enter(self):
            await self.session.generate_reply()
            self.complete(None)

    class Host(EarmarkAgent):
        @function_tool
        async def clock(self) -> str:
            """Tell the time."""
            await Aside(instructions="Be plain.")
            return "Noon."

    async with openai_scene("vad") as scene:
        scene.server.script.append(Reply(tool=True))
        await scene.start(agent(memory, Host))
        await scene.talk(ASKED)
        await scene.replied(2)
    assert [len(scene.server.blocks(prompt)) for prompt in range(3)] == [1, 0, 1]


@pytest.mark.parametrize("fault", ["hold", "cut"])
async def test_an_outage_costs_no_reply_or_turn(wire, dana, caplog, fault):
    memory = EarmarkMemory(wire.url, user_id=dana.user_id, timeout_ms=30, opening_timeout_ms=9e4)
    async with openai_scene("vad") as scene:
        await scene.start(agent(memory))
        await until(lambda: held(scene.server))
        getattr(wire, fault)()
        await scene.talk(ASKED)
        await scene.replied(1)
        wire.mend()
    assert (len(warnings(caplog)), scene.server.blocks(0)) == (1, [])
    assert said(dana, memory.call.session_id) == [("user", ASKED), ANSWER]


async def test_the_microphone_reaches_earmark(wire, dana):
    memory = EarmarkMemory(wire.url, user_id=dana.user_id, audio=True, rate=RATE, **PATIENT)
    noise = random.Random(0).randbytes(RATE)  # It cannot be compressed.
    async with openai_scene("vad") as scene:
        await scene.start(agent(memory))
        await until(lambda: held(scene.server))
        before = wire.sent
        await scene.microphone.play(noise, RATE, channels=1)
        await until(lambda: wire.sent - before >= len(noise))


async def test_gpt_live_is_given_silent_context_and_asked_about_typed_text_alone(
    memory, dana, stored, caplog
):
    def told(kind):
        return "".join(
            e["content"] for e in scene.received if e["type"] == f"session.{kind}.append"
        )

    async with gpt_live_scene() as scene:
        await scene.session.start(ours := agent(memory, Greeter))
        await until(lambda: told("commentary"))
        assert "Dana" in json.dumps(scene.received[:-1])
        dana.remember(CODE)
        for at, words in ((0, LOCKER), (9000, "Hm.")):  # A pause ends a turn.
            delta = {"delta": words, "start_ms": at, "end_ms": at + 1000}
            await scene.socket.send(json.dumps({"type": "session.input_transcript.delta", **delta}))
        await until(lambda: "7291" in told("thinking"))
        dana.remember("My bicycle is green.")
        scene.session.interrupt()
        scene.session.generate_reply(user_input="What colour is my bicycle?")
        await until(lambda: "bicycle?" in told("commentary"))
        scene.session.interrupt()
    assert (told("thinking").count("7291"), told("thinking").count("green")) == (1, 1)
    assert OPENING not in told("commentary")
    assert blocks(ours.chat_ctx) == blocks(scene.session.history) == warnings(caplog) == []
    assert stored()[0] == ("user", LOCKER)


@pytest.mark.parametrize("capabilities", [{}, {"mutable_chat_context": True}], ids=["no", "Gemini"])
async def test_a_model_that_cannot_delete_is_told_only_what_is_new(
    memory, dana, stored, capabilities
):
    async with speech_scene(model := Appending(**capabilities)) as scene:
        await scene.session.start(ours := agent(memory, Greeter))
        await scene.replied(1)
        dana.remember(CODE)
        for count in (2, 3):
            memory.call.recall, before = None, len(model.live.items)
            model.live.hear(LOCKER)
            await until(lambda: memory.call.recall)
            assert len(model.live.items) == before
            model.live.finish()
            await scene.replied(count)
            await until(lambda: len(blocks(model.live.chat_ctx)) > 1)
        dana.remember("My bicycle is green.")
        await scene.session.run(user_input="What colour is my bicycle?")
    assert "Dana" in block(model.live.prompts[0])
    told = "".join(blocks(model.live.prompts[-1]))
    assert (told.count(CODE), told.count("green")) == (1, 1)
    assert model.live.faults == blocks(ours.chat_ctx) == blocks(scene.session.history) == []
    assert stored()[:5] == [ANSWER, ("user", LOCKER), ANSWER, ("user", LOCKER), ANSWER]


async def test_a_model_that_cannot_delete_is_not_told_what_was_forgotten_again(memory, dana):
    async with speech_scene(model := Appending()) as scene:
        await scene.session.start(agent(memory))
        await scene.session.run(user_input=ASKED)
        told = len(blocks(model.live.chat_ctx))
        await scene.session.run(user_input=FORGET)
        await until(lambda: dana.items(status="withdrawn"))
        await scene.session.run(user_input=ASKED)
    since = "".join(blocks(model.live.chat_ctx)[told:])
    assert (since.count(FORGETTING), LEEDS in since, model.live.faults) == (1, False, [])


async def test_any_other_mutable_model_has_one_block_and_is_seldom_waited_for_in_vain(
    url, dana, monkeypatch
):
    waits, wait_for = [], asyncio.wait_for
    monkeypatch.setattr(
        asyncio, "wait_for", lambda f, timeout: (waits.append(timeout), wait_for(f, timeout))[1]
    )
    memory = EarmarkMemory(url, user_id=dana.user_id, transcript_timeout_ms=7, **PATIENT)
    async with Scene(llm=(model := Homemade()), stt=None, tts=None) as scene:
        await scene.session.start(agent(memory))
        for count, text in enumerate((ASKED, FORGET, *(f"Item {n}." for n in range(5))), 1):
            await until(lambda: model.live.items)
            model.live.spoken = text
            await scene.begin()
            scene.pause()
            await scene.replied(count)
            await until(lambda: memory.call.recall.query == text)  # noqa: B023
    assert {len(blocks(prompt)) for prompt in model.live.prompts} == {1}
    assert not any(FORGETTING in block(prompt) for prompt in model.live.prompts)
    assert LEEDS not in block(model.live.prompts[-1])
    assert waits.count(0.007) == 3


async def test_a_model_that_would_answer_a_block_is_sent_none(memory, stored, caplog):
    sonic = type("RealtimeModel", (Appending,), {"__module__": "livekit.plugins.aws.realtime"})()
    async with speech_scene(sonic) as scene:
        await scene.session.start(agent(memory))
        await scene.session.run(user_input=ASKED)
    assert blocks(sonic.live.chat_ctx) == []
    assert ["no memory" in warning for warning in warnings(caplog)] == [True]
    assert stored() == [("user", ASKED), ANSWER]

"""Pipecat's real speech-to-speech services, against scripted servers."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

pytest.importorskip("pipecat")

from pipecat.frames import frames
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.azure.realtime.llm import AzureRealtimeLLMService
from pipecat.services.google.gemini_live.llm import GeminiLiveLLMService, GeminiVADParams
from pipecat.services.openai.realtime import events
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.services.settings import STTSettings
from pipecat.services.stt_service import STTService
from pipecat.services.xai.realtime.events import SessionProperties as GrokProperties
from pipecat.services.xai.realtime.llm import GrokRealtimeLLMService
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies

from earmark.shapes.fence import FORGETTING
from tests.integrations.gemini_server import GeminiServer
from tests.integrations.pipecat_rig import (
    BRIEF,
    FORGET,
    PIANO,
    Agent,
    ScriptedLLM,
    blank,
    blocks,
    running,
    typed,
    with_a_piano_piece,
)
from tests.integrations.realtime_server import RealtimeServer, Reply
from tests.integrations.test_call import ASKED, warnings
from tests.integrations.wire import said, until

pytestmark = pytest.mark.extras

KICKOFF = {"role": "user", "content": "Please introduce yourself."}
FINE = Reply().text


@pytest.fixture
def dana(dana):
    return with_a_piano_piece(dana)


def texts(user, agent):
    return [text for _, text in said(user, agent.session_id)]


async def replies(agent, count):
    await until(lambda: len(agent.replies) >= count or agent.errors)
    assert not agent.errors


async def clock(params):
    await params.result_callback({"time": "noon"})


def played(agent, kind=frames.TTSTextFrame):
    passed = asyncio.Event()
    agent.speakers.add_event_handler(
        "on_after_push_frame", lambda _, frame: isinstance(frame, kind) and passed.set()
    )
    return passed


async def speak_unheld(agent, server, text):
    """A turn that lasts until the interruption that it causes is over, as any real one does."""
    passed = played(agent, frames.InterruptionFrame)
    item_id = await server.start_speech()
    await asyncio.wait_for(passed.wait(), 20)
    await server.stop_speech(item_id)
    await server.transcribe(item_id, text)


class GrokServer(RealtimeServer):
    """xAI's dialect, as far as Pipecat depends on it."""

    async def _serve(self, socket):
        async def translated():
            async for frame in type(socket).__aiter__(socket):
                event = json.loads(frame)
                session = {"session": {"type": "realtime"}} if "session" in event else {}
                yield json.dumps(event | session)

        class Socket:
            send, __aiter__ = socket.send, staticmethod(translated)

        await super()._serve(Socket())

    async def emit(self, kind, **fields):
        if kind == "session.created":
            conversation = {"id": "conv_1", "object": "realtime.conversation"}
            self.input["transcription"] = {"model": "whisper-1"}
            return await super().emit("conversation.created", conversation=conversation)
        if kind.startswith("response.") and "response" in fields:
            known = {"object": "realtime.response", "status": "in_progress", "output": []}
            fields["response"] = known | fields["response"]
        return await super().emit(kind, **fields)


@asynccontextmanager
async def realtime(url, dana, service=OpenAIRealtimeLLMService, options=None, **heard):
    async with GrokServer() if service is GrokRealtimeLLMService else RealtimeServer() as server:
        settings = service.Settings()
        if heard and service is GrokRealtimeLLMService:
            settings.session_properties = GrokProperties(**heard)
        elif heard:
            audio = events.AudioConfiguration(input=events.AudioInput(**heard))
            settings.session_properties = events.SessionProperties(audio=audio)
        llm = service(
            api_key="none", base_url=str(server.client.websocket_base_url), settings=settings
        )
        params = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
        options = {"transcript_timeout_ms": 20_000, "k": 1} | (options or {})
        agent = Agent(url, dana, llm=llm, params=params, **options)
        async with running(agent.worker):
            await until(lambda: len(getattr(server, "items", ())) == 1)
            yield agent, server
        assert set(server.refusals) <= {"response_cancel_not_active"}
        assert not blocks(agent.context.messages)


@pytest.mark.parametrize("heard", [{}, {"transcription": events.InputAudioTranscription()}])
async def test_openai_greets_with_the_brief_and_holds_each_reply_for_its_one_block(
    url, dana, heard
):
    async with realtime(url, dana, **heard) as (agent, server):
        server.script += [Reply("Hello."), Reply("In Leeds."), Reply(tool=True), Reply("Satie.")]
        agent.llm.register_function("clock", clock)
        await agent.answers(frames.LLMMessagesAppendFrame([KICKOFF], run_llm=True))
        for count, text in enumerate((ASKED, PIANO), 2):
            await server.speak(text)
            await replies(agent, count)
    shown = [server.blocks(each) for each in range(len(server.prompts))]
    assert [len(each) for each in shown] == [1, 1, 1, 1]
    assert ("Dana" in shown[0][0], "Leeds" in shown[1][0], "Satie" in shown[2][0]) == (True,) * 3
    assert texts(dana, agent) == ["Hello.", ASKED, "In Leeds.", PIANO, "Satie."]
    assert (ASKED in str(agent.context.messages)) == bool(heard)


async def test_openai_has_the_brief_and_is_silent_until_the_user_speaks_first(url, dana):
    async with realtime(url, dana) as (agent, server):
        assert "Dana" in str(server.items)
        await server.speak(ASKED)
        await replies(agent, 1)
    assert len(server.prompts) == 1
    assert texts(dana, agent) == [ASKED, FINE]


async def test_openai_answers_without_a_transcript_and_a_late_one_takes_its_place(url, dana):
    async with realtime(url, dana, options={"transcript_timeout_ms": 50}) as (agent, server):
        items = []
        for count, text in enumerate((None, None, "", PIANO), 1):
            server.script.append(Reply(f"Reply {count}."))
            items.append(await server.speak(text))
            await replies(agent, count)
        await server.transcribe(items[1], ASKED)
        await until(lambda: ASKED in texts(dana, agent))
    assert len(server.prompts) == 4
    assert texts(dana, agent) == ["Reply 1.", ASKED, "Reply 2.", "Reply 3.", PIANO, "Reply 4."]


@pytest.mark.parametrize("fault", ["hold", "cut"])
async def test_openai_answers_through_an_outage(wire, dana, fault):
    async with realtime(wire.url, dana, options={"timeout_ms": 30}) as (agent, server):
        getattr(wire, fault)()
        await server.speak(PIANO)
        await replies(agent, 1)
        wire.mend()
    assert texts(dana, agent) == [PIANO, FINE]


async def test_openai_answers_once_when_the_user_goes_on_while_the_reply_is_held(url, dana):
    async with realtime(url, dana) as (agent, server):
        first = await server.speak()
        second = await server.start_speech()
        await server.transcribe(first, "One thing.")
        await until(lambda: texts(dana, agent))
        assert not server.prompts
        await server.stop_speech(second)
        await server.transcribe(second, PIANO)
        await replies(agent, 1)
    assert ["Satie" in block for block in server.blocks()] == [True]
    assert texts(dana, agent) == ["One thing.", PIANO, FINE]


@pytest.mark.parametrize("interrupts", [True, False])
async def test_openai_answers_speech_that_crossed_our_request(url, dana, interrupts):
    vad = events.SemanticTurnDetection(interrupt_response=interrupts)
    async with realtime(url, dana, turn_detection=vad) as (agent, server):
        server.script += [Reply("Too soon.", held=True), Reply("Satie.")]
        handle, second = server._handle, []

        async def crossing(event):
            if event["type"] == "response.create" and not second:
                second.append(await server.start_speech())
            await handle(event)

        server._handle = crossing
        await server.speak(ASKED)
        await until(lambda: server.prompts and bool(server.active) != interrupts)
        assert "Satie" not in str(server.items)
        await server.stop_speech(second[0])
        await server.transcribe(second[0], PIANO)
        if not interrupts:
            await until(lambda: "Satie" in str(server.items))
            await server.finish()
        await until(lambda: "Satie." in str(agent.replies))
    assert ["Satie" in block for block in server.blocks(1)] == [True]


async def test_openai_answers_though_the_services_own_request_was_dropped(wire, dana, monkeypatch):
    monkeypatch.setattr("earmark.integrations.pipecat.channels.items._BUSY_S", 600)
    async with realtime(wire.url, dana) as (agent, server):
        wire.hold()
        asked = played(agent, frames.LLMFullResponseStartFrame)
        await agent.send(typed(KICKOFF["content"]))
        await asyncio.wait_for(asked.wait(), 20)
        await speak_unheld(agent, server, PIANO)
        wire.mend()
        await replies(agent, 1)
    assert ["Satie" in block for block in server.blocks()] == [True]


async def test_openai_is_told_to_forget_for_that_reply_alone(url, dana):
    async with realtime(url, dana) as (agent, server):
        for count, text in enumerate((PIANO, FORGET, ""), 1):
            await server.speak(text)
            await replies(agent, count)
        await until(lambda: "Satie" not in str(dana.items()))
    shown = [("Satie" in str(each), FORGETTING in str(each)) for each in server.prompts]
    assert shown == [(True, False), (False, True), (False, False)]


async def test_openai_gets_a_block_for_a_kickoffs_words_and_for_typed_text(url, dana):
    async with realtime(url, dana) as (agent, server):
        await agent.answers(typed(PIANO))
        await agent.llm.queue_frame(typed(FORGET))
        await replies(agent, 2)
    assert [BRIEF in each and "Satie" in each for each in server.blocks(0)] == [True]
    assert [FORGETTING in each for each in server.blocks(1)] == [True]
    await until(lambda: FORGET in str(dana.items(status="withdrawn")))
    assert PIANO not in texts(dana, agent)


async def test_a_block_that_the_application_deleted_is_not_deleted_again(url, dana):
    async with realtime(url, dana) as (agent, server):
        await server.speak(ASKED)
        await replies(agent, 1)
        (ours,) = [each["id"] for each in server.items if each["role"] == "system"]
        await agent.llm.send_client_event(events.ConversationItemDeleteEvent(item_id=ours))
        await server.speak(PIANO)
        await replies(agent, 2)
    assert ["Satie" in block for block in server.blocks()] == [True]


async def test_a_service_that_lacks_a_private_attribute_still_answers(url, dana, caplog):
    async with RealtimeServer() as server:
        at = str(server.client.websocket_base_url)
        llm = OpenAIRealtimeLLMService(api_key="none", base_url=at)
        agent = Agent(url, dana, llm=llm, params=LLMUserAggregatorParams())
        del agent.llm._response_active
        async with running(agent.worker):
            agent.llm._response_active = False  # The service itself needs it.
            await agent.answers(typed(KICKOFF["content"]))
            await speak_unheld(agent, server, PIANO)
            await replies(agent, 2)
    assert server.input["turn_detection"]["create_response"]
    assert len(warnings(caplog)) == 1


async def test_openai_stores_an_interrupted_reply_before_the_turn_that_cut_it(url, dana):
    async with realtime(url, dana) as (agent, server):
        server.script.append(Reply("Once upon a time.", held=True))
        spoken = played(agent)
        await server.speak("Tell me a story.")
        await asyncio.wait_for(spoken.wait(), 20)
        await server.speak(PIANO)
        await replies(agent, 2)
    assert texts(dana, agent) == ["Tell me a story.", "Once upon a time.", PIANO, FINE]


async def test_a_recogniser_ahead_of_openai_gives_the_words_and_none_are_stored_twice(url, dana):
    class Recogniser(STTService):
        async def run_stt(self, audio):
            yield None

    options = {"stt": Recogniser(settings=blank(STTSettings))}
    heard = {"transcription": events.InputAudioTranscription()}
    async with realtime(url, dana, options=options, **heard) as (agent, server):
        await agent.answers(frames.LLMRunFrame())
        await agent.send(frames.InterimTranscriptionFrame(PIANO[:8], "", ""))
        await server.speak("The service's own transcript.")
        await until(lambda: "own transcript" in agent.user.aggregation_string())
        await agent.send(frames.TranscriptionFrame(PIANO, "", ""))
        await replies(agent, 2)
    assert "Satie" in server.blocks(1)[0]
    assert texts(dana, agent) == [FINE, PIANO, FINE]


@pytest.mark.parametrize(
    ("service", "off"), [(OpenAIRealtimeLLMService, False), (GrokRealtimeLLMService, None)]
)
async def test_the_reply_is_held_where_the_pipeline_ends_the_turn(url, dana, service, off):
    async with realtime(url, dana, service, turn_detection=off) as (agent, server):
        await agent.answers(frames.LLMRunFrame())
        await agent.user.broadcast_frame(frames.UserStartedSpeakingFrame)
        await agent.user.broadcast_frame(frames.UserStoppedSpeakingFrame)
        await until(lambda: server.items[-1]["role"] == "user")
        await server.transcribe(server.items[-1]["id"], PIANO)
        await replies(agent, 2)
    assert ["Satie" in block for block in server.blocks()] == [True]
    assert texts(dana, agent) == [FINE, PIANO, FINE]


async def test_an_application_that_asks_for_its_own_replies_gets_no_others(url, dana):
    vad = events.SemanticTurnDetection(create_response=False)
    async with realtime(url, dana, turn_detection=vad) as (agent, server):
        await server.speak(PIANO)
        await until(lambda: texts(dana, agent))
        assert not server.prompts
        await agent.llm.send_client_event(events.ResponseCreateEvent())
        await replies(agent, 1)
    assert ["Satie" in block for block in server.blocks()] == [True]


async def test_a_new_openai_conversation_gets_a_block_and_no_deletion_of_the_old(url, dana):
    async with realtime(url, dana) as (agent, server):
        agent.context.add_message(KICKOFF)
        await agent.answers(frames.LLMRunFrame())
        old = server.items
        await agent.llm.reset_conversation()
        await until(lambda: server.items is not old and server.items)
        await server.speak(PIANO)
        await replies(agent, 2)
    assert ["Satie" in block for block in server.blocks()] == [True]


async def test_azure_without_transcription_is_not_held_and_has_the_brief(url, dana, caplog):
    async with realtime(url, dana, AzureRealtimeLLMService) as (agent, server):
        await speak_unheld(agent, server, PIANO)
        await replies(agent, 1)
    assert "Dana" in server.blocks()[0]
    assert server.input["transcription"] is None
    assert len(warnings(caplog)) == 1


async def test_xai_gets_a_turns_block_after_the_reply_in_place_of_the_last(url, dana):
    async with realtime(url, dana, GrokRealtimeLLMService) as (agent, server):
        agent.context.add_message(KICKOFF)
        await agent.answers(frames.LLMRunFrame())
        await speak_unheld(agent, server, PIANO)
        await replies(agent, 2)
        await until(lambda: "Satie" in str(server.items[-1]))
        await speak_unheld(agent, server, "Thank you.")
        await replies(agent, 3)
    assert "Dana" in server.blocks(0)[0]
    assert ["Satie" in block for block in server.blocks(2)] == [True]
    assert texts(dana, agent) == [FINE, PIANO, FINE, "Thank you.", FINE]


async def test_a_block_that_comes_as_the_model_begins_again_goes_once_it_is_idle(wire, dana):
    async with realtime(wire.url, dana, GrokRealtimeLLMService) as (agent, server):
        agent.context.add_message(KICKOFF)
        await agent.answers(frames.LLMRunFrame())
        wire.hold()
        await speak_unheld(agent, server, PIANO)
        await replies(agent, 2)
        begun = played(agent, frames.LLMFullResponseStartFrame)
        server.script.append(Reply(held=True))
        await server._respond({})
        await asyncio.wait_for(begun.wait(), 20)
        wire.mend()
        await until(lambda: agent.memory.call.recall.query == PIANO)
        assert "Satie" not in str(server.items)
        await server.finish()
        await until(lambda: "Satie" in str(server.items))


async def test_xai_loses_what_is_forgotten_and_is_not_told_so_after_its_reply(url, dana):
    async with realtime(url, dana, GrokRealtimeLLMService) as (agent, server):
        await speak_unheld(agent, server, PIANO)
        await until(lambda: "Satie" in str(server.items))
        await speak_unheld(agent, server, FORGET)
        await until(lambda: "Satie" not in str(server.items))
        await speak_unheld(agent, server, "Thank you.")
        await replies(agent, 3)
    assert FORGETTING not in str(server.received)


@asynccontextmanager
async def gemini(url, dana, folder, *, kickoff=True, options=None, **settings):
    async with GeminiServer(folder) as server:
        llm = GeminiLiveLLMService(
            api_key="none",
            http_options=server.http_options,
            settings=GeminiLiveLLMService.Settings(**settings),
        )
        options = {"transcript_timeout_ms": 20_000, "k": 1} | (options or {})
        agent = Agent(url, dana, llm=llm, **options)
        agent.context.add_messages([KICKOFF] * kickoff)
        async with running(agent.worker):
            server.script += [Reply("Hello.")] * kickoff
            await agent.send(frames.LLMRunFrame())
            await replies(agent, kickoff)
            yield agent, server
        assert not server.cut_by_text
        assert not blocks(agent.context.messages)


@pytest.mark.parametrize("transcript", ["before", "during", "after"])
async def test_gemini_gets_what_is_new_once_it_has_answered(url, dana, tmp_path, transcript):
    async with gemini(url, dana, tmp_path) as (agent, server):
        assert "Dana" in server.blocks(0)[0]
        assert "Satie" not in server.blocks(0)[0]
        for count in (2, 3):
            server.script.append(Reply(f"Reply {count}.", held=True))
            steps = [server.respond, server.finish]
            place = ["before", "during", "after"].index(transcript)
            steps.insert(place, lambda: server.transcribe(PIANO))
            for step in steps:
                await step()
            await replies(agent, count)
            await until(lambda: texts(dana, agent).count(PIANO) == count - 1)  # noqa: B023
            await until(lambda: "Satie" in str(server.texts))
    assert len(server.prompts) == 3
    assert str(server.texts).count("Satie") == 1
    assert texts(dana, agent) == ["Hello.", PIANO, "Reply 2.", PIANO, "Reply 3."]


async def test_gemini_gets_a_block_before_typed_text_and_no_order_after_a_reply(
    url, dana, tmp_path
):
    async with gemini(url, dana, tmp_path) as (agent, server):
        await agent.answers(frames.InputTextRawFrame(PIANO))
        await server.transcribe(FORGET)
        await server.respond()
        await until(lambda: agent.memory.call.stale)
        await agent.answers(frames.InputTextRawFrame("Thank you."))
    assert "Satie" in str(server.blocks(1))
    assert FORGETTING not in str(server.texts)


async def test_a_sentence_that_trails_geminis_reply_joins_no_later_turn(url, dana, tmp_path):
    async with gemini(url, dana, tmp_path) as (agent, server):
        await server.transcribe("I had a long day.")
        await server.respond()
        await replies(agent, 2)
        await server.transcribe(" My dog was ill.")
        await until(lambda: "My dog was ill." in texts(dana, agent))
        await server.transcribe(ASKED)
        await server.respond()
        await replies(agent, 3)
    trailing = ["I had a long day.", FINE, "My dog was ill."]
    assert texts(dana, agent) == ["Hello.", *trailing, ASKED, FINE]


async def test_words_that_interrupt_gemini_are_a_turn_of_their_own(url, dana, tmp_path):
    async with gemini(url, dana, tmp_path) as (agent, server):
        server.script.append(Reply("Once upon a time.", held=True))
        spoken = played(agent)
        await server.transcribe("Hello there. Tell me a story.")
        await server.respond()
        await asyncio.wait_for(spoken.wait(), 20)
        await server.finish(interrupted=True)
        await replies(agent, 2)
        await server.transcribe(PIANO)
        await server.respond()
        await replies(agent, 3)
    story = ["Hello there. Tell me a story.", "Once upon a time."]
    assert texts(dana, agent) == ["Hello.", *story, PIANO, FINE]


async def test_gemini_with_an_empty_context_gets_the_brief_and_stays_silent(url, dana, tmp_path):
    async with gemini(url, dana, tmp_path, kickoff=False) as (agent, server):
        async with asyncio.timeout(20):
            while not server.blocks():
                await agent.send(frames.InputAudioRawFrame(bytes(640), 16_000, 1))
                await asyncio.sleep(0.02)
        await server.transcribe(ASKED)
        await server.respond()
        await replies(agent, 1)
    assert "Dana" in server.blocks(0)[0]
    assert texts(dana, agent) == [ASKED, FINE]


async def test_gemini_with_its_vad_off_is_held_and_a_tool_is_answered_once(url, dana, tmp_path):
    async with gemini(url, dana, tmp_path, vad=GeminiVADParams(disabled=True)) as (agent, server):
        agent.llm.register_function("clock", clock)
        server.script += [Reply(tool=True), Reply("Satie.")]
        await agent.user.broadcast_frame(frames.UserStartedSpeakingFrame)
        await agent.user.broadcast_frame(frames.UserStoppedSpeakingFrame)
        await until(lambda: server.activities)
        await server.transcribe(PIANO)
        await replies(agent, 2)
    assert ["Satie" in str(server.blocks(each)) for each in range(2)] == [False, True]
    assert len(server.prompts) == 3
    assert texts(dana, agent) == ["Hello.", PIANO, "Satie."]


async def test_a_held_gemini_is_released_though_no_words_come(url, dana, tmp_path):
    settings = {"vad": GeminiVADParams(disabled=True), "options": {"transcript_timeout_ms": 50}}
    async with gemini(url, dana, tmp_path, **settings) as (agent, _):
        await agent.user.broadcast_frame(frames.UserStartedSpeakingFrame)
        await agent.user.broadcast_frame(frames.UserStoppedSpeakingFrame)
        await replies(agent, 2)
    assert texts(dana, agent) == ["Hello.", FINE]


async def test_a_block_that_comes_after_gemini_has_begun_again_is_not_sent(wire, dana, tmp_path):
    async with gemini(wire.url, dana, tmp_path) as (agent, server):
        server.script += [Reply(), Reply(held=True)]
        wire.hold()
        await server.transcribe(PIANO)
        await server.respond()
        await replies(agent, 2)
        await server.respond()
        await until(lambda: agent.llm._bot_is_responding)
        wire.mend()
        await until(lambda: agent.memory.call.recall.query == PIANO)
        await server.finish()
        await replies(agent, 3)
    assert len(server.blocks()) == 1


async def test_a_gemini_that_takes_no_text_later_gets_only_the_brief(url, dana, tmp_path):
    model = "models/gemini-3.1-flash-live-preview"
    async with gemini(url, dana, tmp_path, model=model) as (agent, server):
        await server.transcribe(PIANO)
        await server.respond()
        await until(lambda: len(texts(dana, agent)) == 3)
    assert ["Dana" in block for block in server.blocks()] == [True]


class Other(ScriptedLLM):
    def service_metadata_frame(self):
        return frames.LLMServiceMetadataFrame(service_name="other", is_realtime_service=True)

    async def converse(self, text):
        await self.push_frame(frames.TranscriptionFrame(text, "", ""), FrameDirection.UPSTREAM)
        await self.push_frame(frames.LLMFullResponseStartFrame())
        await self.push_frame(frames.LLMFullResponseEndFrame())


async def test_a_first_context_that_comes_after_the_user_has_spoken_has_the_brief(url, dana):
    agent = Agent(url, dana, llm=Other(), k=1)
    async with running(agent.worker):
        await agent.llm.converse(PIANO)
        await agent.answers(frames.LLMRunFrame())
    assert BRIEF in blocks(agent.llm.prompts[0])[0]


async def test_a_service_that_has_only_the_brief_is_not_handed_it_after_a_forget(url, dana):
    agent = Agent(url, dana, llm=Other(), k=1)
    async with running(agent.worker):
        await agent.answers(frames.LLMRunFrame())
        await agent.llm.converse("Please forget that my name is Dana.")
        await until(lambda: agent.memory.call.stale)
        await agent.answers(frames.LLMRunFrame())
    assert ["Dana" in str(blocks(agent.llm.prompts[each])) for each in (0, -1)] == [True, False]


async def test_any_other_realtime_service_gets_the_brief_and_its_turns_are_stored(wire, dana):
    agent = Agent(wire.url, dana, llm=Other("Hello."))
    agent.context.add_message(KICKOFF)
    wire.hold()
    async with running(agent.worker):
        waiting = asyncio.Event()
        agent.memory.injector().add_event_handler(
            "on_after_push_frame",
            lambda _, f: isinstance(f, frames.LLMContextFrame) and waiting.set(),
        )
        await agent.send(frames.LLMRunFrame())
        await asyncio.wait_for(waiting.wait(), 20)
        await agent.user.broadcast_interruption()  # The service must get its context all the same.
        await asyncio.sleep(0.05)
        wire.mend()
        await replies(agent, 1)
        heard = frames.TranscriptionFrame(ASKED, "", "")
        await agent.llm.push_frame(heard, FrameDirection.UPSTREAM)
    assert "Dana" in blocks(agent.llm.prompts[0])[0]
    assert texts(dana, agent) == ["Hello.", ASKED]

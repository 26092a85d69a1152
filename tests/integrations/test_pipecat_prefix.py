"""Pipecat's real text services, against providers that mind what a prompt begins with."""

import asyncio
from itertools import pairwise

import pytest

pytest.importorskip("pipecat")

from anthropic import AsyncAnthropic
from pipecat.adapters.llm.services.bedrock_adapter import AWSBedrockLLMAdapter
from pipecat.frames import frames
from pipecat.processors.aggregators.llm_context import LLMSpecificMessage
from pipecat.services.anthropic.llm import AnthropicLLMService
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.responses.llm import OpenAIResponsesLLMService

from tests.engine.shared import forget
from tests.integrations.pipecat_rig import (
    ENDLESS,
    FORGET,
    PIANO,
    TOOL,
    Agent,
    ScriptedLLM,
    blocks,
    running,
    typed,
    with_a_piano_piece,
)
from tests.integrations.pipecat_upstream import Upstream, parts_of
from tests.integrations.test_call import ASKED
from tests.integrations.test_pipecat import confirmed, eager, guess
from tests.integrations.wire import until

pytestmark = pytest.mark.extras

DESSERT = "Suggest a dessert with nuts."


@pytest.fixture
def dana(dana):
    return with_a_piano_piece(dana)


def claude(upstream, **settings):
    client = AsyncAnthropic(api_key="none", base_url=f"http://{upstream.at}", max_retries=0)
    settings = AnthropicLLMService.Settings(model="claude-fable-5-1", **settings)
    return AnthropicLLMService(api_key="none", client=client, settings=settings)


def chat(upstream, model):
    settings = OpenAILLMService.Settings(model=model)
    return OpenAILLMService(api_key="none", base_url=f"http://{upstream.at}", settings=settings)


def responses(upstream):
    return OpenAIResponsesLLMService(api_key="none", ws_url=f"ws://{upstream.at}/responses")


@pytest.mark.parametrize(
    "service",
    [
        pytest.param(lambda up: claude(up, enable_prompt_caching=True), id="markers"),
        pytest.param(
            lambda up: claude(up, extra={"cache_control": {"type": "ephemeral"}}), id="auto"
        ),
        pytest.param(lambda up: chat(up, "gpt-5.6-luna"), id="gpt-5.6"),
        pytest.param(lambda up: chat(up, "gpt-6-sol"), id="gpt-6"),
        pytest.param(responses, id="chain"),
    ],
)
async def test_each_request_reuses_all_of_the_last_and_no_memory_comes_twice(url, dana, service):
    async with Upstream() as upstream:
        agent = Agent(url, dana, k=1, llm=service(upstream))
        agent.context.add_message({"role": "developer", "content": "Greet the caller."})
        async with running(agent.worker):
            for turn in (frames.LLMRunFrame(), ASKED, PIANO, "And where is Anya living?"):
                await agent.answers(turn)
    assert len(upstream.prompts) == 4
    for last, cached in zip(upstream.prompts, upstream.cached[1:], strict=False):
        assert cached >= len(last)
    shown = "".join(upstream.blocks())
    assert shown.count("lives in Leeds") == shown.count("Satie") == 1
    assert not blocks(agent.context.messages)


@pytest.mark.parametrize("service", [claude, lambda up: chat(up, "gpt-5.4-mini")])
async def test_where_nothing_needs_the_prefix_a_request_has_one_block(url, dana, service):
    async with Upstream() as upstream:
        agent = Agent(url, dana, k=1, llm=service(upstream))
        async with running(agent.worker):
            await agent.answers(ASKED)
            await agent.answers(PIANO)
    assert upstream.blocks() == [upstream.prompts[-1][-2]["text"]]


@pytest.mark.parametrize("late", [False, True])
async def test_claude_takes_back_its_thinking_through_turns_and_tools(wire, dana, late):
    async def weather(params):
        wire.mend()
        await agent.memory.call.block(ASKED)
        await params.result_callback({"sky": "rain"})

    async with Upstream("Hello.", TOOL, "It rains.", thinks=True) as upstream:
        agent = Agent(wire.url, dana, k=1, llm=claude(upstream), timeout_ms=1000)
        agent.llm.register_function("weather", weather)
        async with running(agent.worker):
            await agent.answers(DESSERT)
            if late:
                wire.hold()
            await agent.answers(ASKED)
            await agent.answers(PIANO)
    assert [upstream.thoughts(each) for each in range(4)] == [0, 1, 2, 3]
    assert upstream.blocks(1) == upstream.blocks(2)
    assert not late or upstream.blocks(2) == upstream.blocks(0)
    assert "Satie" in "".join(upstream.blocks())


async def test_a_confirmed_speculation_keeps_its_block_and_a_withdrawn_one_does_not(url, dana):
    async with Upstream(thinks=True) as upstream:
        agent = eager(url, dana, llm=claude(upstream))
        async with running(agent.worker):
            await guess(agent, PIANO)
            await until(lambda: upstream.prompts)
            await agent.send(frames.UserTurnResponseCancelFrame())
            await guess(agent, ASKED)
            await until(lambda: len(upstream.prompts) == 2)
            await agent.answers(*confirmed(ASKED))
            await agent.answers(
                frames.LLMMessagesAppendFrame([{"role": "user", "content": "Oh."}], True)
            )
    assert upstream.thoughts() == 1
    assert upstream.blocks()[0] == upstream.blocks(1)[0] != upstream.blocks(0)[0]


@pytest.mark.parametrize("aloud", [True, False])
async def test_a_forget_takes_the_kept_blocks_out_of_the_prompt(url, dana, aloud):
    async with Upstream(thinks=True) as upstream:
        agent = Agent(url, dana, k=1, llm=claude(upstream))
        async with running(agent.worker):
            await agent.answers(PIANO)
            if aloud:
                await agent.answers(FORGET)
                await until(lambda: "Satie" not in str(dana.items()))
            else:
                await asyncio.to_thread(forget, dana, about="Satie")
            await agent.answers(PIANO)
            await agent.answers(DESSERT)
    assert ["Satie" in str(each) for each in upstream.prompts] == [True, *[False] * (2 + aloud)]
    assert [upstream.thoughts(each) for each in range(3 + aloud)] == [*[0] * (2 + aloud), 1]


@pytest.mark.parametrize("how", ["late", "goes on"])
async def test_kept_blocks_go_though_the_forget_had_no_block_of_its_own(wire, dana, how):
    async with Upstream() as upstream:
        agent = Agent(wire.url, dana, k=1, llm=chat(upstream, "gpt-5.6"), timeout_ms=1000)
        async with running(agent.worker):
            await agent.answers(PIANO)
            if how == "late":
                wire.hold()
                await agent.answers(FORGET)
                wire.mend()
            else:
                await agent.answers(typed(FORGET, run_llm=False), typed("Thanks."))
            await until(lambda: "Satie" not in str(dana.items()))
            await agent.answers(DESSERT)
    assert ["Satie" in str(upstream.prompts[each]) for each in (0, -1)] == [True, False]


async def test_the_turn_that_cuts_the_greeting_gets_its_own_block(url, dana):
    async with Upstream(ENDLESS) as upstream:
        agent = Agent(url, dana, k=1, llm=chat(upstream, "gpt-5.6"))
        agent.context.add_message({"role": "developer", "content": "Greet the caller."})
        async with running(agent.worker):
            await agent.send(frames.LLMRunFrame())
            await until(lambda: agent.speakers.droning)
            await agent.answers(PIANO)
    assert ["Satie" in block for block in upstream.blocks()] == [False, True]


async def test_a_summarised_history_starts_again_with_a_whole_block(url, dana):
    async with Upstream(thinks=True) as upstream:
        agent = Agent(url, dana, k=1, llm=claude(upstream))
        async with running(agent.worker):
            await agent.answers(PIANO)
            await agent.answers(DESSERT)
            summary = {"role": "user", "content": "Summary: they spoke of music."}
            agent.context.set_messages([summary, *agent.context.messages[-3:]])
            await agent.answers("Who wrote my piano piece?")
            await agent.answers(ASKED)
    assert ["Satie" in block for block in upstream.blocks(2)] == [True]
    assert [upstream.thoughts(each) for each in range(4)] == [0, 1, 0, 1]


async def test_a_history_saved_from_another_call_is_sent_without_its_thinking(url, dana):
    saved = []
    async with Upstream(thinks=True) as upstream:
        for turn in (ASKED, PIANO):
            agent = Agent(url, dana, k=1, llm=claude(upstream))
            agent.context.set_messages(saved)
            async with running(agent.worker):
                await agent.answers(turn)
            saved = agent.context.messages
    assert upstream.thoughts() == 0
    assert sum(isinstance(each, LLMSpecificMessage) for each in saved) == 2


async def test_bedrocks_adapter_gets_the_same_prefix_before_each_thought(url, dana):
    adapter, sent = AWSBedrockLLMAdapter(), []

    class Reasoning(ScriptedLLM):
        async def process_frame(self, frame, direction):
            if isinstance(frame, frames.LLMContextFrame):
                request = await adapter.get_llm_invocation_params(frame.context)
                sent.append(parts_of(request["messages"]))
                name = adapter.id_for_llm_specific_messages
                await self.push_frame(frames.LLMThoughtStartFrame(append_to_context=True, llm=name))
                await self.push_frame(frames.LLMThoughtEndFrame(signature=str(len(sent))))
            await super().process_frame(frame, direction)

    agent = Agent(url, dana, k=1, llm=Reasoning())
    async with running(agent.worker):
        for turn in (ASKED, PIANO, DESSERT):
            await agent.answers(turn)
    for last, following in pairwise(sent):
        assert following[: len(last)] == last
        assert "reasoningContent" in following[len(last)]

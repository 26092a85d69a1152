"""Caches, chains and reasoning, through LiveKit's own plugins."""

from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

pytest.importorskip("livekit.plugins.openai")
pytest.importorskip("livekit.plugins.anthropic")

from livekit.agents import function_tool, llm
from livekit.plugins import anthropic, openai

from earmark.integrations.livekit import EarmarkMemory
from tests.integrations.livekit_script import Scene
from tests.integrations.livekit_upstream import upstream
from tests.integrations.test_call import ASKED, PATIENT
from tests.integrations.test_livekit import agent, blocks
from tests.integrations.wire import until

pytestmark = pytest.mark.extras

ALLERGY = "What am I allergic to?"


def claude(url):
    return anthropic.LLM(model="claude-fable-5-1", api_key="-", base_url=url, caching="ephemeral")


def completions(url, model="gpt-5.6", **options):
    return openai.LLM(model=model, api_key="-", base_url=f"{url}/v1", **options)


def breakpoints(url):
    return completions(url, prompt_cache_breakpoints=True)


def responses(url):
    return openai.responses.LLM(api_key="-", base_url=f"{url}/v1", use_websocket=False)


def fallback(url):
    return llm.FallbackAdapter([responses(url)])


@function_tool
async def weather() -> str:
    """Look up the weather."""
    return "Rain."


@pytest.fixture
def memory(url, dana):
    return EarmarkMemory(url, user_id=dana.user_id, **PATIENT)


@asynccontextmanager
async def calling(make_model, memory):
    async with upstream() as served, make_model(served.url) as model, Scene(llm=model) as scene:
        await scene.session.start(ours := agent(memory, tools=[weather]))
        yield scene, served
        assert blocks(ours.chat_ctx) == blocks(scene.session.history) == served.refusals == []


async def chat(scene, served):
    """A greeting and three turns, the second with a tool call: five requests."""
    served.calls.extend([False, False, True])
    await scene.session.generate_reply()
    for text in (ASKED, ALLERGY, ASKED):
        await scene.say(text)
    assert len(served.seen) == 5
    return served.seen


async def test_claude_gets_one_block_is_replayed_no_thinking_and_hits_its_cache(memory):
    async with calling(claude, memory) as (scene, served):
        seen = await chat(scene, served)
    assert [len(request.blocks) for request in seen] == [1] * 5
    assert not any("signature" in text for _, text in seen[-1].parts)
    for earlier, later in pairwise(seen[1:]):
        assert later.cached >= earlier.parts.index(("user", earlier.blocks[0])) > 0


async def test_a_model_with_no_breakpoints_gets_one_block(memory):
    async with calling(lambda url: completions(url, "gpt-4.1"), memory) as (scene, served):
        assert [len(request.blocks) for request in await chat(scene, served)] == [1] * 5


async def test_a_model_with_breakpoints_finds_all_of_the_last_prompt_cached(memory):
    async with calling(breakpoints, memory) as (scene, served):
        seen = await chat(scene, served)
    assert [later.cached for later in seen[1:]] == [len(earlier.parts) for earlier in seen[:-1]]


@pytest.mark.parametrize("make_model", [responses, fallback])
async def test_responses_stay_chained_and_are_told_each_memory_once(memory, dana, make_model):
    async with calling(make_model, memory) as (scene, served):
        await chat(scene, served)
        dana.remember("My locker code is 7291.")
        await scene.say("What is my locker code?")
    assert [request.chained for request in served.seen] == [False] + [True] * 5
    last = served.seen[-1]
    lines = [line for line in "\n".join(last.blocks).splitlines() if line.startswith("-")]
    assert len(lines) == len(set(lines))
    assert "7291" in last.parts[-2][1]


async def test_the_block_of_a_discarded_generation_is_neither_chained_nor_counted(memory, dana):
    async with calling(responses, memory) as (scene, served):
        await scene.say("Hello.")
        dana.remember("My locker code is 7291.")
        await scene.begin()
        await scene.hear("What is my locker")
        await until(lambda: len(served.seen) == 2)
        await scene.hear("code?")
        scene.pause()
        await scene.replied(2)
        await scene.say("Thanks.")
    _, discarded, real, following = served.seen
    assert "7291" in discarded.blocks[-1]
    assert ("user", "What is my locker") not in real.parts
    assert "".join(real.blocks).count("7291") == 1
    assert following.chained


async def test_a_block_that_missed_a_tool_call_does_not_join_its_result(wire, dana):
    memory = EarmarkMemory(wire.url, user_id=dana.user_id, timeout_ms=300, opening_timeout_ms=9e4)
    async with calling(responses, memory) as (scene, served):
        await memory.call.block()
        wire.hold()
        scene.session.on("function_tools_executed", lambda _: wire.mend())
        served.calls.append(True)
        await scene.say(ASKED)
    assert [(each.blocks, each.chained) for each in served.seen] == [([], False), ([], True)]


async def test_asking_to_forget_drops_the_kept_blocks_and_starts_a_new_chain(memory, dana):
    async with calling(responses, memory) as (scene, served):
        await scene.say(ASKED)
        await scene.say("Please forget that my sister lives in Leeds.")
        await until(lambda: dana.items(status="withdrawn"))
        await scene.say(ALLERGY)
        await scene.say("Thanks.")
    before, asking, after, later = served.seen
    assert "Anya lives in Leeds" in before.blocks[0]
    assert (asking.chained, after.chained, later.chained) == (False, False, True)
    assert "nuts" in "".join(after.blocks)
    assert "Anya lives in Leeds" not in "".join(after.blocks)


async def test_a_forget_whose_recall_is_late_still_drops_the_kept_blocks(wire, dana):
    memory = EarmarkMemory(wire.url, user_id=dana.user_id, timeout_ms=2000, opening_timeout_ms=9e4)
    async with calling(responses, memory) as (scene, served):
        await scene.say(ASKED)
        wire.hold()
        await scene.say("Please forget that my sister lives in Leeds.")
        wire.mend()
        await until(lambda: dana.items(status="withdrawn"))
        await scene.say(ALLERGY)
    assert ["Anya lives in Leeds" in str(each.blocks) for each in served.seen] == [
        True,
        True,
        False,
    ]


async def test_a_handoff_drops_the_kept_blocks(memory):
    async with calling(responses, memory) as (scene, served):
        await scene.say(ASKED)
        scene.session.update_agent(second := agent(memory, chat_ctx=scene.session.history))
        await until(lambda: second.chat_ctx.items[-1].type == "agent_config_update")
        await scene.session.generate_reply(user_input=ALLERGY)
    assert served.seen[1].blocks == [served.seen[1].parts[-2][1]]

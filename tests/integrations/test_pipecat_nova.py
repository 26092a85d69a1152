"""Pipecat's real Nova Sonic service, with a script in place of the SDK's stream.

It needs Python 3.12 and `pipecat-ai[aws-nova-sonic]`.
"""

import asyncio
import json
from types import SimpleNamespace

import pytest

pytest.importorskip("pipecat")
pytest.importorskip("aws_sdk_bedrock_runtime")

from aws_sdk_bedrock_runtime import models
from pipecat.frames import frames
from pipecat.services.aws.nova_sonic.llm import AWSNovaSonicLLMService

from tests.integrations.pipecat_rig import BRIEF, PIANO, Agent, blocks, running, with_a_piano_piece
from tests.integrations.wire import said, until

pytestmark = pytest.mark.extras


class Bedrock:
    """The client, its stream, and both of that stream's halves."""

    def __init__(self):
        self.input_stream, self._events = self, asyncio.Queue()
        self.texts, self._interactive = [], False
        """Each with whether it asks for a reply."""

    async def invoke_model_with_bidirectional_stream(self, _):
        return self

    async def await_output(self):
        return None, SimpleNamespace(receive=self._events.get)

    async def close(self):
        self._emit()

    async def send(self, chunk):
        event = json.loads(chunk.value.bytes_)["event"]
        if "contentStart" in event:
            self._interactive = event["contentStart"].get("interactive")
        elif "textInput" in event:
            self.texts.append((event["textInput"]["content"], self._interactive))
            if self._interactive:
                self.exchange(None, "Hello.")

    def exchange(self, heard, reply):
        for role, stage, text in (("USER", "FINAL", heard), ("ASSISTANT", "SPECULATIVE", reply)):
            if text:
                more = json.dumps({"generationStage": stage})
                self._emit(
                    contentStart={"type": "TEXT", "role": role, "additionalModelFields": more}
                )
                self._emit(textOutput={"content": text})
                self._emit(contentEnd={"stopReason": "PARTIAL_TURN"})
        self._emit(contentStart={"type": "AUDIO", "role": "ASSISTANT"})
        self._emit(contentEnd={"stopReason": "END_TURN"})

    def _emit(self, **event):
        part = models.BidirectionalOutputPayloadPart(bytes_=json.dumps({"event": event}).encode())
        self._events.put_nowait(models.InvokeModelWithBidirectionalStreamOutputChunk(part))


@pytest.mark.parametrize("first", ["kickoff", "recording", "user"])
async def test_nova_sonic_gets_the_brief_and_then_what_is_new_and_answers_neither(url, dana, first):
    bedrock, kickoff = Bedrock(), [{"role": "user", "content": "Say hello."}] * (first == "kickoff")
    llm = AWSNovaSonicLLMService(secret_access_key="none", access_key_id="none", region="none")
    llm.create_client = lambda: bedrock
    agent = Agent(url, with_a_piano_piece(dana), llm=llm, k=1)
    agent.context.add_messages(kickoff)
    greeting = ["Hello."] * (first != "user")
    async with running(agent.worker):
        await agent.send(frames.LLMRunFrame())
        await until(lambda: BRIEF in str(bedrock.texts))
        if first == "recording":
            llm._waiting_for_trigger_transcription = True  # As once it has played the word.
            bedrock.exchange("ready", "Hello.")
        await until(lambda: agent.replies == greeting)
        bedrock.exchange(PIANO, "I wonder.")
        await until(lambda: "Satie" in str(bedrock.texts))
    assert [text for text, asks in bedrock.texts if asks] == [each["content"] for each in kickoff]
    assert [text for _, text in said(dana, agent.session_id)] == [*greeting, PIANO, "I wonder."]
    assert not blocks(agent.context.messages)
    assert not agent.errors

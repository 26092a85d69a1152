"""A real Pipecat pipeline, with scripts in place of the paid services and the sound card."""

import asyncio
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import fields

from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.filters.identity_filter import IdentityFilter
from pipecat.services.llm_service import LLMService
from pipecat.services.openai.tts import OpenAITTSSettings
from pipecat.services.settings import LLMSettings
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from earmark.integrations.pipecat import EarmarkMemory
from earmark.shapes.fence import OPENING
from tests.integrations.wire import until

PATIENT = {"timeout_ms": 20_000, "opening_timeout_ms": 20_000}
PIANO = "Who wrote that piano piece?"
FORGET = "Please forget what I told you about the piano piece."
BRIEF = "The last session was on"
TOOL = object()
ENDLESS = "This sentence never ends."


def blank(settings):
    return settings(**{each.name: None for each in fields(settings) if each.name != "extra"})


class ScriptedLLM(LLMService):
    def __init__(self, *replies):
        super().__init__(settings=blank(LLMSettings))
        self._replies, self.prompts, self.contexts = list(replies), [], []

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, frames.LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        self.prompts.append(deepcopy(frame.context.get_messages()))
        self.contexts.append(frame.context)
        await self.push_frame(frames.LLMFullResponseStartFrame())
        if (reply := self._replies.pop(0) if self._replies else "Okay.") is TOOL:
            asked = frames.FunctionCallFromLLM("weather", "call-1", {}, frame.context)
            await self.run_function_calls([asked])
        else:
            await self.push_frame(frames.LLMTextFrame(reply))
        await self.push_frame(frames.LLMFullResponseEndFrame())


class ScriptedTTS(TTSService):
    Settings = OpenAITTSSettings

    def __init__(self):
        settings = blank(OpenAITTSSettings)
        super().__init__(push_start_frame=True, push_stop_frames=True, settings=settings)
        self.spoken = []

    async def run_tts(self, text, context_id):
        self.spoken.append((text.strip(), self._settings.speed))
        sound = b"\1\1" * 24_000 * 60 if ENDLESS in text else b"\0\0" * 1920
        yield frames.TTSAudioRawFrame(sound, 24_000, 1, context_id=context_id)


class Speakers(BaseOutputTransport):
    """Plays ENDLESS in real time, and all else at once. It is its own transport."""

    def __init__(self):
        super().__init__(TransportParams(audio_out_enabled=True, audio_out_end_silence_secs=0))
        self.droning = False

    def input(self):
        return IdentityFilter()

    def output(self):
        return self

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        if any(frame.audio):
            self.droning = True
            await asyncio.sleep(0.04)
        return True


def typed(*texts, roles=("user",), run_llm=True):
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    return frames.LLMMessagesAppendFrame(messages, run_llm=run_llm)


def user_params(**params):
    stop = SpeechTimeoutUserTurnStopStrategy(user_speech_timeout=0)
    return LLMUserAggregatorParams(
        **{"user_turn_strategies": UserTurnStrategies(stop=[stop])} | params
    )


@asynccontextmanager
async def running(worker):
    started = asyncio.Event()
    worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    task = asyncio.create_task(runner.run())
    try:
        await asyncio.wait_for(started.wait(), 30)
        yield
    except BaseException:
        await worker.cancel()
        raise
    else:
        await worker.queue_frame(frames.EndFrame())
    finally:
        await asyncio.wait_for(task, 30)


async def speak(worker, text):
    """One spoken turn: a partial, the VAD's stop, and then the final transcript."""
    await worker.queue_frame(frames.VADUserStartedSpeakingFrame())
    await asyncio.sleep(0.05)
    await worker.queue_frame(frames.InterimTranscriptionFrame(text[:8], "", ""))
    await worker.queue_frame(frames.VADUserStoppedSpeakingFrame(stop_secs=0.2))
    await worker.queue_frame(frames.TranscriptionFrame(text, "", "", finalized=True))


class Agent:
    def __init__(
        self,
        url,
        user,
        *replies,
        params=None,
        wrap=lambda llm: llm,
        llm=None,
        stt=None,
        rtvi=False,
        **options,
    ):
        self.memory = EarmarkMemory(url, user_id=user.user_id, **PATIENT | options)
        self.session_id = self.memory.call.session_id
        self.llm, self.speakers = llm or ScriptedLLM(*replies), Speakers()
        self.context = LLMContext([] if llm else [{"role": "system", "content": "Be brief."}])
        self.user, assistant = LLMContextAggregatorPair(
            self.context, user_params=params or user_params()
        )
        self.replies, self.errors = [], []
        assistant.add_event_handler(
            "on_assistant_turn_stopped", lambda _, m: m.content and self.replies.append(m.content)
        )
        listening = [*filter(None, [stt]), self.memory.tap(), self.user, self.memory.injector()]
        tts = [] if self.llm.service_metadata_frame().is_realtime_service else [ScriptedTTS()]
        pipeline = Pipeline([*listening, wrap(self.llm), *tts, self.speakers, assistant])
        self.worker = PipelineWorker(pipeline, enable_rtvi=rtvi, cancel_on_idle_timeout=False)
        self.worker.add_event_handler("on_pipeline_error", lambda _, f: self.errors.append(f.error))

    async def send(self, *sent):
        await self.worker.queue_frames(sent)

    async def answers(self, *sent):
        """Speak a text or send frames, and wait until the reply has been played."""
        before = len(self.replies)
        await (speak(self.worker, *sent) if isinstance(sent[0], str) else self.send(*sent))
        await until(lambda: len(self.replies) > before or self.errors)
        assert not self.errors


def with_a_piano_piece(user):
    """A memory that the opening brief lacks, and that with `k=1` comes only when asked for."""
    for session, text in enumerate(("That piano piece was by Satie.", "The weather was grey.")):
        user.remember(text, session_id=str(session))
        user.end(str(session))
    return user


def blocks(messages):
    return [each["content"] for each in messages if OPENING in str(each.get("content"))]

"""Speech-to-speech models for a real `AgentSession`."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
from livekit import rtc
from livekit.agents import llm, utils
from livekit.plugins.openai.realtime import GPTLiveModel, RealtimeModel
from websockets.asyncio.server import serve

from tests.integrations.livekit_script import RATE, Scene
from tests.integrations.realtime_server import RealtimeServer
from tests.integrations.wire import until


class Server(RealtimeServer):
    """Adds what LiveKit's plugin relies on: a request's metadata, and the end of each item."""

    async def _respond(self, request):
        self._metadata = request.get("metadata")
        await super()._respond(request)

    async def emit(self, kind, **fields):
        if kind == "response.created":
            fields["response"]["metadata"] = self._metadata
        if kind == "response.done":
            (item,), response_id = fields["response"]["output"], fields["response"]["id"]
            at = {"response_id": response_id, "output_index": 0}
            await super().emit("response.output_item.done", item=item, **at)
        await super().emit(kind, **fields)


class OpenAiScene(Scene):
    """LiveKit's OpenAI plugin, connected to `server`."""

    async def start(self, agent):
        await self.session.start(agent)
        await until(lambda: self.server.received)

    async def talk(self, text=None):
        """A turn that LiveKit ends. Returns its item's id, and transcribes it as `text`."""
        before = len(self.spoken())
        await self.begin()
        await self.microphone.play(bytes(RATE), RATE, channels=1)
        self.pause()
        (item_id,) = await until(lambda: self.spoken()[before:])
        if text is not None:
            await self.server.transcribe(item_id, text)
        return item_id

    def spoken(self):
        audio = [{"type": "input_audio"}]
        return [item["id"] for item in self.server.items if item.get("content") == audio]


@asynccontextmanager
async def openai_scene(turn_detection, *, stt=False, **options):
    async with Server() as server, aiohttp.ClientSession() as http:
        url = str(server.client.base_url)
        if turn_detection != "realtime_llm":
            options["turn_detection"] = None
        model = RealtimeModel(base_url=url, api_key="none", http_session=http, **options)
        absent = {"tts": None} | ({} if stt else {"stt": None})
        absent |= {} if turn_detection == "vad" else {"vad": None}
        async with OpenAiScene(turn_detection=turn_detection, llm=model, **absent) as scene:
            scene.server = server
            yield scene


@asynccontextmanager
async def gpt_live_scene():
    """The real plugin. `scene.received` is what it sent, and `scene.socket` is the far end."""

    async def answer(socket):
        scene.socket = socket
        async for frame in socket:
            scene.received.append(event := json.loads(frame))
            if done := {"session.start": "started", "session.close": "closed"}.get(event["type"]):
                await socket.send(
                    json.dumps({"type": f"session.{done}", "session": {}, "usage": {}})
                )

    async with serve(answer, "127.0.0.1", 0) as server, aiohttp.ClientSession() as http:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        model = GPTLiveModel(base_url=url, api_key="none", http_session=http)
        async with speech_scene(model) as scene:
            scene.received = []
            yield scene


def speech_scene(model):
    return Scene(turn_detection="realtime_llm", llm=model, vad=None, stt=None, tts=None)


class Appending(llm.RealtimeModel):
    """It detects turns itself, and can be told more but never less."""

    provider = "Gemini"

    def __init__(self, turn_detection=True, **capabilities):
        can = llm.RealtimeCapabilities(False, turn_detection, *[True] * 3, False, **capabilities)
        super().__init__(capabilities=can)

    def session(self, **_):
        self.live = AppendingSession(self)
        return self.live

    async def aclose(self):
        pass


class AppendingSession(llm.RealtimeSession):
    tools = llm.ToolContext.empty()

    def __init__(self, model):
        super().__init__(model)
        self.items, self.faults, self.prompts, self._words = [], [], [], None

    @property
    def chat_ctx(self):
        return llm.ChatContext(list(self.items))

    async def update_chat_ctx(self, chat_ctx):
        diff = llm.utils.compute_chat_ctx_diff(self.chat_ctx, chat_ctx)
        self.faults += ["removed"] * len(diff.to_remove)
        if self._words:
            self.faults.append("cut off")
        self.items += [chat_ctx.get_by_id(item_id) for _, item_id in diff.to_create]

    def hear(self, text):
        """A whole turn, and the start of a reply that goes on until `finish`."""
        self.emit("input_speech_started", llm.InputSpeechStartedEvent())
        self.emit("input_speech_stopped", llm.InputSpeechStoppedEvent(True))
        self.emit("generation_created", self._begin(user_initiated=False))
        heard = llm.InputTranscriptionCompleted(utils.shortuuid(), text, is_final=True)
        self.emit("input_audio_transcription_completed", heard)

    def finish(self):
        words, self._words = self._words, None
        words.close()

    def generate_reply(self, **_):
        reply = asyncio.Future()
        reply.set_result(self._begin(user_initiated=True))
        self.finish()
        return reply

    def _begin(self, user_initiated):
        self.prompts.append(self.chat_ctx)
        self._words, modalities = _channel("All right.", close=False), asyncio.Future()
        modalities.set_result(["audio", "text"])
        audio = _channel(rtc.AudioFrame(bytes(4800), RATE, 1, 2400))
        message = llm.MessageGeneration(utils.shortuuid(), self._words, audio, modalities)
        return llm.GenerationCreatedEvent(_channel(message), _channel(), user_initiated)

    def _ignore(self, *_, **__):
        pass

    async def aclose(self, *_):
        pass

    update_instructions = update_tools = aclose
    update_options = push_audio = push_video = _ignore
    commit_audio = clear_audio = interrupt = truncate = _ignore


class Homemade(Appending):
    """It deletes but cannot cut, and transcribes `live.spoken` only once it is asked to reply."""

    provider = "ours"

    def __init__(self):
        super().__init__(turn_detection=False, mutable_chat_context=True)

    def session(self, **_):
        self.live = HomemadeSession(self)
        return self.live


class HomemadeSession(AppendingSession):
    spoken = None

    async def update_chat_ctx(self, chat_ctx):
        self.items = list(chat_ctx.items)

    def generate_reply(self, **_):
        reply, text, self.spoken = super().generate_reply(), self.spoken, None
        if text:
            heard = llm.InputTranscriptionCompleted(utils.shortuuid(), text, is_final=True)
            self.emit("input_audio_transcription_completed", heard)
        return reply


def _channel(*values, close=True):
    channel = utils.aio.Chan()
    for value in values:
        channel.send_nowait(value)
    if close:
        channel.close()
    return channel

"""A real `AgentSession`, with scripted services in place of the paid ones."""

import asyncio

from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, AgentSession, llm, stt, tts, vad
from livekit.agents.voice import io

from tests.integrations.wire import until

RATE = 24_000


class Vad(vad.VAD):
    def __init__(self):
        super().__init__(capabilities=vad.VADCapabilities(update_interval=0.032))
        self.events = asyncio.Queue()

    def stream(self):
        return VadStream(self)

    def report(self, kind, silence_s=0.0):
        self.events.put_nowait(vad.VADEvent(vad.VADEventType(kind), 0, 0, 0.0, silence_s))


class VadStream(vad.VADStream):
    async def _main_task(self):
        while True:
            self._event_ch.send_nowait(await self._vad.events.get())


class Stt(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=True))
        self.events, self.streams = asyncio.Queue(), 0

    async def _recognize_impl(self, *_, **__):
        raise NotImplementedError

    def stream(self, *, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        self.streams += 1
        return SttStream(stt=self, conn_options=conn_options)

    def report(self, text, kind="final_transcript"):
        words = stt.SpeechData(language="en", text=text, confidence=1.0)
        self.events.put_nowait(stt.SpeechEvent(stt.SpeechEventType(kind), alternatives=[words]))


class SttStream(stt.RecognizeStream):
    async def _run(self):
        while True:
            self._event_ch.send_nowait(await self._stt.events.get())


class Llm(llm.LLM):
    """Gives its `replies` in turn, and then "Okay.". One that ends in "()" calls that tool."""

    def __init__(self, replies):
        super().__init__()
        self.replies, self.prompts = list(replies), []

    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        self.prompts.append(chat_ctx.copy())
        return LlmStream(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)


class LlmStream(llm.LLMStream):
    async def _run(self):
        reply = self._llm.replies.pop(0) if self._llm.replies else "Okay."
        delta = llm.ChoiceDelta(role="assistant", content=reply)
        if reply.endswith("()"):
            tool = llm.FunctionToolCall(name=reply[:-2], arguments="{}", call_id=reply[:-2])
            delta = llm.ChoiceDelta(role="assistant", tool_calls=[tool])
        self._event_ch.send_nowait(llm.ChatChunk(id="chunk", delta=delta))


class Tts(tts.TTS):
    def __init__(self):
        capabilities = tts.TTSCapabilities(streaming=False)
        super().__init__(capabilities=capabilities, sample_rate=RATE, num_channels=1)
        self.options = {}

    def update_options(self, *, extra_kwargs):
        self.options |= extra_kwargs

    def synthesize(self, text, *, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        return TtsStream(tts=self, input_text=text, conn_options=conn_options)


class TtsStream(tts.ChunkedStream):
    async def _run(self, emitter):
        emitter.initialize(request_id="r", sample_rate=RATE, num_channels=1, mime_type="audio/pcm")
        emitter.push(bytes(RATE // 5))
        emitter.flush()


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")
        self.frames = asyncio.Queue()

    async def __anext__(self):
        await asyncio.sleep(0)
        return await self.frames.get()

    async def play(self, pcm, rate, channels):
        step = rate // 10 * channels * 2
        for piece in (pcm[at : at + step] for at in range(0, len(pcm), step)):
            self.frames.put_nowait(
                rtc.AudioFrame(piece, rate, channels, len(piece) // channels // 2)
            )
        await until(self.frames.empty)


class Loudspeaker(io.AudioOutput):
    """Plays a reply at once, or with `stall_after` those words of it until it is interrupted."""

    def __init__(self):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False))
        self.stall_after, self.playing = None, False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self.playing:
            self.playing = True
            self.on_playback_started(created_at=0.0)

    def flush(self):
        super().flush()
        if self.stall_after is None:
            self._finish(interrupted=False)

    def clear_buffer(self):
        self._finish(interrupted=True, synchronized_transcript=self.stall_after)

    def _finish(self, **how):
        if self.playing:
            self.playing, self.stall_after = False, None
            self.on_playback_finished(playback_position=0.1, **how)


class Scene:
    def __init__(self, *replies, turn_detection="vad", **services):
        self.vad, self.stt, self.llm, self.tts = Vad(), Stt(), Llm(replies), Tts()
        self.prompts = self.llm.prompts
        services = {"vad": self.vad, "stt": self.stt, "llm": self.llm, "tts": self.tts} | services
        self.session = AgentSession(
            **services,
            aec_warmup_duration=0,
            session_close_transcript_timeout=0,
            turn_handling={
                "turn_detection": turn_detection,
                "interruption": {"mode": "vad", "resume_false_interruption": False},
                "endpointing": {"min_delay": 0.05},
            },
        )
        self.microphone = self.session.input.audio = Microphone()
        self.loudspeaker = self.session.output.audio = Loudspeaker()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.session.aclose()

    def history(self, role):
        return [each.text_content for each in self.session.history.messages() if each.role == role]

    async def begin(self):
        self.vad.report("start_of_speech")
        await until(lambda: self.session.user_state == "speaking")

    async def hear(self, text):
        heard = asyncio.Event()
        self.session.once("user_input_transcribed", lambda _: heard.set())
        self.stt.report(text)
        await until(heard.is_set)

    def pause(self):
        self.vad.report("end_of_speech", silence_s=0.25)

    async def replied(self, count):
        await until(lambda: len(self.history("assistant")) >= count)
        await until(lambda: self.session.current_speech is None)

    async def say(self, text):
        """A whole turn, and the reply to it."""
        replies = len(self.history("assistant")) + self.loudspeaker.playing
        await self.begin()
        await self.hear(text)
        self.pause()
        await self.replied(replies + 1)

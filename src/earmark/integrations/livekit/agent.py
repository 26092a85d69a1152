"""Joins a LiveKit session and its agents to a `Call`."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from livekit import rtc
from livekit.agents import Agent, AgentSession, get_job_context, llm, utils
from livekit.agents.voice.io import AudioInput

from earmark.errors import Invalid
from earmark.events import StreamOptions
from earmark.integrations.call import Call
from earmark.integrations.livekit.prompts import Prompts
from earmark.integrations.livekit.realtime import Realtime


class EarmarkMemory:
    """The memory of one `AgentSession`, shared by all of its agents."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8765",
        *,
        audio: bool = False,
        transcript_timeout_ms: float = 800,
        **options: Any,
    ) -> None:
        """`audio` sends the microphone too. `options` are `Call`'s, and include `user_id`.

        `transcript_timeout_ms` is how long a realtime model's reply waits for the user's words.
        """
        if not transcript_timeout_ms >= 0:
            raise Invalid("transcript_timeout_ms: must be 0 or more")
        self.call = Call(url, **options)
        self._audio, self._transcript_s = audio, transcript_timeout_ms / 1000
        self._rate = int(options.get("rate") or StreamOptions.model_fields["rate"].default)
        self._session: AgentSession | None = None
        self._prompts: Prompts
        self._activity: Any = None
        self._realtime: Realtime | None = None
        self._closing: asyncio.Task[None] | None = None

    @property
    def style(self) -> dict[str, str]:
        """How the user has asked the agent to speak."""
        return self.call.style

    def _join(self, agent: Agent) -> None:
        session = agent.session
        if self._session is None:
            self._session, self._prompts = session, Prompts(self.call, agent.chat_ctx)
            self._listen_to(session)
            self._end_with(session)
            self.call.start()
        elif session is not self._session or self._closing:
            raise Invalid("an EarmarkMemory serves one call: make a new one for each session")
        self._copy_audio(session)
        self._follow()

    def _listen_to(self, session: AgentSession) -> None:
        # These belong to the session, so a handoff neither drops nor doubles an event.
        session.on("user_state_changed", self._on_user_state)
        session.on("user_input_transcribed", self._on_transcript)
        session.on("conversation_item_added", self._on_item)
        session.on("speech_created", self._on_speech_created)
        session.on("function_tools_executed", lambda _: self._follow())  # A task may have ended.

    def _end_with(self, session: AgentSession) -> None:
        """LiveKit awaits no listener, and the process may exit as soon as the session closes."""
        close_session = session.aclose

        def close_call() -> asyncio.Task[None]:
            if self._realtime:
                self._realtime.stop()
            self._closing = self._closing or asyncio.create_task(self.call.close())
            return self._closing

        async def close_both() -> None:
            try:
                if self._realtime:
                    await self._realtime.conversation.close()
                await close_session()
            finally:
                await asyncio.shield(close_call())

        session.on("close", close_call)
        session.aclose = close_both
        if job := get_job_context(required=False):
            job.add_shutdown_callback(close_both)

    def _copy_audio(self, session: AgentSession) -> None:
        # Not in `stt_node`: overriding that makes LiveKit reconnect the recogniser at a handoff.
        source = session.input.audio if self._audio else None
        while source is not None and not isinstance(source, _CopiedInput):
            if (source := source.source) is None:
                session.input.audio = _CopiedInput(session.input.audio, self._rate, self._on_audio)

    def _follow(self) -> Realtime | None:
        """The running agent's realtime session, if any. No event tells when an agent resumes."""
        assert self._session is not None
        next_model = _model(self._session.current_agent, self._session)
        if not self._realtime and isinstance(next_model, llm.LLM | None):
            return None  # A cascade relies on nothing private.
        # `current_agent` is the next one while the last is still speaking.
        activity = self._session._activity
        if activity is None or activity is self._activity:
            return self._realtime
        model = activity.realtime_llm_session
        if isinstance(activity.llm, llm.RealtimeModel) and (
            not model or activity.scheduling_paused
        ):
            return self._realtime  # It has not started yet.
        self._activity = activity
        if self._realtime and self._realtime.model is not model:
            self._realtime.stop()
            self._realtime = None
        if model:
            self._realtime = self._realtime or Realtime(self.call, model, self._transcript_s)
            self._realtime.enter(recalls=isinstance(activity.agent, EarmarkAgent))
        return self._realtime

    def _on_audio(self, pcm: bytes) -> None:
        if not self._realtime or self._realtime.times_speech:
            self.call.audio(pcm)

    def _on_user_state(self, event: Any) -> None:
        turns = self._follow() or self.call
        if event.new_state == "speaking":
            self._copy_audio(self._session)  # The application may have changed the input.
            turns.speech_start()
        elif event.old_state == "speaking":
            # LiveKit dates the event at the onset of the silence.
            turns.speech_stop((time.time() - event.created_at) * 1000)

    def _on_transcript(self, event: Any) -> None:
        if realtime := self._follow():
            realtime.on_transcript(event)
        else:
            self.call.transcript(event.transcript, final=event.is_final)

    def _on_speech_created(self, event: Any) -> None:
        if realtime := self._follow():
            realtime.on_speech_created(event)

    def _on_item(self, event: Any) -> None:
        """The history gets no speculative turn, and of a reply only what was played."""
        item, realtime = event.item, self._follow()
        if item.type != "message":
            return
        if item.role == "user" and realtime:
            realtime.on_user_message(item)
        elif item.role == "user" and item.text_content:
            self.call.commit(item.text_content)
        elif item.role == "assistant" and item.text_content:
            self.call.reply(item.text_content, key=item.id, at=item.created_at)


class EarmarkAgent(Agent):  # type: ignore[misc]
    """An `Agent` whose model is given a memory block for each turn. As a mixin, list it first."""

    def __init__(self, *args: Any, memory: EarmarkMemory, **kwargs: Any) -> None:
        if not isinstance(memory, EarmarkMemory):
            raise Invalid(f"memory: expected an EarmarkMemory, not {type(memory).__name__}")
        self.memory = memory
        super().__init__(*args, **kwargs)
        own_on_enter: Callable[..., Any] = self.on_enter
        own_on_turn: Callable[..., Any] = self.on_user_turn_completed
        own_llm_node: Callable[..., Any] = self.llm_node

        async def on_enter() -> None:
            memory._join(self)
            await own_on_enter()

        async def on_turn(turn_ctx: llm.ChatContext, new_message: llm.ChatMessage) -> None:
            if realtime := memory._realtime:
                realtime.on_turn_completed(new_message.text_content)
            await own_on_turn(turn_ctx, new_message=new_message)

        async def llm_node(chat_ctx: llm.ChatContext, tools: Any, model_settings: Any) -> Any:
            memory._join(self)
            chat_ctx = await memory._prompts.with_blocks(chat_ctx, self, _model(self, self.session))
            reply = own_llm_node(chat_ctx, tools, model_settings)
            return await reply if inspect.isawaitable(reply) else reply

        # Set on the instance, because LiveKit's idiom is to override these without `super()`.
        self.on_enter: Callable[..., Any] = on_enter
        self.on_user_turn_completed: Callable[..., Any] = on_turn
        self.llm_node: Callable[..., Any] = llm_node

    @property
    def call(self) -> Call:
        return self.memory.call


def _model(agent: Agent, session: AgentSession) -> object:
    return agent.llm if utils.is_given(agent.llm) else session.llm


class _CopiedInput(AudioInput):  # type: ignore[misc]
    """Passes the microphone on untouched, and hands `hear` a mono copy at `rate`."""

    def __init__(self, source: AudioInput, rate: int, hear: Callable[[bytes], None]) -> None:
        super().__init__(label="Earmark", source=source)
        self._rate, self._hear = rate, hear
        self._resamplers: dict[int, rtc.AudioResampler] = {}

    async def __anext__(self) -> rtc.AudioFrame:
        frame = await super().__anext__()
        channels = np.frombuffer(frame.data, np.int16).reshape(-1, frame.num_channels)
        mono = channels.mean(axis=1).astype("<i2").tobytes()
        if (rate := frame.sample_rate) != self._rate:
            if rate not in self._resamplers:
                self._resamplers[rate] = rtc.AudioResampler(rate, self._rate)
            resampled = self._resamplers[rate].push(bytearray(mono)) if mono else []
            mono = b"".join(bytes(piece.data) for piece in resampled)
        if mono:
            self._hear(mono)
        return frame

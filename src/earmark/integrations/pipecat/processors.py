"""The two processors that go around the user aggregator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pipecat.audio.utils import create_stream_resampler
from pipecat.frames import frames
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor, FrameProcessorSetup
from pipecat.processors.frameworks.rtvi.frames import RTVISendTextFrame
from pipecat.services.llm_service import LLMService
from pipecat.services.stt_service import STTService

from earmark.integrations.call import Call
from earmark.integrations.pipecat.cascade import Cascade
from earmark.integrations.pipecat.channels import Channel, channel
from earmark.integrations.pipecat.duplex import Duplex
from earmark.integrations.pipecat.prompt import (
    Blocks,
    history_of,
    last_words,
    typed_in,
    wants_whole_prefix,
)


class Tap(FrameProcessor):  # type: ignore[misc]
    def __init__(self, call: Call, rate: int | None) -> None:
        # With no queue of its own, it adds no delay, and an interruption drops nothing here.
        super().__init__(name="EarmarkTap", enable_direct_mode=True)
        self.turns: Cascade | Duplex = Cascade(call)
        self._call, self._rate = call, rate
        self._resampler = create_stream_resampler()
        self._muted = False
        self._kickoffs: list[str] = []

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        match frame:
            case frames.UserMuteStartedFrame() | frames.UserMuteStoppedFrame():
                self._muted = isinstance(frame, frames.UserMuteStartedFrame)
            case frames.LLMMessagesAppendFrame() if direction is FrameDirection.DOWNSTREAM:
                for text in typed_in(frame.messages):
                    (self.turns.typed if self.turns.begun else self._kickoffs.append)(text)
                self.turns.begun |= bool(frame.run_llm)
            case frames.LLMRunFrame():
                self.turns.begun = True
            case RTVISendTextFrame():
                self._sent_by_client(frame.text)
            case frames.InputAudioRawFrame():
                if self._rate and not self._muted:
                    await self._copy_audio(frame, self._rate)
            case _ if not self._muted:
                self.turns.heard(frame)
        await self.push_frame(frame, direction)

    def _sent_by_client(self, text: str) -> None:
        """Only this tells a first message from a kickoff. It may overtake the message, or trail."""
        self.turns.begun = True
        if text in self._kickoffs:
            self.turns.typed(text)
        self._kickoffs.clear()

    async def _copy_audio(self, frame: frames.InputAudioRawFrame, rate: int) -> None:
        pcm = frame.audio
        if frame.num_channels > 1:
            channels = np.frombuffer(pcm, "<i2").reshape(-1, frame.num_channels)
            pcm = channels.mean(axis=1).astype("<i2").tobytes()
        if pcm := await self._resampler.resample(pcm, frame.sample_rate, rate):
            self._call.audio(pcm)


class Injector(FrameProcessor):  # type: ignore[misc]
    def __init__(self, call: Call, tap: Tap, patience_s: float) -> None:
        super().__init__(name="EarmarkInjector")
        self._call, self._tap, self._patience_s = call, tap, patience_s
        self._blocks = Blocks()
        self._llms: list[LLMService] = []
        self._channels: list[Channel] = []
        self._speculations: set[int] = set()
        self._hooked = self._hears_aggregator = False

    async def setup(self, setup: FrameProcessorSetup) -> None:
        if not self._hooked:
            self._hook()  # First, since a speech-to-speech service connects in its own setup.
        await super().setup(setup)
        self._call.start()

    def _hook(self) -> None:
        self._hooked, after = True, list(_beyond(self, "next"))
        self._llms = [each for each in after if isinstance(each, LLMService)]
        duplex = [llm for llm in self._llms if llm.service_metadata_frame().is_realtime_service]
        if duplex and duplex[0] is self._llms[0]:
            has_stt = any(isinstance(each, STTService) for each in _beyond(self._tap, "previous"))
            turns = self._tap.turns = Duplex(self._call, has_stt=has_stt)
            self._channels = [channel(llm, self._call, turns, self._patience_s) for llm in duplex]
        else:
            # After a tool result the context goes up to the LLM from behind, and never passes here.
            for llm in self._llms or after[:1]:
                llm.add_event_handler("on_before_process_frame", self._before_llm)
        # Its frames would be lost on their way back here when the pipeline ends mid-reply.
        for aggregator in [each for each in after if isinstance(each, LLMAssistantAggregator)][:1]:
            aggregator.add_event_handler("on_assistant_turn_stopped", self._replied)
            self._hears_aggregator = True

    async def cleanup(self) -> None:
        await super().cleanup()
        for each in self._channels:
            await each.close()
        self._tap.turns.commit()
        await self._call.close()

    async def queue_frame(self, frame: frames.Frame, *args: Any, **kwargs: Any) -> None:
        # Turns are noted on arrival, because an interruption empties the queue.
        turns = self._tap.turns
        match frame:
            case frames.LLMContextUserTurnFrame() if isinstance(turns, Cascade):
                turns.said(frame.text, speculation=frame.speculation)
            case frames.LLMContextAssistantTurnFrame() if not self._hears_aggregator:
                turns.replied(frame.text, frame.timestamp)
            case frames.LLMContextFrame(speculation=True):
                self._speculations.add(frame.id)
            case frames.LLMContextFrame() if not all(each.has_context for each in self._channels):
                frame.interruptible = False  # It waits for the brief, and the service waits for it.
            case frames.UserTurnResponseCancelFrame():
                self._speculations.clear()
            case frames.TranscriptionFrame() | frames.InterimTranscriptionFrame():
                if any(each.hides_transcripts for each in self._channels):
                    return
        await super().queue_frame(frame, *args, **kwargs)

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame) and direction is FrameDirection.DOWNSTREAM:
            await self._inject(frame)
            if frame.speculation and frame.id not in self._speculations:
                return  # Its withdrawal overtook it, so the LLM would answer and never be stopped.
        await self.push_frame(frame, direction)

    async def _before_llm(self, _: FrameProcessor, frame: frames.Frame) -> None:
        if isinstance(frame, frames.LLMContextFrame):
            await self._inject(frame)

    async def _inject(self, frame: frames.LLMContextFrame) -> None:
        turns = self._tap.turns
        if frame.metadata.get("earmark") or not isinstance(turns, Cascade):
            return
        frame.metadata["earmark"] = turns.begun = True  # A slow server is waited for once.
        history = history_of(frame.context)
        messages = list(history.get_messages())
        if self._blocks.prune(messages, append_only=any(map(wants_whole_prefix, self._llms))):
            await self._blocks.add(messages, self._call, *turns.query(last_words(messages)))
        turns.commit()
        frame.context = self._blocks.view(history)

    async def _replied(self, _: FrameProcessor, message: Any) -> None:
        self._tap.turns.replied(message.content, message.timestamp)


def _beyond(processor: FrameProcessor, link: str) -> Iterator[FrameProcessor]:
    while processor := getattr(processor, link):
        yield from _within(processor)


def _within(processor: FrameProcessor) -> Iterator[FrameProcessor]:
    yield processor
    for inner in processor.processors:
        yield from _within(inner)

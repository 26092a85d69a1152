"""Memory for a Pipecat pipeline: `stt → tap → user aggregator → injector → llm → …`."""

from typing import Any

from earmark.integrations.call import Call

try:
    from pipecat.frames import frames  # noqa: F401
    from pipecat.processors.frame_processor import FrameProcessor
except ImportError as error:
    raise ModuleNotFoundError(
        "Earmark's Pipecat integration needs the `pipecat` extra: pip install '.[pipecat]'",
        name="pipecat",
    ) from error

from earmark.errors import Invalid
from earmark.integrations.pipecat.processors import Injector, Tap

__all__ = ["EarmarkMemory"]


class EarmarkMemory:
    """One call's memory. The session ends when the pipeline does."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8765",
        *,
        user_id: str,
        audio: bool = False,
        rate: int = 16_000,
        transcript_timeout_ms: float = 800,
        **options: Any,
    ) -> None:
        """With `audio`, Earmark hears the microphone too, at `rate`. `options` are `Call`'s.

        A speech-to-speech reply is held for its turn's words for up to `transcript_timeout_ms`.
        """
        if not transcript_timeout_ms >= 0:
            raise Invalid("transcript_timeout_ms: must be 0 or more")
        self.call = Call(url, user_id=user_id, rate=rate, **options)
        self._tap = Tap(self.call, rate if audio else None)
        self._injector = Injector(self.call, self._tap, transcript_timeout_ms / 1000)

    @property
    def style(self) -> dict[str, str]:
        """How the user has asked the agent to speak."""
        return self.call.style

    def tap(self) -> FrameProcessor:
        """Goes before the user aggregator, which swallows transcripts, and after any recogniser."""
        return self._tap

    def injector(self) -> FrameProcessor:
        """Goes between the user aggregator and the LLM."""
        return self._injector

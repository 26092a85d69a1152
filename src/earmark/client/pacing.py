"""Sends recorded audio as a microphone would."""

import asyncio
from time import monotonic

from earmark.client.stream import Stream

_FRAME_S = 0.02


async def send_in_real_time(stream: Stream, pcm: bytes, rate: int) -> None:
    """Each frame goes once its last sample would have been spoken."""
    size, began = 2 * round(rate * _FRAME_S), monotonic()
    for start in range(0, len(pcm), size):
        frame = pcm[start : start + size]
        await asyncio.sleep(began + (start + len(frame)) / (2 * rate) - monotonic())
        await stream.audio(frame)

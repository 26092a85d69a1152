"""Plays the script through the real websocket, as a recogniser and a VAD would."""

import asyncio
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Protocol

from pydantic import BaseModel

from earmark.client import Client, Stream
from earmark.demo.script import CALL, EARLIER_BY, EARLIER_CALL, USER_ID, Exchange
from earmark.engine import Engine
from earmark.errors import Unavailable, from_code
from earmark.events import Error, Memories
from earmark.server.private import private_server
from earmark.settings import Settings

PAUSE_MS = 200
WINDOW_MS = 500
_WORD_S = 0.22  # Brisk speech.


class Answered(BaseModel):
    """One turn of the call, and what Earmark pushed for it."""

    said: str
    partials: list[str]
    arrived_ms: float
    """From the start of the silence to the first push, by the caller's clock."""
    recall: Memories
    """The newest push within the window."""
    reply: str


class Report(BaseModel):
    pause_ms: int = PAUSE_MS
    window_ms: int = WINDOW_MS
    turns: list[Answered]


class Audience(Protocol):
    """Is told of the call as it happens."""

    def remembered(self) -> None: ...
    def heard(self, partial: str) -> None: ...
    def answered(self, turn: Answered) -> None: ...


def play(settings: Settings, audience: Audience | None = None) -> Report:
    """Run the demo on a store of its own, which is deleted afterwards."""
    with (
        TemporaryDirectory(prefix="earmark-demo-") as folder,
        Engine(
            settings.without_llm().model_copy(update={"data": folder, "backend": "builtin"})
        ) as engine,
        private_server(engine) as url,
    ):
        return asyncio.run(_calls(url, audience))


async def _calls(url: str, audience: Audience | None) -> Report:
    began = datetime.now(UTC) - EARLIER_BY
    earlier = [
        turn.model_copy(update={"at": began + timedelta(seconds=10 * index)})
        for index, turn in enumerate(EARLIER_CALL)
    ]
    async with Client(url) as client:
        await client.remember(USER_ID, earlier, session_id="earlier")
        await client.end_session(USER_ID, "earlier")
        if audience:
            audience.remembered()
        async with client.stream(USER_ID, "now", pause_ms=PAUSE_MS, window_ms=WINDOW_MS) as stream:
            turns = [
                await _speak(stream, f"t{index}", exchange, audience)
                for index, exchange in enumerate(CALL, start=1)
            ]
            await stream.end()
    return Report(turns=turns)


async def _speak(
    stream: Stream, turn_id: str, exchange: Exchange, audience: Audience | None
) -> Answered:
    words = exchange.said.split()
    partials = [" ".join(words[:count]) for count in range(1, len(words) + 1)]
    await stream.speech_start(turn_id)
    for partial in partials:
        await asyncio.sleep(_WORD_S)
        await stream.transcript(turn_id, partial, final=partial == partials[-1])
        if audience:
            audience.heard(partial)

    silence_at = monotonic()
    await stream.speech_stop(turn_id)
    recall = await _next_push(stream, turn_id)
    arrived_ms = (monotonic() - silence_at) * 1000
    try:
        async with asyncio.timeout((WINDOW_MS - arrived_ms) / 1000):
            recall = await _next_push(stream, turn_id)
    except TimeoutError:
        pass  # No better ranking came.

    turn = Answered(
        said=exchange.said,
        partials=partials,
        arrived_ms=round(arrived_ms, 1),
        recall=recall,
        reply=exchange.reply,
    )
    if audience:
        audience.answered(turn)
    await stream.commit(turn_id)
    await stream.commit(f"{turn_id}-reply", role="assistant", text=exchange.reply)
    return turn


async def _next_push(stream: Stream, turn_id: str) -> Memories:
    async for event in stream:
        if isinstance(event, Memories) and event.turn_id == turn_id:
            return event
        if isinstance(event, Error):
            raise from_code(event.code, event.message)
    raise Unavailable("the stream closed before the memories came")

"""A stream that outlives its connections: it reconnects, and resends what is not acknowledged."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from earmark import events
from earmark.client import Stream
from earmark.errors import EarmarkError, Invalid, Unavailable

log = logging.getLogger("earmark.integrations")

Step = Callable[[Stream], Awaitable[object]]

# About twenty seconds of audio. A server that far behind is taken for gone.
_MAX_UNSENT = 1_000
_FIRST_RETRY_S = 0.1
_MAX_RETRY_S = 5.0


@dataclass(frozen=True, eq=False, slots=True)
class _Owed:
    turn_id: str
    at: float
    fields: dict[str, Any]


class Link:
    """Steps are sent in order, and dropped while there is no connection. Commits never are."""

    def __init__(
        self,
        stream: Callable[[], Stream],
        on_ready: Callable[[], None],
        on_event: Callable[[events.ServerEvent], None],
    ) -> None:
        self._new_stream = stream
        self._on_ready = on_ready
        self._on_event = on_event
        self._stream: Stream | None = None
        self._steps: asyncio.Queue[Step] = asyncio.Queue()
        self._asking: set[asyncio.Task[None]] = set()
        self._owed: dict[str, _Owed] = {}
        self._paid = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self._ending = False
        self._troubled = False
        self._retry_s = _FIRST_RETRY_S
        self.started = 0.0
        self.tried = asyncio.Event()
        """Set once the first attempt to connect is over, either way."""

    @property
    def is_up(self) -> bool:
        return self._stream is not None

    def start(self) -> None:
        if self._running is None:
            self.started = time.monotonic()
            self._running = asyncio.create_task(self._run(), name="earmark-link")

    def send(self, step: Step) -> None:
        if self._stream is None:
            return
        if self._steps.qsize() >= _MAX_UNSENT:
            self._drop(Unavailable("it has stopped reading"))
        else:
            self._steps.put_nowait(step)

    def ask(self, question: Callable[[Stream], Awaitable[None]]) -> asyncio.Future[None]:
        """Send a step that waits for an answer. The future is done then, or once it has failed."""
        done = asyncio.get_running_loop().create_future()

        async def answered(stream: Stream) -> None:
            try:
                await question(stream)
            except EarmarkError as error:
                self.trouble(error)
            finally:
                if not done.done():
                    done.set_result(None)

        async def step(stream: Stream) -> None:
            task = asyncio.create_task(answered(stream))
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
            await asyncio.sleep(0)  # It is sent before the next step, and answered whenever.

        if self._stream is None:
            done.set_result(None)
        self.send(step)
        return done

    def commit(self, turn_id: str, at: float, fields: dict[str, Any]) -> None:
        self.start()
        owed = self._owed[turn_id] = _Owed(turn_id, at, fields)
        self._pay(owed)

    def trouble(self, cause: EarmarkError) -> None:
        """Say so once, however long it lasts."""
        if not self._troubled:
            log.warning("Earmark is not answering, so replies go without memory: %s", cause)
        self._troubled = True

    def recovered(self) -> None:
        if self._troubled:
            log.info("Earmark is answering again")
        self._troubled, self._retry_s = False, _FIRST_RETRY_S

    async def close(self, timeout_s: float, *, end: bool) -> None:
        """Wait for the commits that are owed, but no longer than `timeout_s`."""
        if self._running is None:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self._owed:
                    self._paid.clear()
                    await self._paid.wait()
                self._ending = True
                await self.ask(Stream.end if end else Stream.close)
        if self._owed:
            log.error("The call is over, and Earmark never got %d of its turns", len(self._owed))
        self._ending = True
        if self._stream is not None:
            self._stream.abort()
        self._running.cancel()
        await asyncio.wait([self._running, *self._asking])

    def _pay(self, owed: _Owed) -> None:
        async def pay(stream: Stream) -> None:
            at = datetime.fromtimestamp(
                owed.at, ZoneInfo(stream.timezone) if stream.timezone else UTC
            )
            try:
                await stream.commit(owed.turn_id, **{"at": at} | owed.fields)
            except Invalid as error:
                log.error("Earmark refused a turn: %s", error)
            except EarmarkError as error:
                if stream is self._stream:
                    self._drop(error)  # The next connection sends it again, and in order.
                return
            if self._owed.get(owed.turn_id) is owed:
                del self._owed[owed.turn_id]
            self._retry_s = _FIRST_RETRY_S
            self._paid.set()

        self.ask(pay)

    def _drop(self, cause: EarmarkError) -> None:
        self.trouble(cause)
        if self._stream is not None:
            self._stream.abort()
        self._stream = None

    async def _run(self) -> None:
        while not self._ending:
            try:
                await self._connection()
            except EarmarkError as error:
                if not self._ending:
                    self.trouble(error)
            self.tried.set()
            # With jitter, so that a restarted server is not met by every call at once.
            await asyncio.sleep(self._retry_s * random.uniform(0.5, 1))
            self._retry_s = min(self._retry_s * 2, _MAX_RETRY_S)

    async def _connection(self) -> None:
        async with self._new_stream() as stream:
            self._stream, self._steps = stream, asyncio.Queue()
            sending = asyncio.create_task(self._send_steps(stream, self._steps))
            try:
                for owed in self._owed.values():
                    self._pay(owed)
                self._on_ready()
                self.tried.set()
                async for event in stream:
                    self._on_event(event)
            finally:
                self._stream = None
                sending.cancel()
        raise Unavailable("the connection closed")

    async def _send_steps(self, stream: Stream, steps: asyncio.Queue[Step]) -> None:
        while True:
            try:
                await (await steps.get())(stream)
            except Unavailable:
                continue  # The reader sees the end of the connection too.
            except EarmarkError as error:
                log.warning("An event was not sent to Earmark: %s", error)
            except Exception:
                log.exception("An event was not sent to Earmark")

"""Memory for the OpenAI Realtime API, as a bridge around the SDK's async connection."""

import asyncio
import time
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from secrets import token_hex
from typing import Any, Self

from openai import NotGiven, Omit
from openai.resources.realtime.realtime import AsyncRealtimeConnection
from openai.types.realtime import RealtimeError, RealtimeServerEvent
from pydantic import BaseModel
from websockets.exceptions import ConnectionClosed

from earmark.errors import Invalid
from earmark.integrations.call import Call
from earmark.integrations.link import log
from earmark.integrations.realtime.prompt import Prompt
from earmark.integrations.realtime.session import RATE, TRANSCRIPTION_MODEL, Json, Session
from earmark.integrations.realtime.talk import Talk
from earmark.shapes.blocks import is_own
from earmark.shapes.fence import fenced

__all__ = ["EarmarkRealtime"]

_SETUP_S = 10.0
# A final transcript trails its speech by up to 1.7 s.
_LAST_WORDS_S = 2.0


class EarmarkRealtime:
    """Enter it, iterate it in place of the connection, and send on the connection as before.

    Meanwhile it is the connection's only reader, and sees whatever the application sends.
    """

    def __init__(
        self,
        connection: AsyncRealtimeConnection,
        url: str = "http://127.0.0.1:8765",
        *,
        audio: bool = False,
        transcript_timeout_ms: float = 800,
        transcription_model: str = TRANSCRIPTION_MODEL,
        **options: Any,
    ) -> None:
        """`options` are `Call`'s, of which `user_id` is required."""
        if not isinstance(connection, AsyncRealtimeConnection):
            raise Invalid("connection: pass what `async with AsyncOpenAI().realtime.connect` gives")
        if options.setdefault("rate", RATE) != RATE:
            raise Invalid("rate: it follows from the Realtime session's audio format")
        self.call = Call(url, **options)
        self._connection, self._audio = connection, audio
        self._transcript_s = transcript_timeout_ms / 1000
        self._session, self._prompt = Session(transcription_model), Prompt()
        self._talk = Talk(self.call, self._session)
        self._events: asyncio.Queue[RealtimeServerEvent | None] = asyncio.Queue()
        self._changed = asyncio.Event()
        self._tasks: list[asyncio.Task[Any]] = []
        self._synced = self._ready = False
        self._unanswered: dict[str, str | None] = {}
        """The user's messages and audio commits in flight: an item's id, if known, by event id."""
        self._wanted: list[Json] = []
        """The application's `response.create` events that are not yet sent."""
        self._due = False
        """A spoken turn awaits the response that the server would have created."""
        self._asked: str | None = None
        """The id of a `response.create` that the server has yet to answer."""

    @property
    def style(self) -> dict[str, str]:
        """How the user has asked the agent to speak."""
        return self.call.style

    async def __aenter__(self) -> Self:
        if self._tasks or "send" in vars(self._connection):
            raise Invalid("a connection has one bridge, and a bridge is entered once")
        # Each of the connection's resources sends through this method.
        self._forward: Callable[[Any], Any] = self._connection.send
        vars(self._connection)["send"] = self._send
        self.call.start()
        brief = asyncio.create_task(self.call.brief())  # Fetched beside the set-up.
        self._reading = asyncio.create_task(self._read())
        self._tasks = [brief, self._reading, asyncio.create_task(self._respond())]
        # Whatever stops the responses is raised in the application's loop, or it would go mute.
        self._tasks[-1].add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            with suppress(ConnectionClosed):  # Iterating gives the server's reason.
                await self._set_up()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._ready = False
        vars(self._connection).pop("send", None)
        try:
            await self._until(lambda: not self._talk.owed, _LAST_WORDS_S)
        finally:
            for task in self._tasks:
                task.cancel()
            self._talk.close()
            await self.call.close()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def __aiter__(self) -> AsyncIterator[RealtimeServerEvent]:
        if not self._tasks:
            raise Invalid("enter the bridge with `async with` before iterating it")
        while (event := await self._events.get()) is not None:
            yield event
        self._events.put_nowait(None)
        for task in self._tasks:
            if task.done() and not task.cancelled():
                task.result()

    async def _set_up(self) -> None:
        # An empty update is answered with the settings, but so is any that the application has
        # in flight, and the answers carry no id. The echo of an item shows that all are in.
        await self._forward({"type": "session.update", "session": {"type": "realtime"}})
        await self._forward_all(self._prompt.place(fenced("")) + self._prompt.place(None))
        await self._until(lambda: self._synced, _SETUP_S)
        self._session.adopt()
        self._ready = True
        await self._patch()

    async def _patch(self) -> None:
        if self._ready:
            await self._forward_all(self._session.updates())

    async def _send(self, sent: Any) -> None:
        match event := _copied(sent):
            case {"type": "input_audio_buffer.append", "audio": str(audio)} if self._audio:
                with suppress(ValueError):  # The server says what is wrong with it.
                    self.call.audio(self._session.pcm(b64decode(audio)))
            case {"type": "input_audio_buffer.commit"}:
                self._unanswered[event.setdefault("event_id", token_hex(8))] = None
            case {"type": "session.update", "session": dict(session)}:
                self._session.amend(session)
            case {"type": "conversation.item.create", "item": {"role": "user"} as item}:
                item_id = event["item"].setdefault("id", f"item_{token_hex(8)}")
                self._unanswered[event.setdefault("event_id", token_hex(8))] = item_id
                parts = [part.get("text") or "" for part in item.get("content") or ()]
                if (text := " ".join(parts).strip()) and item_id not in self._talk.heard:
                    self._talk.typed(item_id, text)
            case {"type": "conversation.item.truncate", "item_id": item_id, "audio_end_ms": end}:
                self._talk.truncate(item_id, end)  # The call may end before the server answers.
            case {"type": "response.create", "response": {"conversation": "none"}}:
                pass
            case {"type": "response.create"}:
                if event.get("response"):
                    self._wanted = [*(each for each in self._wanted if each.get("response")), event]
                elif not self._wanted:  # One response sees all that came before it.
                    self._wanted = [event]
                self._changed.set()
                return
            case {"type": "response.cancel"} if not event.get("response_id"):
                held, self._wanted, self._due = bool(self._wanted or self._due), [], False
                if held and not (self._asked or self._talk.responding):
                    return
        await self._forward(event)

    async def _read(self) -> None:
        """Runs apart from the application's loop, so that a slow tool there delays no memory."""
        try:
            async for event in self._connection:
                self._talk.receive(event)
                if self._prompt.receive(event):
                    self._synced = True
                elif event.type != "error" or self._shows(event.error):
                    self._follow(event)
                    self._events.put_nowait(event)
                if event.type in ("session.created", "session.updated", "error"):
                    with suppress(ConnectionClosed):
                        await self._patch()
                self._changed.set()
        finally:
            self._events.put_nowait(None)
            self._changed.set()

    def _follow(self, event: RealtimeServerEvent) -> None:
        match event.type:
            case "session.created" | "session.updated":
                self._session.read(event.session.model_dump(exclude_none=True, warnings=False))
                if event.type == "session.created" and self._ready:  # The SDK has reconnected.
                    self._talk.close()
                    self._prompt, self._unanswered = Prompt(), {}
                    self._asked, self._due = None, False
            case "input_audio_buffer.timeout_triggered":
                self._due |= self._session.answers
            case "input_audio_buffer.committed":
                if self._talk.heard[event.item_id].stopped:
                    self._due |= self._session.answers
                else:
                    self._answered(None)
            case "conversation.item.added" | "conversation.item.created" if event.item.id:
                self._answered(event.item.id)
            case "response.created" if event.response.conversation_id:
                self._due &= self._asked is not None  # Otherwise the server made it by itself.
                self._asked = None

    def _answered(self, item_id: str | None) -> None:
        sent = (event_id for event_id, each in self._unanswered.items() if each == item_id)
        self._unanswered.pop(next(sent, ""), None)

    def _shows(self, error: RealtimeError) -> bool:
        """Take note of an error, and return whether it is the application's business."""
        if item_id := self._unanswered.pop(error.event_id or "", None):
            self._talk.drop(item_id)
        if error.event_id == self._asked:
            self._asked = None
        if refused := self._session.refused(error.event_id):
            log.error("Realtime refused (%s) %s", error.code, refused)
        if is_own(error.event_id):
            log.warning("Realtime refused a change to the memory item: %s", error.code)
            self._synced = True
            self._prompt.refused()
        return not is_own(error.event_id)

    def _may_respond(self) -> bool:
        wanted = bool(self._wanted) or (self._due and not self._talk.speaking)
        return wanted and self._ready and not (self._asked or self._talk.responding)

    async def _respond(self) -> None:
        while await self._until(self._may_respond):
            await self._until(lambda: not self._unanswered, self._transcript_s)
            self._unanswered.clear()
            user = self._prompt.last_user
            block = await self._block(user)
            if not self._may_respond() or self._unanswered or user != self._prompt.last_user:
                continue  # The user went on meanwhile.
            event = self._wanted.pop(0) if self._wanted else {"type": "response.create"}
            self._asked, self._due = event.setdefault("event_id", token_hex(8)), False
            with suppress(ConnectionClosed):
                await self._forward_all([*self._prompt.place(block), event])

    async def _block(self, user: str | None) -> str | None:
        if turn := self._talk.heard.get(user or ""):
            waited_s = time.monotonic() - (turn.added_at or time.monotonic())
            await self._until(lambda: turn.final, self._transcript_s - waited_s)
        # With no words to go on, the brief is of more use than the last turn's memories.
        if turn and turn.text.strip():
            return await self.call.block(turn.text)
        return await self.call.brief()

    async def _forward_all(self, events: list[Json]) -> None:
        for event in events:
            await self._forward(event)

    async def _until(self, condition: Callable[[], bool], timeout_s: float | None = None) -> bool:
        """Return whether it came to hold in time, and while the connection lasted."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not (self._reading.done() or condition()):
                    self._changed.clear()
                    await self._changed.wait()
        return not self._reading.done() and condition()


def _copied(value: Any) -> Any:
    """An event as plain data, whose change leaves the application's own objects alone."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return {k: _copied(v) for k, v in value.items() if not isinstance(v, Omit | NotGiven)}
    if isinstance(value, list | tuple | Iterator):
        return [_copied(each) for each in value]
    return value

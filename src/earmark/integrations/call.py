"""One voice call's memory, for any framework or none."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from secrets import token_hex
from typing import Any, Self

from earmark import events
from earmark.client import Stream
from earmark.client.stream import stream_at
from earmark.errors import Invalid, Unavailable, validating
from earmark.integrations.link import Link, log
from earmark.integrations.turns import UserTurn, UserTurns, plain
from earmark.shapes.blocks import beyond, forgets
from earmark.shapes.fence import fenced
from earmark.shapes.models import Recall, TurnFields

# A final transcript trails its speech by up to 1.7 s. After that, a wordless turn was a noise.
_NOISE_S = 2.0
_APART_S = 0.001


class Call:
    """Streams a call to Earmark, and gives each LLM call its memory block.

    Only `block` and `close` wait, each for a bounded time, and nothing raises because Earmark is
    slow or down. Use it on one event loop. Events are for the turn that is open, or begin one;
    pass `key` where the framework names its turns, since those can overlap.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8765",
        *,
        user_id: str,
        session_id: str | None = None,
        api_key: str | None = None,
        timeout_ms: float = 250,
        opening_timeout_ms: float = 1500,
        on_style: Callable[[dict[str, str]], object] | None = None,
        **options: Any,
    ) -> None:
        """`options` are the stream's, such as `speaker`, `timezone`, `k` and `rate`."""
        if fixed := options.keys() & {"autocommit", "transcribe"}:
            raise Invalid(f"{fixed.pop()}: a Call transcribes and commits its own turns")
        self.session_id = session_id or token_hex(8)
        self.style: dict[str, str] = {}
        """How the user has asked the agent to speak."""
        self.recall: Recall | None = None
        """What the newest block was made from."""
        self.stale: set[str] = set()
        """Blocks that may show what has since been forgotten. Take them out of the prompt."""
        self._given: set[str] = set()
        self._forgotten: int | None = None
        self._options = {"user_id": user_id, "session_id": self.session_id, **options}
        self._stream_at = partial(stream_at, url, api_key)
        self._stream()  # A bad argument fails here, not in the middle of a call.
        self._link = Link(self._stream, self._resume, self._receive)
        self._timeout_s, self._opening_timeout_s = timeout_ms / 1000, opening_timeout_ms / 1000
        self._on_style = on_style
        self._prefix, self._numbers = token_hex(4), count(1)  # A session may span calls.
        self._turns = UserTurns()
        self._withheld: set[str] = set()  # A key may come again long after its turn.
        self._replied_at: dict[str, float] = {}  # A correction keeps its turn's place.
        self._brief: events.Memories | None = None
        self._last_at = self._asked_at = self._private_until = 0.0
        self._callbacks: set[asyncio.Task[None]] = set()
        self._store, self._sends_audio, self._deaf = True, False, False
        self._news = asyncio.Event()

    @property
    def storing(self) -> bool:
        """What `configure` last said."""
        return self._store

    def start(self, *, rate: int | None = None) -> None:
        """Connect in the background. `rate` is that of the audio, if it is known only now."""
        if rate is not None:
            self._options["rate"] = rate
            self._stream()
        self._link.start()

    async def close(self, *, end: bool = True, timeout_ms: float = 5000) -> None:
        """Deliver the turns that are still owed, and end the session."""
        await self._link.close(timeout_ms / 1000, end=end)

    def speech_start(self, key: str | None = None) -> None:
        if key is None:
            self._drop_noises()
        turn = self._turn(key)
        turn.speaking, turn.silent_since = True, None
        self._link.send(lambda stream: stream.speech_start(turn.id))

    def transcript(
        self, text: str, *, final: bool = False, append: bool = False, key: str | None = None
    ) -> None:
        """Replace the words since the last final transcript, or add to them."""
        if key is None and not self._turns.open and not text.strip():
            return  # Some recognisers report silence several times a second.
        turn = self._turn(key)
        if turn.settled is None:
            for segment in turn.hear(text, final=final, append=append):
                self._send_segment(turn, segment, final)

    def speech_stop(self, silence_ms: float = 0, key: str | None = None) -> None:
        """Silence began `silence_ms` ago."""
        if key is None and not self._turns.open:
            return  # The framework ended the turn before its VAD did.
        turn = self._turn(key)
        turn.speaking, turn.silent_since = False, time.monotonic() - max(silence_ms, 0) / 1000
        turn.awaits_cue = self._sends_audio and not self._deaf and turn.cue is None
        self._send_silence(turn)

    def audio(self, pcm: bytes) -> None:
        """The user's microphone: mono 16-bit little-endian samples at `rate`."""
        self._sends_audio |= self._link.is_up
        self._link.send(partial(Stream.audio, pcm=bytes(pcm)))

    def commit(self, text: str | None = None, key: str | None = None, **fields: Any) -> None:
        """The user's turn is over: store `text`, or else what was heard. `fields` are a Turn's."""
        with validating():
            TurnFields(**fields)
        if key is None:
            self._drop_noises()
        turn = self._turn(key)
        said = turn.text if text is None else text
        if not self._store and plain(said) != turn.settled:
            self._withheld.add(turn.id)
        if not said.strip() or turn.id in self._withheld:
            self._cancel(turn, said)
            return
        turn.settled, self._last_at = plain(said), max(self._last_at, turn.at)
        self._link.commit(turn.id, turn.at, {"text": said, **fields})

    def cancel(self, key: str | None = None) -> None:
        """Drop the user's turn unstored."""
        if key is not None or self._turns.open:
            self._cancel(self._turn(key))

    def reply(
        self, text: str, key: str | None = None, *, at: float | None = None, **fields: Any
    ) -> None:
        """Store what the agent said aloud, from `at` on. The same `key` again corrects it."""
        with validating():
            TurnFields(**fields)
        turn_id = self._id(key)
        at = at or self._replied_at.get(turn_id)
        for turn in self._turns.by_id.values():
            if turn.settled is not None:
                turn.memories = None  # The same words, said again, get a recall of their own.
        private = (
            not self._store or (at or max(self._asked_at, self._last_at)) < self._private_until
        )
        if private and key:
            self._withheld.add(key)
        if private or key in self._withheld or not text.strip():
            return
        if at is None:
            # An interrupted reply is reported late, but came before the turn that cut it off.
            before = [turn.at - _APART_S for turn in self._turns.open if turn.at > self._last_at]
            at = max(min([time.time(), *before]), self._last_at + _APART_S)
        self._last_at = max(self._last_at, at)
        self._replied_at[turn_id] = at
        self._link.commit(turn_id, at, {"text": text, **fields, "role": "assistant"})

    def configure(self, *, store: bool) -> None:
        """Keep no turn that is open while `store` is false, as when a card number is read out."""
        if not self._store:
            self._private_until = time.time()
        self._store = store
        if not store:
            self._withheld.update(turn.id for turn in self._turns.open)
        self._link.send(lambda stream: stream.configure(store=store))

    async def block(
        self, text: str | None = None, *, after: Iterable[str | None] = ()
    ) -> str | None:
        """The memory block for an LLM call whose last user message is `text`.

        Without `text` it is for the newest turn, or before any turn the opening brief. It is None
        if Earmark does not answer in time. Once it has come, it is kept until the reply.

        `after` is the earlier blocks that the prompt still holds. What they show is left out, and
        the block is None if that is all of it.
        """
        text = plain(text) or None if text else None
        turn = self._turns.saying(text)
        if turn is None and text is not None:
            turn = self._turn(None)
        block = await self._block(turn, text)
        return self._giving(block and beyond(block, (b for b in after if b not in self.stale)))

    async def brief(self) -> str | None:
        """The block with the opening brief, whatever has been said. It is fetched once."""
        return self._giving(await self._block(None, None))

    def _giving(self, block: str | None) -> str | None:
        if block:
            self._given.add(block)
            self.stale.discard(block)
        return block

    async def _block(self, turn: UserTurn | None, text: str | None) -> str | None:
        self._link.start()
        began, self._asked_at, limit_s = time.monotonic(), time.time(), self._timeout_s
        if not self._turns.by_id:
            limit_s = self._opening_timeout_s
        elif not self._link.tried.is_set():
            limit_s = max(limit_s, self._link.started + self._opening_timeout_s - began)
        try:
            async with asyncio.timeout(limit_s):
                await self._link.tried.wait()
                recall = await (
                    self._for_turn(turn, text or turn.text) if turn else self._opening()
                )
        except TimeoutError:
            waited_ms = (time.monotonic() - began) * 1000
            self._link.trouble(Unavailable(f"no memories came within {waited_ms:.0f} ms"))
            return None
        if recall is None:
            return None
        block = fenced(recall.context)
        grew = self._forgotten is not None and recall.forgotten > self._forgotten
        if grew or (forgets(block) and recall is not self.recall):
            self.stale, self._given, self._brief = self.stale | self._given, set(), None
        self._forgotten = max(self._forgotten or 0, recall.forgotten)
        # The brief is from the start of the call, so it must not undo a style asked for since.
        if turn is not None or self.recall is None:
            await self._adopt(recall, began + limit_s - time.monotonic())
        return block

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _for_turn(self, turn: UserTurn, text: str) -> events.Memories | None:
        with suppress(TimeoutError):  # Memories without the cue beat none.
            async with asyncio.timeout(self._timeout_s / 2):
                while turn.awaits_cue:
                    self._news.clear()
                    await self._news.wait()
        turn.awaits_cue = False

        async def ask(stream: Stream) -> None:
            turn.memories = await stream.recall(turn.id, text=text)

        if turn.memories_for(text) is None:
            # A push for a final transcript that was just sent comes sooner than the answer.
            asked = self._link.ask(ask)
            asked.add_done_callback(lambda _: self._news.set())
            while not (asked.done() or turn.memories_for(text)):
                self._news.clear()
                await self._news.wait()
        if recall := turn.memories_for(text):
            self._link.recovered()
        return recall

    async def _opening(self) -> events.Memories | None:
        async def ask(stream: Stream) -> None:
            self._brief = await stream.recall()
            self._link.recovered()

        if self._brief is None:
            await self._link.ask(ask)
        return self._brief

    async def _adopt(self, recall: Recall, left_s: float) -> None:
        self.recall, changed = recall, recall.style != self.style
        self.style = dict(recall.style)
        if changed and self._on_style:
            task = asyncio.create_task(_offer(self._on_style, dict(recall.style)))
            self._callbacks.add(task)
            task.add_done_callback(self._callbacks.discard)
            await asyncio.wait([task], timeout=max(left_s, _APART_S))

    def _drop_noises(self) -> None:
        for turn in self._turns.open:
            if not turn.text and time.monotonic() - (turn.silent_since or float("inf")) > _NOISE_S:
                self._cancel(turn)

    def _stream(self) -> Stream:
        with validating():
            return self._stream_at(events.StreamOptions(**self._options, autocommit=False))

    def _id(self, key: str | None) -> str:
        return key or f"{self._prefix}-{next(self._numbers)}"

    def _turn(self, key: str | None) -> UserTurn:
        found = self._turns.by_id.get(key) if key else next(reversed(self._turns.open), None)
        if found is None:
            at = max(time.time(), self._last_at + _APART_S)
            found = UserTurn(self._id(key), at)
            if not self._store:
                self._withheld.add(found.id)
            for old in self._turns.add(found):
                self._cancel(old)
        return found

    def _cancel(self, turn: UserTurn, said: str = "") -> None:
        if turn.settled is None:
            turn.settled, turn.awaits_cue = plain(said), False
            self._link.send(lambda stream: stream.cancel(turn.id))

    def _send_segment(self, turn: UserTurn, segment: int, final: bool) -> None:
        text = turn.segments[segment]
        self._link.send(lambda to: to.transcript(turn.id, text, segment=segment, final=final))

    def _send_silence(self, turn: UserTurn) -> None:
        if (since := turn.silent_since) is not None:
            self._link.send(
                lambda to: to.speech_stop(turn.id, silence_ms=(time.monotonic() - since) * 1000)
            )

    def _resume(self) -> None:
        """Tell a new connection where the open turns stand."""
        self._sends_audio = False
        if not self._store:
            self.configure(store=False)
        for turn in self._turns.open:
            turn.awaits_cue = False
            self._link.send(partial(Stream.speech_start, turn_id=turn.id))
            for segment in range(len(turn.segments)):
                self._send_segment(turn, segment, segment < len(turn.segments) - 1)
            self._send_silence(turn)

    def _receive(self, event: events.ServerEvent) -> None:
        turn = self._turns.by_id.get(getattr(event, "turn_id", None) or "")
        match event:
            case events.Memories(request_id=None) if turn and not (
                turn.settled is not None and turn.memories_for(turn.settled)
            ):
                turn.memories = event
                self._news.set()
            case events.Cue() if turn:
                if event.note != (turn.cue and turn.cue.note):
                    turn.memories = None  # They lack the note.
                turn.cue, turn.awaits_cue = event, False
                self._news.set()
            case events.Error(request_id=None):
                log.warning("Earmark reported: %s", event.message)
                self._deaf |= event.turn_id is None and event.code == Unavailable.code


async def _offer(on_style: Callable[[dict[str, str]], object], style: dict[str, str]) -> None:
    try:
        if inspect.isawaitable(result := on_style(style)):
            await result
    except Exception:  # noqa: BLE001 - The application's fault must not cost the reply.
        log.exception("on_style failed")

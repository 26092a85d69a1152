"""What every route needs: the engine, its threads, and whose request it is."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from starlette.requests import HTTPConnection

from earmark.engine.control.access import Access, Caller
from earmark.engine.engine import Engine
from earmark.engine.listening import require_audio
from earmark.engine.priority import all_cores
from earmark.errors import RateLimited, Unavailable
from earmark.events import StreamOptions
from earmark.server.limits.rates import Rates
from earmark.server.peers import Peers
from earmark.server.platforms.calls import Calls
from earmark.shapes.records import Owner
from earmark.shapes.requests import ForgetRequest
from earmark.shapes.settings import Settings
from earmark.stream.driver import Driver
from earmark.stream.pools import Pools, run_on

# A caller keeps a core busy while speaking, which is under half of a call.
_ASR_STREAMS_PER_CORE = 2
# A file is held in memory while it waits to be heard, and may take 32 MiB.
MAX_FILES = 16
MAX_TOKEN_STREAMS = 8
# A store that has not given the keys by then is taken to be away.
_KEYS_WAIT_S = 0.25


class Service:
    """An engine that may still be loading, and the pools that its calls run on."""

    def __init__(
        self,
        engine: Engine | Future[Engine],
        settings: Settings,
        had_keys: bool,
        peers: Peers | None = None,
    ) -> None:
        self.peers = peers
        """The server's other workers, if it has several."""
        self._others = list(peers.others.values()) if peers else []
        self.had_keys = had_keys
        """Whether the store had keys at the start. A store never loses them."""
        self._engine = engine
        self.cut_off = 0
        """How many streams were stopped before all that they held was stored."""
        self.pools = Pools()
        self.calls = Calls(lambda: self.engine, self.pools, peers)
        """Those of hosted platforms."""
        self.rates = Rates(settings.max_requests_per_s, shared=peers.full_at if peers else None)
        self._max_streams = settings.max_streams
        self._refreshing: asyncio.Future[None] | None = None
        self._open_streams = 0
        self._streams: dict[Owner, set[Driver]] = {}
        self._transcribing = 0
        self._files = 0

    @property
    def engine(self) -> Engine:
        if not isinstance(self._engine, Future):
            return self._engine
        if not self._engine.done() or self._engine.exception():
            raise Unavailable("the server is still loading its models; try again shortly")
        return self._engine.result()

    async def access(self) -> Access:
        """The keys, as they are now. Requests that find them stale share one read of the store."""
        access = self.engine.access
        for _ in range(2):  # A read that was under way may have begun too long ago.
            if not access.is_stale:
                break
            joined = self._refreshing is not None and not self._refreshing.done()
            if self._refreshing is None or not joined:
                self._refreshing = run_on(self.pools.keys, access.refresh)
            await asyncio.shield(self._refreshing)
            if not joined:
                break
        return access

    async def last_known_access(self) -> Access:
        """The keys, even while the store is away, for a route that can do without the store."""
        if not (access := self.engine.access).was_read:
            return await self.access()
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(_KEYS_WAIT_S):
                await self.access()
        return access

    def admit_stream(self, caller: Caller) -> None:
        """One browser must not take up the server's streams."""
        if caller.user_id is not None:
            owner = Owner(caller.tenant, caller.user_id)
            held = len(self._streams.get(owner, ()))
            held += sum(row.streams_of(owner) for row in self._others)
            if held >= MAX_TOKEN_STREAMS:
                raise RateLimited(f"this user has {held} streams open, the limit for a token")

    @contextmanager
    def streaming(
        self, tenant: str, options: StreamOptions, *, may_record: bool
    ) -> Iterator[Driver]:
        if self._open_streams + sum(row.streams for row in self._others) >= self._max_streams:
            raise Unavailable(
                f"this server has {self._max_streams:,} streams open, the limit of its "
                "`max_streams` setting; try again, or another server"
            )
        owner = Owner(tenant, options.user_id)
        drivers = self._streams.get(owner, set())
        driver = Driver(self.engine, self.pools, tenant, options, drivers, may_record=may_record)
        if driver.transcribes:
            self._admit_audio()
        self._streams.setdefault(owner, drivers).add(driver)
        self._count_streams(owner, +1, driver.transcribes)
        try:
            yield driver
        finally:
            self._count_streams(owner, -1, driver.transcribes)
            self._streams[owner].remove(driver)
            if not self._streams[owner]:
                del self._streams[owner]

    @contextmanager
    def hearing(self) -> Iterator[None]:
        """A place for one whole file, from its first byte until it is heard."""
        if self._files >= MAX_FILES:
            raise Unavailable(f"{MAX_FILES} files are waiting to be heard; try again shortly")
        self._files += 1
        try:
            yield
        finally:
            self._files -= 1

    async def settle(self, tenant: str, user_id: str, ending: str | None = None) -> None:
        """Wait for the last writes of the user's calls and closed streams, which no client sees."""
        await self.calls.wherever(Calls.settle, Owner(tenant, user_id), ending)
        await self.settle_here(tenant, user_id)
        if self.peers:
            await self.peers.tell(Owner(tenant, user_id), "settle", tenant, user_id)

    async def settle_here(self, tenant: str, user_id: str) -> None:
        for driver in list(self._streams.get(Owner(tenant, user_id), ())):
            await driver.settle()

    async def forget_unstored(self, tenant: str, request: ForgetRequest) -> None:
        """Open streams and calls hold words that the store has yet to see."""
        owner = Owner(tenant, request.user_id)
        if request.dry_run:
            await self.calls.wherever(Calls.settle, owner)
        else:
            await self.calls.wherever(Calls.forget, owner, request.about)
        await self.forget_here(tenant, request)
        if self.peers:
            await self.peers.tell(owner, "forget", tenant, request)

    async def forget_here(self, tenant: str, request: ForgetRequest) -> None:
        await self.settle_here(tenant, request.user_id)
        if not request.dry_run:
            drivers = self._streams.get(Owner(tenant, request.user_id), ())
            await asyncio.gather(*(driver.forget(request) for driver in drivers))

    def _count_streams(self, owner: Owner, change: int, transcribes: bool) -> None:
        self._open_streams += change
        self._transcribing += change * transcribes
        if self.peers:
            self.peers.own.count(owner, change, transcribes)
        self.engine.metrics.streams.set(self._open_streams)

    def _admit_audio(self) -> None:
        require_audio()
        limit = self.engine.settings.asr_streams or _ASR_STREAMS_PER_CORE * all_cores()
        if self._transcribing + sum(row.transcribing for row in self._others) >= limit:
            raise Unavailable(
                f"this server is transcribing {limit} streams, the limit of its `asr_streams` "
                "setting; try again, or connect with transcribe=client"
            )


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service

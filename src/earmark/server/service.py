"""What every route needs: the engine, its threads, and whose request it is."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Annotated, TypeVar

from fastapi import Depends
from starlette.requests import HTTPConnection

from earmark.engine import Engine
from earmark.errors import Unavailable
from earmark.events import StreamOptions
from earmark.listening import require_audio
from earmark.live.driver import Driver
from earmark.live.pools import Pools
from earmark.records import DEFAULT_TENANT, Owner
from earmark.traffic import cores

_T = TypeVar("_T")
# A caller keeps a core busy while speaking, which is under half of a call.
_ASR_STREAMS_PER_CORE = 2
# A file is held in memory while it waits to be heard, and may take 32 MiB.
MAX_FILES = 16


class Service:
    """An engine that may still be loading, and the pools that its calls run on."""

    def __init__(self, engine: Engine | Future[Engine]) -> None:
        self._engine = engine
        self.pools = Pools()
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

    @contextmanager
    def streaming(self, tenant: str, options: StreamOptions) -> Iterator[Driver]:
        driver = Driver(self.engine, self.pools, tenant, options)
        if driver.transcribes:
            self._admit_audio()
        self._transcribing += driver.transcribes
        owner = Owner(tenant, options.user_id)
        self._streams.setdefault(owner, set()).add(driver)
        try:
            yield driver
        finally:
            self._transcribing -= driver.transcribes
            self._streams[owner].remove(driver)
            if not self._streams[owner]:
                del self._streams[owner]

    async def hear(self, call: Callable[[], _T]) -> _T:
        """Run the hearing of a whole file, unless too many already wait."""
        if self._files >= MAX_FILES:
            raise Unavailable(f"{MAX_FILES} files are waiting to be heard; try again shortly")
        self._files += 1
        try:
            return await run_on(self.pools.files, call)
        finally:
            self._files -= 1

    async def settle(self, tenant: str, user_id: str) -> None:
        """Wait for the last writes of the user's closed streams. A client cannot see them end."""
        for driver in list(self._streams.get(Owner(tenant, user_id), ())):
            await driver.settle()

    def _admit_audio(self) -> None:
        require_audio()
        limit = self.engine.settings.asr_streams or _ASR_STREAMS_PER_CORE * cores()
        if self._transcribing >= limit:
            raise Unavailable(
                f"this server is transcribing {limit} streams, the limit of its `asr_streams` "
                "setting; try again, or connect with transcribe=client"
            )


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def run_on(pool: Executor, call: Callable[[], _T]) -> asyncio.Future[_T]:
    """Run a blocking call off the event loop."""
    return asyncio.get_running_loop().run_in_executor(pool, call)


async def _tenant() -> str:
    # Async, as every dependency here must be: FastAPI sends any other through a thread.
    return DEFAULT_TENANT


Tenant = Annotated[str, Depends(_tenant)]

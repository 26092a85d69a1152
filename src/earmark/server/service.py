"""What every route needs: the engine, its threads, and whose request it is."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Annotated, TypeVar

from fastapi import Depends
from starlette.requests import HTTPConnection

from earmark.engine import Engine
from earmark.errors import Unavailable
from earmark.live.pools import Pools
from earmark.records import DEFAULT_TENANT

_T = TypeVar("_T")


class Service:
    """An engine that may still be loading, and the pools that its calls run on."""

    def __init__(self, engine: Engine | Future[Engine]) -> None:
        self._engine = engine
        self.pools = Pools()

    @property
    def engine(self) -> Engine:
        if not isinstance(self._engine, Future):
            return self._engine
        if not self._engine.done() or self._engine.exception():
            raise Unavailable("the server is still loading its models; try again shortly")
        return self._engine.result()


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

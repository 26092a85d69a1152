"""One worker's view of the others: their rows on the board, and questions over Unix sockets."""

import asyncio
import logging
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.errors import Unavailable
from earmark.server.board import FullAt, Row, bucket_of
from earmark.shapes.records import Owner

logger = logging.getLogger(__name__)

# Long enough for a write that has to wait for the store.
_STREAMS_WAIT_S = 10
# Well under Prometheus's 10 s for a scrape.
_FIGURES_WAIT_S = 2


class WorkerDown(Exception):
    """It has died, or is still starting."""


@dataclass(frozen=True)
class Peers:
    index: int
    """This worker's."""
    rows: tuple[Row, ...]
    full_at: FullAt
    folder: Path
    """Only the server's own account can enter it, which is why pickles may pass through it."""

    @property
    def own(self) -> Row:
        return self.rows[self.index]

    @property
    def others(self) -> dict[int, Row]:
        return {index: row for index, row in enumerate(self.rows) if index != self.index}

    def elsewhere(self, owner: Owner) -> bool:
        """Whether another worker has the user on a call, and this one has not."""
        return not self.own.has(owner) and any(row.has(owner) for row in self.others.values())

    def home(self, owner: Owner) -> int:
        """The worker that holds the user's calls on hosted platforms."""
        return bucket_of(owner) % len(self.rows)

    async def ask(self, index: int, verb: str, *arguments: object) -> Any:
        try:
            return await self._ask(index, _STREAMS_WAIT_S, verb, arguments)
        except (ConnectionError, EOFError, FileNotFoundError):
            raise WorkerDown from None
        except OSError:
            raise Unavailable(
                "the worker that holds this user's call does not answer; try again"
            ) from None

    async def tell(self, owner: Owner, verb: str, *arguments: object) -> None:
        """Have it done by each worker with a stream of the user. A dead one holds nothing."""

        async def one(index: int) -> None:
            with suppress(WorkerDown):
                await self.ask(index, verb, *arguments)

        holders = [index for index, row in self.others.items() if row.streams_of(owner)]
        await asyncio.gather(*map(one, holders))

    async def survey(self, verb: str, *arguments: object) -> dict[int, Any]:
        """The answers of the other workers, less any that is loading, stalled or dead."""
        answers = {}

        async def one(index: int) -> None:
            with suppress(OSError, EOFError, Unavailable):
                answers[index] = await self._ask(index, _FIGURES_WAIT_S, verb, arguments)

        await asyncio.gather(*map(one, self.others))
        return answers

    @asynccontextmanager
    async def answering(
        self, verbs: Mapping[str, Callable[..., Awaitable[object]]]
    ) -> AsyncIterator[None]:
        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(ConnectionError, EOFError):
                verb, arguments = await _receive(reader)
                try:
                    result = await verbs[verb](*arguments)
                except Unavailable as error:
                    result = error
                except Exception:
                    logger.exception("Another worker's %s failed", verb)
                    result = Unavailable("a worker failed; the server's log has the cause")
                await _send(writer, result)

        with closing(await asyncio.start_unix_server(answer, self._path(self.index), backlog=1024)):
            yield

    async def _ask(self, index: int, wait_s: float, verb: str, arguments: object) -> Any:
        async with asyncio.timeout(wait_s):
            reader, writer = await asyncio.open_unix_connection(self._path(index))
            with closing(writer):
                await _send(writer, (verb, arguments))
                result = await _receive(reader)
        if isinstance(result, Unavailable):
            raise result
        return result

    def _path(self, index: int) -> str:
        return str(self.folder / str(index))


async def _send(writer: asyncio.StreamWriter, value: object) -> None:
    body = pickle.dumps(value)
    writer.write(len(body).to_bytes(4) + body)
    await writer.drain()


async def _receive(reader: asyncio.StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))

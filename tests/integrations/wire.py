"""What the tests of the integrations share."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class Wire:
    """A loopback relay to the test's server, at `url`, which the test can cut or hold."""

    def __init__(self, server_url):
        self._port = urlsplit(server_url).port
        self._up, self._down, self._writers = asyncio.Event(), asyncio.Event(), set()
        self.sent = 0
        """How many bytes have gone to the server."""
        self.mend()

    def cut(self):
        """Drop every connection, and refuse new ones."""
        self._is_cut = True
        for writer in self._writers:
            writer.transport.abort()

    def hold(self, *, requests=True):
        """Pass on no answer, and with `requests` nothing at all."""
        self._down.clear()
        if requests:
            self._up.clear()

    def mend(self):
        self._is_cut = False
        self._up.set()
        self._down.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.mend()
        self.cut()
        await asyncio.sleep(0.01)

    async def _relay(self, reader, writer):
        if self._is_cut:
            return writer.transport.abort()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers |= {writer, far_writer}
        await asyncio.gather(
            self._pump(reader, far_writer, self._up), self._pump(far_reader, writer, self._down)
        )
        return None

    async def _pump(self, reader, writer, gate):
        with suppress(ConnectionError):
            while data := await reader.read(65_536):
                await gate.wait()
                self.sent += len(data) * (gate is self._up)
                writer.write(data)
        writer.close()


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not (result := condition()):  # noqa: ASYNC110 - It polls another thread's state.
            await asyncio.sleep(0.01)
    return result


def said(user, session_id):
    """The session's stored turns, in order, as (role, text)."""
    return [(item.role, item.text) for item in user.items(kind="turn", session_id=session_id)]

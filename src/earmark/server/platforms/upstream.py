"""Sends a request to the operator's LLM, and passes its answer on as it comes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import httpx
from fastapi import Response
from starlette.types import Receive, Scope, Send

from earmark.errors import Unavailable
from earmark.server.failures import error_response
from earmark.shapes.settings import Settings

logger = logging.getLogger(__name__)

Over = Callable[[bool], Awaitable[None]]
"""Is told once whether the client got a whole reply."""

# The others are about the connection, or about the operator's account.
_PASSED = (
    b"content-type",
    b"cache-control",
    b"retry-after",
    b"x-request-id",
    b"x-should-retry",
    b"x-ratelimit-",
)
# A reasoning model may be silent for minutes. A client that gives up ends the request.
_TIMEOUT = httpx.Timeout(600, connect=5)
# A call's turns are seconds apart, and a new connection would cost each its handshakes.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=60)
_BAD_GATEWAY, _CLIENT_LEFT = 502, 499
# A reply's end waits so long for `Over`, so that the client's next request finds that done.
_TELLING_S = 0.05
_telling: set[asyncio.Future[None]] = set()


class Upstream:
    def __init__(self, base_url: str, settings: Settings) -> None:
        base = httpx.URL(base_url)
        self._url = base.copy_with(path=base.path.rstrip("/") + "/chat/completions")
        self._headers = {"content-type": "application/json", "user-agent": "earmark"}
        if settings.proxy_api_key:
            self._headers["authorization"] = f"Bearer {settings.proxy_api_key.get_secret_value()}"
        self._client = httpx.AsyncClient(timeout=_TIMEOUT, limits=_LIMITS)

    def relay(self, body: bytes, over: Over | None = None) -> Response:
        """No header of the client's is sent on, nor a cookie from another's answer."""
        request = httpx.Request("POST", self._url, headers=self._headers, content=body)
        return _Relay(self._client, request, over)

    async def close(self) -> None:
        await self._client.aclose()


class _Relay(Response):
    """Unlike a streaming response, it stops when the client leaves before the first byte too."""

    def __init__(
        self, client: httpx.AsyncClient, request: httpx.Request, over: Over | None
    ) -> None:
        super().__init__()
        self._client, self._request, self._over = client, request, over
        self._started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        passing, left = asyncio.create_task(self._pass_on(send)), asyncio.ensure_future(receive())
        left.add_done_callback(lambda _: passing.cancel())
        try:
            await asyncio.wait([passing])
        finally:
            left.cancel()
            await self._finish(delivered=False)
        if passing.cancelled():
            answer = Response(status_code=_CLIENT_LEFT)  # For the metrics.
        else:
            try:
                passing.result()
                await send({"type": "http.response.body", "body": b""})
                return
            except httpx.HTTPError as error:
                cause = f"the proxy's upstream failed: {type(error).__name__}"
                logger.warning("A request was not answered in full: %s", cause)
                answer = error_response(Unavailable(cause), _BAD_GATEWAY)
        if not self._started:  # Else uvicorn cuts the connection, so the client knows as well.
            await answer(scope, receive, send)

    async def _pass_on(self, send: Send) -> None:
        async with aclosing(await self._client.send(self._request, stream=True)) as answer:
            headers = [
                (name.lower(), value)
                for name, value in answer.headers.raw
                if name.lower().startswith(_PASSED)
            ]
            headers.append((b"x-accel-buffering", b"no"))  # Or nginx would hold the tokens back.
            self._started = True
            await send(
                {"type": "http.response.start", "status": answer.status_code, "headers": headers}
            )
            async for chunk in answer.aiter_bytes():
                if chunk.rstrip().endswith(b"data: [DONE]"):  # Clients hang up at this.
                    await self._finish(delivered=answer.is_success)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await self._finish(delivered=answer.is_success)

    async def _finish(self, *, delivered: bool) -> None:
        over, self._over = self._over, None
        if over:
            _telling.add(told := asyncio.ensure_future(over(delivered)))
            told.add_done_callback(_telling.discard)
            await asyncio.wait([told], timeout=_TELLING_S)

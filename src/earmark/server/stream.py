"""The stream's route: a websocket as the driver's transport."""

from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.websockets import WebSocketState

from earmark.errors import validating
from earmark.events import TIMEZONE_HEADER, StreamOptions
from earmark.server.service import Tenant, service_of

router = APIRouter()


@router.websocket("/v1/stream")
async def stream(websocket: WebSocket, tenant: Tenant) -> None:
    service = service_of(websocket)
    with validating():
        options = StreamOptions.model_validate(dict(websocket.query_params))
    with service.streaming(tenant, options) as driver:
        zone = options.timezone or service.engine.settings.timezone
        await websocket.accept(headers=[(TIMEZONE_HEADER.encode(), zone.encode())])
        transport = _WebSocketTransport(websocket)
        await driver.run(transport)
    await transport.close()


class _WebSocketTransport:
    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket

    async def receive(self) -> str | bytes | None:
        message = await self._websocket.receive()
        text: str | None = message.get("text")
        return message.get("bytes") if text is None else text

    async def send(self, frame: str) -> None:
        if self._connected:
            # uvicorn raises RuntimeError when it has itself dropped the client, as on a missed
            # ping. That must not stop the stream: its commits are still to be stored.
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._websocket.send_text(frame)

    async def close(self) -> None:
        if self._connected:
            with suppress(WebSocketDisconnect, RuntimeError):
                await self._websocket.close()

    @property
    def _connected(self) -> bool:
        states = self._websocket.client_state, self._websocket.application_state
        return WebSocketState.DISCONNECTED not in states

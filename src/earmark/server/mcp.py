"""The `/mcp` route: MCP over streamable HTTP."""

import json
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from fastapi import APIRouter, Request, Response
from starlette.types import Message, Receive, Scope, Send

from earmark.errors import validating
from earmark.server.bodies import whole
from earmark.server.callers import Calling, query_of
from earmark.server.service import Service, service_of
from earmark.shapes.bulk import MAX_MESSAGE_VALUES, check_values
from earmark.shapes.fields import Id
from earmark.shapes.requests import UserRequest
from earmark.stream.pools import run_on

MAX_CALL_BYTES = 4 * 2**20  # The SDK's own limit.

router = APIRouter()


class McpQuery(UserRequest):
    session_id: Id | None = None


def load_tools() -> ModuleType:
    """The SDK takes a second to import, which only a server that will serve it should pay."""
    return import_module("earmark.server.mcp_tools")


@router.api_route("/mcp", methods=["GET", "POST", "DELETE"], include_in_schema=False)
async def mcp(request: Request, caller: Calling) -> Response:
    with validating():
        query = McpQuery.model_validate(query_of(request, caller))
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    await run_on(service.pools.reads, load_tools)
    body = await whole(request, MAX_CALL_BYTES)
    body = await run_on(service.pools.reads, lambda: _checked(body))
    return _Handover(service, tenant, caller.name, query, body)


def _checked(body: bytes) -> bytes:
    """The SDK parses on the event loop, and refuses a whole call for half of an emoji."""
    check_values(body, MAX_MESSAGE_VALUES, "the body")
    with suppress(ValueError, RecursionError):  # The SDK says so in JSON-RPC's way.
        text = json.dumps(json.loads(body.decode()), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    return body


class _Handover(Response):
    """Gives the SDK the body that was read, and lets it write the answer."""

    def __init__(
        self, service: Service, tenant: str, by: str, query: McpQuery, call: bytes
    ) -> None:
        super().__init__()
        self._service, self._tenant, self._by, self._query = service, tenant, by, query
        self._unread: list[Message] = [{"type": "http.request", "body": call}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from earmark.server.mcp_tools import Asker, serve

        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        asker = Asker(self._tenant, self._query.user_id, self._query.session_id, self._by)
        await serve(self._service, asker, scope, replay, send)

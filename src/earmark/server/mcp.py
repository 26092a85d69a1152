"""The `/mcp` route: MCP over streamable HTTP."""

from importlib import import_module
from types import ModuleType

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from earmark.errors import validating
from earmark.fields import Id
from earmark.requests import UserRequest
from earmark.server.callers import Calling, query_of
from earmark.server.service import Service, run_on, service_of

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
    return _Handover(service, tenant, query)


class _Handover(Response):
    """Lets the SDK read the body and write the answer."""

    def __init__(self, service: Service, tenant: str, query: McpQuery) -> None:
        super().__init__()
        self._service, self._tenant, self._query = service, tenant, query

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from earmark.server.mcp_tools import Asker, serve

        asker = Asker(self._tenant, self._query.user_id, self._query.session_id)
        await serve(self._service, asker, scope, receive, send)

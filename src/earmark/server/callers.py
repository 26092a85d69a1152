"""Authenticates each request, and applies the rate limit to its caller."""

from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from earmark.engine.control.access import TOKEN_PREFIX, Access, Caller
from earmark.errors import Unauthorized
from earmark.server.service import service_of

# A browser can set no header on a websocket, and some MCP clients take nothing but a URL.
_TAKE_TOKEN_IN_QUERY = ("/v1/stream", "/mcp")


async def caller_of(connection: HTTPConnection) -> Caller:
    # Async, as every dependency here must be: FastAPI sends any other through a thread.
    return admitted(connection, await service_of(connection).access())


def admitted(connection: HTTPConnection, access: Access) -> Caller:
    scheme, _, credential = connection.headers.get("authorization", "").partition(" ")
    credential = credential.strip() if scheme.lower() == "bearer" else ""
    if not credential and connection.scope["path"].endswith(_TAKE_TOKEN_IN_QUERY):
        credential = connection.query_params.get("token", "")
        if credential and not credential.startswith(TOKEN_PREFIX):  # URLs end up in proxies' logs.
            raise Unauthorized("`token` takes a token from /v1/tokens; send a key as a header")
    caller = connection.state.caller = access.identify(credential)
    service_of(connection).rates.admit(caller)
    return caller


Calling = Annotated[Caller, Depends(caller_of)]


def query_of(connection: HTTPConnection, caller: Caller) -> dict[str, str]:
    """The query of a route that takes a token there. The token may stand in for `user_id`."""
    query = {} if caller.user_id is None else {"user_id": caller.user_id}
    return query | {name: text for name, text in connection.query_params.items() if name != "token"}

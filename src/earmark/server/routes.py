"""The HTTP routes. Each reads a request, picks a pool, and hands over to the engine."""

import math
import time
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from earmark.server.bodies import MAX_BODY_BYTES, chunks, read, reply, takes
from earmark.server.callers import Calling, caller_of
from earmark.server.failures import ERRORS
from earmark.server.service import service_of
from earmark.shapes.models import (
    AgendaPage,
    Graphs,
    Hearing,
    ItemPage,
    Recall,
    SessionPage,
    Token,
    TurnIds,
    UserPage,
)
from earmark.shapes.requests import (
    AgendaRequest,
    EndRequest,
    HearRequest,
    ItemsRequest,
    RecallRequest,
    SessionsRequest,
    TokenRequest,
    TurnsRequest,
    UserRequest,
    UsersRequest,
)
from earmark.stream.pools import run_on

_FILE = {"schema": {"type": "string", "format": "binary"}}
_AUDIO = {"required": True, "content": {"application/octet-stream": _FILE}}

router = APIRouter(responses=ERRORS)


class Remembered(BaseModel):
    turn_ids: list[str] = Field(description="One for each turn that was sent, in order.")
    withheld: list[str] = Field(description="The ids of those that were not stored.")


class Tenant(BaseModel):
    tenant: str


class Ok(BaseModel):
    ok: bool = True


# Routes are tried in order, so the one in a hurry comes first.
@router.post("/v1/recall", response_model=Recall, openapi_extra=takes(RecallRequest))
async def recall(request: Request) -> Response:
    """Recall what bears on `text`, or give the opening brief without it."""
    caller = await caller_of(request)  # Solving a dependency costs more than the check itself.
    service = service_of(request)
    body = await read(request, RecallRequest)
    tenant = caller.tenant_of(body.user_id)
    return await run_on(service.pools.recalls, lambda: reply(service.engine.recall(tenant, body)))


@router.post("/v1/turns", openapi_extra=takes(TurnsRequest))
async def remember(request: Request, caller: Calling) -> Remembered:
    """Store turns, all or none. They are durable and recallable when this answers."""
    service = service_of(request)
    body = await read(request, TurnsRequest)
    tenant = caller.tenant_of(body.user_id)
    receipts = await run_on(
        service.pools.writes,
        lambda: service.engine.remember(tenant, body, may_record=caller.may_record),
    )
    ids = TurnIds.of(receipts)
    return Remembered(turn_ids=ids, withheld=ids.withheld)


@router.post("/v1/sessions/end", openapi_extra=takes(EndRequest))
async def end_session(request: Request, caller: Calling) -> Ok:
    """End a session. With `wait`, answer when all learning from it is done."""
    service = service_of(request)
    body = await read(request, EndRequest)
    tenant = caller.tenant_of(body.user_id)
    await service.settle(tenant, body.user_id, ending=body.session_id)
    pool = service.pools.waits if body.wait else service.pools.writes
    await run_on(pool, lambda: service.engine.end_session(tenant, body))
    return Ok()


@router.get("/v1/items", response_model=ItemPage)
async def items(
    request: Request, caller: Calling, query: Annotated[ItemsRequest, Query()]
) -> Response:
    """List a user's items."""
    tenant = (
        caller.whole_tenant() if query.status == "withdrawn" else caller.tenant_of(query.user_id)
    )
    service = service_of(request)
    listed = partial(service.engine.items, tenant, query, withdrawn=caller.user_id is None)
    return await run_on(service.pools.reads, lambda: reply(listed()))


@router.get("/v1/users", response_model=UserPage)
async def users(
    request: Request, caller: Calling, query: Annotated[UsersRequest, Query()]
) -> Response:
    """List the users who have turns, in order of id. A token finds only its own."""
    service = service_of(request)
    listed = partial(service.engine.users, caller.tenant, query, caller.user_id)
    return await run_on(service.pools.reads, lambda: reply(listed()))


@router.get("/v1/sessions", response_model=SessionPage)
async def sessions(
    request: Request, caller: Calling, query: Annotated[SessionsRequest, Query()]
) -> Response:
    """List a user's sessions, newest first, with what each taught, changed and promised."""
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    return await run_on(service.pools.reads, lambda: reply(service.engine.sessions(tenant, query)))


@router.get("/v1/agenda", response_model=AgendaPage)
async def agenda(
    request: Request, caller: Calling, query: Annotated[AgendaRequest, Query()]
) -> Response:
    """List the open plans, promises and routines that are due between two local dates."""
    tenant = caller.tenant_of(query.user_id)
    asked = query.model_copy(update={"user_id": query.user_id or caller.user_id})
    service = service_of(request)
    return await run_on(service.pools.reads, lambda: reply(service.engine.agenda(tenant, asked)))


@router.get("/v1/graph", response_model=Graphs)
async def graph(
    request: Request, caller: Calling, query: Annotated[UserRequest, Query()]
) -> Response:
    """Both of a user's graphs, as networkx node-link JSON."""
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    return await run_on(
        service.pools.reads, lambda: reply(service.engine.graph(tenant, query.user_id))
    )


@router.post("/v1/hear", openapi_extra={"requestBody": _AUDIO})
async def hear(
    request: Request, caller: Calling, query: Annotated[HearRequest, Query()]
) -> Hearing:
    """The words and the delivery of an audio file. Nothing is stored."""
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    listening = service.engine.listening
    with service.hearing():
        parts = [chunk async for chunk in chunks(request, MAX_BODY_BYTES)]
        return await run_on(
            service.pools.files, lambda: listening.hear(tenant, query, b"".join(parts))
        )


@router.post("/v1/tokens", openapi_extra=takes(TokenRequest))
async def token(request: Request, caller: Calling) -> Token:
    """A short-lived key for one user alone, to hand to a browser."""
    service = service_of(request)
    body, access = await read(request, TokenRequest), service.engine.access
    expires = math.ceil(time.time() + body.ttl_s)
    made = await run_on(service.pools.waits, lambda: access.token(caller, body.user_id, expires))
    return Token(token=made, expires_at=datetime.fromtimestamp(expires, UTC))


@router.get("/v1/tenant")
async def whose(caller: Calling) -> Tenant:
    """The tenant that the caller's key or token belongs to."""
    return Tenant(tenant=caller.tenant)


@router.get("/healthz")
async def alive() -> Ok:
    """Answers as soon as the process listens."""
    return Ok()


@router.get("/readyz")
async def ready(request: Request) -> Ok:
    """Answers 200 when the models are warm and the store is reachable, else 503."""
    service = service_of(request)
    await run_on(service.pools.reads, service.engine.ping)
    return Ok()

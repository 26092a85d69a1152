"""The HTTP routes. Each reads a request, picks a pool, and hands over to the engine."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from earmark.models import Graphs, Hearing, ItemPage, Recall
from earmark.requests import (
    EndRequest,
    HearRequest,
    ItemsRequest,
    RecallRequest,
    TurnsRequest,
    UserRequest,
)
from earmark.server.bodies import MAX_BODY_BYTES, chunks, read, reply, takes
from earmark.server.failures import ErrorBody
from earmark.server.service import Tenant, run_on, service_of

_FILE = {"schema": {"type": "string", "format": "binary"}}
_AUDIO = {"required": True, "content": {"application/octet-stream": _FILE}}

router = APIRouter(responses={"default": {"model": ErrorBody, "description": "An error"}})


class TurnIds(BaseModel):
    turn_ids: list[str]


class Ok(BaseModel):
    ok: bool = True


# Routes are tried in order, so the one in a hurry comes first.
@router.post("/v1/recall", response_model=Recall, openapi_extra=takes(RecallRequest))
async def recall(request: Request, tenant: Tenant) -> Response:
    """Recall what bears on `text`, or give the opening brief without it."""
    service = service_of(request)
    body = await read(request, RecallRequest)
    return await run_on(service.pools.recalls, lambda: reply(service.engine.recall(tenant, body)))


@router.post("/v1/turns", openapi_extra=takes(TurnsRequest))
async def remember(request: Request, tenant: Tenant) -> TurnIds:
    """Store turns, all or none. They are durable and recallable when this answers."""
    service = service_of(request)
    body = await read(request, TurnsRequest)
    receipts = await run_on(service.pools.writes, lambda: service.engine.remember(tenant, body))
    return TurnIds(turn_ids=[receipt.turn_id for receipt in receipts])


@router.post("/v1/sessions/end", openapi_extra=takes(EndRequest))
async def end_session(request: Request, tenant: Tenant) -> Ok:
    """End a session. With `wait`, answer when all learning from it is done."""
    service = service_of(request)
    body = await read(request, EndRequest)
    await service.settle(tenant, body.user_id)
    pool = service.pools.waits if body.wait else service.pools.writes
    await run_on(pool, lambda: service.engine.end_session(tenant, body))
    return Ok()


@router.get("/v1/items", response_model=ItemPage)
async def items(
    request: Request, tenant: Tenant, query: Annotated[ItemsRequest, Query()]
) -> Response:
    """List a user's items, oldest first."""
    service = service_of(request)
    return await run_on(service.pools.reads, lambda: reply(service.engine.items(tenant, query)))


@router.get("/v1/graph", response_model=Graphs)
async def graph(
    request: Request, tenant: Tenant, query: Annotated[UserRequest, Query()]
) -> Response:
    """Both of a user's graphs, as networkx node-link JSON."""
    service = service_of(request)
    return await run_on(
        service.pools.reads, lambda: reply(service.engine.graph(tenant, query.user_id))
    )


@router.post("/v1/hear", openapi_extra={"requestBody": _AUDIO})
async def hear(request: Request, tenant: Tenant, query: Annotated[HearRequest, Query()]) -> Hearing:
    """The words and the delivery of an audio file. Nothing is stored."""
    service = service_of(request)
    listening = service.engine.listening
    parts = [chunk async for chunk in chunks(request, MAX_BODY_BYTES)]
    return await service.hear(lambda: listening.hear(tenant, query, b"".join(parts)))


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

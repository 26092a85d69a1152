"""JSON in and out, between bytes and models.

FastAPI would parse a body on the event loop whatever its size, and check the answer again on its
way out. Routes use these instead, and `takes` to keep `/docs` complete.
"""

import json
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.requests import ClientDisconnect

from earmark.errors import Invalid, TooLarge, validating
from earmark.server.service import service_of
from earmark.shapes.bulk import MAX_VALUES, check_values
from earmark.shapes.requests import (
    CorrectRequest,
    EndRequest,
    ForgetRequest,
    MergeRequest,
    RecallRequest,
    TokenRequest,
    TurnsRequest,
)
from earmark.stream.pools import run_on

# A full batch of turns at 32 kB each, which is some 5,000 words a turn.
MAX_BODY_BYTES = 32 * 2**20
# Up to here a body parses in less time than the trip to a thread takes.
_INLINE_BYTES = 8 * 2**10
_SCHEMA_REF = "#/components/schemas/{model}"
_BODIES = (
    TurnsRequest,
    RecallRequest,
    EndRequest,
    ForgetRequest,
    CorrectRequest,
    MergeRequest,
    TokenRequest,
)

_Model = TypeVar("_Model", bound=BaseModel)
_T = TypeVar("_T")


async def read(request: Request, model: type[_Model]) -> _Model:
    """The request's body, validated."""
    body = await whole(request, MAX_BODY_BYTES)
    return await sized(request, body, lambda: parsed(body, model))


async def sized(request: Request, body: bytes, work: Callable[[], _T]) -> _T:
    """Do work that grows with a body, on a thread unless the body is small."""
    if len(body) <= _INLINE_BYTES:
        return work()
    return await run_on(service_of(request).pools.parsing, work)


def parsed(body: bytes, model: type[_Model], max_values: int = MAX_VALUES) -> _Model:
    with validating():
        return model.model_validate(fields_of(body, max_values))


def fields_of(body: bytes, max_values: int = MAX_VALUES) -> dict[str, Any]:
    check_values(body, max_values, "the body")
    try:
        fields = json.loads(body.decode())  # pydantic's parser would refuse half of an emoji.
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Invalid("the body must be a JSON object")
    return fields


async def whole(request: Request, limit: int) -> bytes:
    """The body, up to a limit in bytes."""
    return b"".join([chunk async for chunk in chunks(request, limit)])


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body as it arrives, up to a limit in bytes."""
    async for chunk in _arriving(request, limit):
        yield chunk
    # The caller was let in on the headers, which may have come long before the body.
    (await service_of(request).access()).confirm(request.state.caller)


async def unconfirmed(request: Request, limit: int) -> bytes:
    """The body, for a route that has its own way to tell who sent it."""
    return b"".join([chunk async for chunk in _arriving(request, limit)])


async def _arriving(request: Request, limit: int) -> AsyncIterator[bytes]:
    # An error kept in a local would form a cycle, and hold the body until the next collection.
    size, refusal = 0, f"the body is over the limit of {limit:,} bytes"
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(refusal)
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise TooLarge(refusal)
            yield chunk
    except ClientDisconnect:
        raise Invalid("the body was cut short") from None


def reply(model: BaseModel, status: int = 200) -> Response:
    """The model as a response. Make a big one on a pool's thread."""
    return Response(model.model_dump_json(), status, media_type="application/json")


def takes(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads `model`, which must be among `_BODIES`."""
    schema = {"$ref": _SCHEMA_REF.format(model=model.__name__)}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def document(app: FastAPI) -> None:
    """Add the schemas that `takes` refers to. FastAPI keeps the result for `/openapi.json`."""
    models = [(model, "validation") for model in _BODIES]
    _, found = models_json_schema(models, ref_template=_SCHEMA_REF)  # type: ignore[arg-type]
    app.openapi()["components"]["schemas"].update(found["$defs"])
    # No key is needed until one exists.
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{}, {"key": []}]

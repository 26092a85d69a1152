"""The routes by which a user controls their memory. All may take long, so none uses `writes`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response

from earmark.engine.control.access import Caller
from earmark.errors import Forbidden, TooLarge, Unavailable
from earmark.server.bodies import chunks, read, reply, takes
from earmark.server.callers import Calling
from earmark.server.failures import ERRORS
from earmark.server.service import service_of
from earmark.shapes.bulk import MAX_VALUES, check_values
from earmark.shapes.models import Forgotten, Imported, Item, Merged
from earmark.shapes.requests import (
    CorrectRequest,
    ForgetRequest,
    ImportRequest,
    MergeRequest,
    UserRequest,
)
from earmark.stream.pools import run_on

# An import is checked whole, in memory, before any of it is stored. `earmark import` has no limit.
MAX_IMPORT_BYTES = 256 * 2**20
# Several times the longest turn, with every character escaped.
MAX_LINE_BYTES = 8 * 2**20
_SPOOLED_BYTES = 8 * 2**20
_JSON_LINES = "application/x-ndjson"
_EXPORT = {"content": {_JSON_LINES: {"schema": {"type": "string"}}}}

router = APIRouter(responses=ERRORS)


@router.post("/v1/forget", response_model=Forgotten, openapi_extra=takes(ForgetRequest))
async def forget(request: Request, caller: Calling) -> Response:
    """Forget items, with their turns and all that was drawn from them."""
    service = service_of(request)
    body, control = await read(request, ForgetRequest), service.engine.control
    tenant = caller.tenant_of(body.user_id)
    await service.forget_unstored(tenant, body)
    return await run_on(
        service.pools.waits, lambda: reply(control.forget(tenant, body, caller.name))
    )


@router.post("/v1/correct", response_model=Item, openapi_extra=takes(CorrectRequest))
async def correct(request: Request, caller: Calling) -> Response:
    """Correct, pin or drop a claim, or restore a withdrawn item."""
    service = service_of(request)
    tenant, body = caller.whole_tenant(), await read(request, CorrectRequest)
    control = service.engine.control
    return await run_on(
        service.pools.waits, lambda: reply(control.correct(tenant, body, caller.name))
    )


@router.post("/v1/merge", openapi_extra=takes(MergeRequest))
async def merge(request: Request, caller: Calling) -> Merged:
    """Move one user's memory into another's."""
    service = service_of(request)
    tenant, body = caller.whole_tenant(), await read(request, MergeRequest)
    await service.settle(tenant, body.user_id)
    return await run_on(service.pools.waits, lambda: service.engine.control.merge(tenant, body))


@router.get("/v1/export", response_class=Response, responses={200: _EXPORT})
async def export(
    request: Request, caller: Calling, query: Annotated[UserRequest, Query()]
) -> Response:
    """A user's whole memory, as JSON Lines. A token is not given what was withdrawn."""
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    export = partial(
        service.engine.control.export, by=caller.name, withdrawn=caller.user_id is None
    )
    await service.settle(tenant, query.user_id)
    return await run_on(
        service.pools.waits, lambda: Response(export(tenant, query.user_id), media_type=_JSON_LINES)
    )


@router.post("/v1/import", openapi_extra={"requestBody": {"required": True, **_EXPORT}})
async def import_(
    request: Request, caller: Calling, query: Annotated[ImportRequest, Query()]
) -> Imported:
    """Store an export, all or none. It is recallable when this answers."""
    tenant = caller.tenant_of(query.user_id)
    service = service_of(request)
    control, pool = service.engine.control, service.pools.waits
    with _spool() as file:
        try:
            async for chunk in chunks(request, MAX_IMPORT_BYTES):
                await run_on(pool, partial(file.write, chunk))
            await run_on(pool, partial(file.seek, 0))
        except OSError as error:
            raise Unavailable(
                f"the body cannot be kept in the server's temporary folder: {error.strerror}"
            ) from None
        return await run_on(pool, partial(control.import_, tenant, query, _lines(file, caller)))


def _lines(file: IO[bytes], caller: Caller) -> Iterator[bytes]:
    """An import's lines, each checked before it is parsed. The reader names any other fault."""
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise TooLarge(f"line {number} is over the limit of {MAX_LINE_BYTES:,} bytes")
        check_values(line, MAX_VALUES, f"line {number}")
        if not caller.may_record and _is_record(line):
            raise Forbidden(
                f"line {number}: a token cannot write a `record` turn or a correction; use a key"
            )
        yield line


def _is_record(line: bytes) -> bool:
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    if not isinstance(fields, dict):
        return False
    claim = fields.get("claim")
    return fields.get("role") == "record" or (isinstance(claim, dict) and "correction" in claim)


@contextmanager
def _spool() -> Iterator[IO[bytes]]:
    file = SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115 - closed below.
    try:
        yield file
    finally:
        with suppress(OSError):  # Closing tries a failed write again.
            file.close()

"""The Chat Completions route: it adds the block, and hands the request to the upstream."""

import json
from secrets import token_hex

from fastapi import APIRouter, Request, Response

from earmark.errors import NotFound, validating
from earmark.server.bodies import MAX_BODY_BYTES, fields_of, sized, unconfirmed
from earmark.server.callers import admitted
from earmark.server.failures import ERRORS
from earmark.server.platforms import elevenlabs, vapi
from earmark.server.platforms.calls import Calls
from earmark.server.platforms.chat import Chat, Json, edited
from earmark.server.platforms.naming import named
from earmark.server.platforms.prompt import Edits
from earmark.server.platforms.upstream import Upstream
from earmark.server.service import service_of
from earmark.shapes.records import Owner

_ANY_OBJECT = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}

router = APIRouter(responses=ERRORS)


@router.post("/v1/proxy/chat/completions", openapi_extra={"requestBody": _ANY_OBJECT})
async def completions(request: Request) -> Response:
    """OpenAI's Chat Completions, with the memory of the user whom `Earmark-User` names."""
    service = service_of(request)
    caller = admitted(request, await service.last_known_access())
    engine, calls = service.engine, service.calls
    upstream: Upstream | None = request.app.state.upstream
    if upstream is None:
        raise NotFound("the proxy is off until the server's `proxy_base_url` is set")
    raw = await unconfirmed(request, MAX_BODY_BYTES)
    engine.access.confirm(caller)
    body, chat, (number, call_id), token = await sized(request, raw, lambda: _read(raw))
    names = named(request, caller.tenant, number or caller.user_id, call_id, token)
    if names.user_id is None:
        engine.metrics.proxied("nobody")
        return upstream.relay(await sized(request, raw, lambda: json.dumps(body).encode()))

    owner, request_id = Owner(caller.tenant_of(names.user_id), names.user_id), token_hex(8)
    edits = bare = Edits.none(chat.exchanges)
    async with calls.or_go_on():
        edits = await calls.at_home(Calls.ask, owner, names.session_id, request_id, chat)

    async def over(delivered: bool) -> None:
        async with calls.or_go_on():
            await calls.at_home(
                Calls.replied, owner, request_id, delivered=delivered, edited=edits is not bare
            )

    return upstream.relay(await sized(request, raw, lambda: edited(body, edits)), over)


def _read(raw: bytes) -> tuple[Json, Chat, tuple[str | None, str | None], str | None]:
    """The body less the platforms' fields, what it says, Vapi's ids and ElevenLabs' token."""
    body = fields_of(raw)
    ids: tuple[str | None, str | None] = None, None
    if any(isinstance(body.get(name), dict) for name in ("call", "customer")):
        with validating():
            ids = vapi.OfCall.model_validate(body).ids
        body = {name: value for name, value in body.items() if name not in vapi.LLM_FIELDS}
    extra_body, _ = (body.pop(name, None) for name in elevenlabs.LLM_FIELDS)
    return body, Chat.of(body), ids, elevenlabs.token_in(extra_body)

"""ElevenLabs Agents: the token that names a caller, and the webhooks before and after a call."""

import logging
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from earmark.engine.control.access import TOKEN_PREFIX, Access
from earmark.errors import Unauthorized
from earmark.server.bodies import sized
from earmark.server.callers import admitted
from earmark.server.failures import ERRORS
from earmark.server.platforms import webhooks
from earmark.server.platforms.calls import Calls
from earmark.server.platforms.history import Said, runs_of
from earmark.server.platforms.naming import named, webhook_tenant
from earmark.server.service import service_of
from earmark.shapes.records import Owner

logger = logging.getLogger(__name__)

LLM_FIELD = "elevenlabs_extra_body"

router = APIRouter(responses=ERRORS)


def vouched_for(extra_body: object, access: Access, tenant: str) -> str | None:
    """The user of the token in an extra body. A browser can write that, so no bare id will do.

    It is empty for a token that is not good, and None if there is no token.
    """
    token = extra_body.get("earmark_token") if isinstance(extra_body, dict) else None
    if token is None:
        return None
    try:
        if not (isinstance(token, str) and token.startswith(TOKEN_PREFIX)):
            raise Unauthorized("it is not from /v1/tokens")
        if (bearer := access.identify(token)).tenant != tenant:
            raise Unauthorized("it is another tenant's")
    except Unauthorized as error:
        logger.warning("A call's `earmark_token` was not taken, so it has no memory: %s", error)
        return ""
    return bearer.user_id


class _Initiation(BaseModel):
    caller_id: str | None = None
    conversation_id: str | None = None


class _Line(BaseModel):
    role: str
    message: str | None = None
    time_in_call_secs: webhooks.Seconds = 0


class _Phone(BaseModel):
    external_number: str | None = None


class _Metadata(BaseModel):
    start_time_unix_secs: webhooks.Seconds | None = None
    phone_call: _Phone | None = None


class _ClientData(BaseModel):
    custom_llm_extra_body: Any = None


class _Conversation(BaseModel):
    conversation_id: str | None = None
    transcript: list[_Line] = []
    metadata: _Metadata = _Metadata()
    conversation_initiation_client_data: _ClientData | None = None

    def said(self) -> list[Said]:
        began = self.metadata.start_time_unix_secs
        return [
            Said(
                "user" if line.role == "user" else "assistant",
                line.message,
                began and began + line.time_in_call_secs,
            )
            for line in self.transcript
            if line.message and line.role in ("user", "agent")
        ]


class _Event(BaseModel):
    type: str
    data: _Conversation = _Conversation()


@router.post("/webhooks/elevenlabs/initiation")
async def initiation(request: Request) -> dict[str, Any]:
    """ElevenLabs' conversation initiation webhook. It is not signed, so it takes a key."""
    tenant = admitted(request, await service_of(request).last_known_access()).whole_tenant()
    call = await webhooks.event_in(request, await webhooks.body_of(request), _Initiation)
    names = named(request, call.caller_id, call.conversation_id)
    values = await webhooks.variables(request, tenant, names.user_id, names.session_id)
    return {"type": "conversation_initiation_client_data", "dynamic_variables": values}


@router.post("/webhooks/elevenlabs")
async def post_call(request: Request) -> dict[str, Any]:
    """ElevenLabs' post-call webhook."""
    service, secret = service_of(request), webhooks.secret_of(request, "elevenlabs_secret")
    header = request.headers.get("elevenlabs-signature", "")
    parts = dict(part.strip().partition("=")[::2] for part in header.split(","))
    body = await webhooks.signed(request, secret, parts.get("t", ""), parts.get("v0", ""))
    event = await webhooks.event_in(request, body, _Event)
    if event.type != "post_call_transcription":
        return {}
    call, tenant = event.data, await webhook_tenant(service)
    given = call.conversation_initiation_client_data or _ClientData()
    number = (call.metadata.phone_call or _Phone()).external_number
    vouched = vouched_for(given.custom_llm_extra_body, await service.access(), tenant)
    names = named(request, number, call.conversation_id, vouched)
    if names.user_id and names.session_id:
        report = await sized(request, body, lambda: runs_of(call.said()))
        owner, began = Owner(tenant, names.user_id), call.metadata.start_time_unix_secs
        await service.calls.at_home(Calls.end, owner, names.session_id, report, began)
    return {}

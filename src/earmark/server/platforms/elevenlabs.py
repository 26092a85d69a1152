"""ElevenLabs Agents: the token that names a caller, and the webhooks before and after a call."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from earmark.engine.control.access import TOKEN_PREFIX
from earmark.errors import Unavailable
from earmark.server.bodies import sized
from earmark.server.callers import admitted
from earmark.server.failures import ERRORS
from earmark.server.platforms import webhooks
from earmark.server.platforms.calls import Calls
from earmark.server.platforms.naming import named, webhook_tenant
from earmark.server.platforms.runs import Said, runs_of
from earmark.server.service import service_of
from earmark.shapes.records import Owner
from earmark.stream.pools import run_on

LLM_FIELDS = ("elevenlabs_extra_body", "user_id")
"""What ElevenLabs adds to an LLM request. OpenAI refuses them."""

_TOKEN_S = 900

router = APIRouter(responses=ERRORS)


def token_in(*variables: object) -> str | None:
    """A browser can write these, so they name a user only by a token."""
    tokens = (each.get("earmark_token") for each in variables if isinstance(each, dict))
    return next((t for t in tokens if isinstance(t, str) and t.startswith(TOKEN_PREFIX)), None)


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
    dynamic_variables: Any = None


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
    service = service_of(request)
    caller = admitted(request, access := await service.last_known_access())
    tenant = caller.whole_tenant()
    call = await webhooks.event_in(request, await webhooks.body_of(request), _Initiation)
    names = named(request, tenant, call.caller_id, call.conversation_id)
    values = await webhooks.variables(request, tenant, names.user_id, names.session_id)
    values["earmark_token"] = "none"
    if names.user_id:
        token = partial(access.token, caller, names.user_id, int(time.time()) + _TOKEN_S)
        with suppress(Unavailable):  # The server's first token is a write.
            values["earmark_token"] = await run_on(service.pools.waits, token)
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
    token = token_in(given.dynamic_variables, given.custom_llm_extra_body)
    names = named(request, tenant, number, call.conversation_id, token)
    if names.user_id and names.session_id:
        report = await sized(request, body, lambda: runs_of(call.said()))
        owner, began = Owner(tenant, names.user_id), call.metadata.start_time_unix_secs
        await service.calls.at_home(Calls.end, owner, names.session_id, report, began)
    return {}

"""Vapi: the fields that name its calls, and its server messages."""

import hmac
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from earmark.errors import Invalid, Unauthorized
from earmark.server.bodies import sized
from earmark.server.failures import ERRORS
from earmark.server.platforms import webhooks
from earmark.server.platforms.calls import Calls
from earmark.server.platforms.naming import named, webhook_tenant
from earmark.server.platforms.runs import Said, Side, runs_of
from earmark.server.service import service_of
from earmark.shapes.fields import mended
from earmark.shapes.records import Owner

LLM_FIELDS = ("call", "customer", "phoneNumber", "assistant", "metadata", "timestamp")
"""What Vapi adds to an LLM request. OpenAI refuses them."""

_SIDES: dict[str, Side] = {"user": "user", "bot": "assistant", "assistant": "assistant"}

router = APIRouter(responses=ERRORS)


class _Customer(BaseModel):
    number: str | None = None
    sip_uri: str | None = Field(default=None, alias="sipUri")


class _Call(BaseModel):
    id: str | None = None
    type: str | None = None
    customer: _Customer | None = None


class OfCall(BaseModel):
    """An LLM request has these at its top, and a webhook under `message`."""

    call: _Call | None = None
    customer: _Customer | None = None

    @property
    def ids(self) -> tuple[str | None, str | None]:
        """The caller's and the call's. A browser can say what it likes of a web call's customer."""
        call = self.call or _Call()
        customer = call.type != "webCall" and (self.customer or call.customer)
        return customer.number or customer.sip_uri if customer else None, call.id


class _Line(BaseModel):
    role: str
    message: str | None = None
    time: webhooks.Milliseconds | None = None


class _Artifact(BaseModel):
    messages: list[_Line] | None = None


class _Message(OfCall):
    type: str
    status: str | None = None
    role: str | None = None
    transcript: str | None = None
    transcript_type: str | None = Field(default=None, alias="transcriptType")
    artifact: _Artifact | None = None

    def said(self) -> list[Said]:
        return [
            Said(_SIDES[line.role], line.message, line.time / 1000 if line.time else None)
            for line in (self.artifact and self.artifact.messages) or ()
            if line.role in _SIDES and line.message
        ]


class _Event(BaseModel):
    message: _Message


@router.post("/webhooks/vapi")
async def webhook(request: Request, assistant_id: str | None = None) -> dict[str, Any]:
    """Vapi's server messages. `assistant_id` is the one that an `assistant-request` is given."""
    service, body = service_of(request), await _body(request)
    message = (await webhooks.event_in(request, body, _Event)).message
    names = named(request, tenant := await webhook_tenant(service), *message.ids)
    if message.type == "assistant-request":
        if not assistant_id:
            raise Invalid("assistant_id: add it to the query, since Vapi asks for an assistant")
        values = await webhooks.variables(request, tenant, names.user_id, names.session_id)
        return {"assistantId": assistant_id, "assistantOverrides": {"variableValues": values}}
    if not (names.user_id and names.session_id):
        return {}
    owner, name = Owner(tenant, names.user_id), names.session_id
    if message.type.startswith("transcript") and message.role == "user" and message.transcript:
        final = message.transcript_type == "final"
        await service.calls.at_home(
            Calls.hear, owner, name, mended(message.transcript), final=final
        )
    elif message.type == "status-update" and message.status == "ended":
        await service.calls.at_home(Calls.end, owner, name, [], None)
    elif message.type == "end-of-call-report":
        report = await sized(request, body, lambda: runs_of(message.said()))
        began = report[0].said[0].at if report else None
        await service.calls.at_home(Calls.end, owner, name, report, began)
    return {}


async def _body(request: Request) -> bytes:
    """Vapi signs with the secret, or sends it as it is."""
    secret, headers = webhooks.secret_of(request, "vapi_secret"), request.headers
    sent = headers.get("x-vapi-secret") or headers.get("authorization", "").partition(" ")[2]
    if "x-signature" in headers or not sent:
        stamp, signature = headers.get("x-timestamp", ""), headers.get("x-signature", "")
        return await webhooks.signed(request, secret, stamp, signature)
    if not hmac.compare_digest(sent.encode("latin-1"), secret):
        raise Unauthorized("this is not the server's `vapi_secret`")
    return await webhooks.body_of(request)

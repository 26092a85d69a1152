"""What the platforms' webhooks share: a signed body, and the brief as a template's variable."""

import hmac
import time
from typing import Annotated, TypeVar

from fastapi import Request
from pydantic import BaseModel, Field, SecretStr

from earmark.errors import Unauthorized
from earmark.server.bodies import parsed, sized, unconfirmed
from earmark.server.platforms.calls import Calls
from earmark.server.service import service_of
from earmark.shapes.records import Owner

# Up to the year 2286, so that no date overflows.
Seconds = Annotated[float, Field(ge=0, lt=1e10)]
Milliseconds = Annotated[float, Field(ge=0, lt=1e13)]
_Model = TypeVar("_Model", bound=BaseModel)

# The report of a call of several hours, which may time each word.
_MAX_BYTES, _MAX_VALUES = 16 * 2**20, 1_000_000
# As long as ElevenLabs' own library allows.
_FRESH_S = 30 * 60
_MILLISECONDS_FROM = 1e11
_NO_TEMPLATE = str.maketrans("{}", "()")


def secret_of(request: Request, setting: str) -> bytes:
    secret: SecretStr | None = getattr(service_of(request).engine.settings, setting)
    if secret is None:
        raise Unauthorized(f"this webhook is off until the server's `{setting}` is set")
    return secret.get_secret_value().encode()


async def signed(request: Request, secret: bytes, timestamp: str, signature: str) -> bytes:
    """The body, if `signature` is the hex HMAC-SHA256 of `timestamp.body`, and is recent."""
    if not (signature and timestamp.isascii() and timestamp.isdigit() and len(timestamp) < 20):
        raise Unauthorized("the webhook's signature or its timestamp is missing")
    seconds = int(timestamp) / (1000 if int(timestamp) > _MILLISECONDS_FROM else 1)
    if abs(time.time() - seconds) > _FRESH_S:
        raise Unauthorized("the webhook's timestamp is over 30 minutes from this server's clock")
    body = await body_of(request)
    right = await sized(
        request, body, lambda: hmac.digest(secret, b"%b.%b" % (timestamp.encode(), body), "sha256")
    )
    if not hmac.compare_digest(right.hex().encode(), signature.lower().encode()):
        raise Unauthorized("the webhook's signature is wrong")
    return body


async def body_of(request: Request) -> bytes:
    return await unconfirmed(request, _MAX_BYTES)


async def event_in(request: Request, body: bytes, model: type[_Model]) -> _Model:
    return await sized(request, body, lambda: parsed(body, model, _MAX_VALUES))


async def variables(
    request: Request, tenant: str, user_id: str | None, session_id: str | None
) -> dict[str, str]:
    """For the platform to fill into its prompt. The call is answered even with no brief."""
    brief, calls = None, service_of(request).calls
    if user_id:
        async with calls.or_go_on():
            brief = await calls.at_home(Calls.brief, Owner(tenant, user_id), session_id)
    return {"earmark_brief": (brief or "").translate(_NO_TEMPLATE)}

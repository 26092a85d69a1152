"""Works out whose call a platform's request is about, and in which tenant."""

import logging

from fastapi import Request
from pydantic import BaseModel

from earmark.engine.control.access import TOKEN_PREFIX, Access
from earmark.errors import Invalid, Unauthorized, Unavailable, validating
from earmark.server.service import Service, service_of
from earmark.shapes.callers import caller_id
from earmark.shapes.fields import Id
from earmark.shapes.records import DEFAULT_TENANT

logger = logging.getLogger(__name__)


class Names(BaseModel):
    """Either is None if it is missing or withheld."""

    user_id: Id | None
    session_id: Id | None


def named(
    request: Request,
    tenant: str,
    user_id: str | None,
    session_id: str | None,
    token: str | None = None,
) -> Names:
    """A token wins, then a header, then the platform's field, even if the first names nobody."""
    user_id = _header(request, "earmark-user", user_id)
    if token := token or request.headers.get("earmark-token"):
        user_id = _bearer_of(token, service_of(request).engine.access, tenant)
    session_id = _header(request, "earmark-session", session_id)
    with validating():
        return Names(user_id=caller_id(user_id), session_id=caller_id(session_id))


def _header(request: Request, name: str, otherwise: str | None) -> str | None:
    if (sent := request.headers.get(name)) is None:
        return otherwise
    try:
        return sent.encode("latin-1").decode()
    except UnicodeDecodeError:
        raise Invalid(f"the header {name.title()} must be UTF-8") from None


def _bearer_of(token: str, access: Access, tenant: str) -> str | None:
    if not token.startswith(TOKEN_PREFIX):
        return None
    try:
        if (bearer := access.identify(token, in_a_call=True)).tenant != tenant:
            raise Unauthorized("it is another tenant's")
    except Unauthorized as error:
        logger.warning("A call's token was not taken, so the call has no memory: %s", error)
        return None
    return bearer.user_id


async def webhook_tenant(service: Service) -> str:
    """A signed webhook carries no key to tell by."""
    if tenant := service.engine.settings.webhook_tenant:
        return tenant
    tenants = (await service.last_known_access()).tenants
    if len(tenants) > 1:
        raise Unavailable("this server has several tenants; name one in `webhook_tenant`")
    return next(iter(tenants), DEFAULT_TENANT)

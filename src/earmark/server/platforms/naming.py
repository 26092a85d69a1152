"""Works out whose call a platform's request is about, and in which tenant."""

from fastapi import Request
from pydantic import BaseModel

from earmark.errors import Invalid, Unavailable, validating
from earmark.server.service import Service
from earmark.shapes.callers import caller_id
from earmark.shapes.fields import Id
from earmark.shapes.records import DEFAULT_TENANT


class Names(BaseModel):
    """Either is None if it is missing or withheld."""

    user_id: Id | None
    session_id: Id | None


def named(
    request: Request, user_id: str | None, session_id: str | None, vouched: str | None = None
) -> Names:
    """`vouched` wins, then a header, even one that names nobody, then the platform's field."""
    try:
        user, session = (
            own
            if (sent := request.headers.get(header)) is None
            else sent.encode("latin-1").decode()
            for header, own in (("earmark-user", user_id), ("earmark-session", session_id))
        )
    except UnicodeDecodeError:
        raise Invalid("the headers Earmark-User and Earmark-Session must be UTF-8") from None
    with validating():
        return Names(
            user_id=caller_id(user if vouched is None else vouched), session_id=caller_id(session)
        )


async def webhook_tenant(service: Service) -> str:
    """A signed webhook carries no key to tell by."""
    if tenant := service.engine.settings.webhook_tenant:
        return tenant
    tenants = (await service.last_known_access()).tenants
    if len(tenants) > 1:
        raise Unavailable("this server has several tenants; name one in `webhook_tenant`")
    return next(iter(tenants), DEFAULT_TENANT)

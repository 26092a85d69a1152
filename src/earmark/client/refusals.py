"""Turns a server's refusal back into the error that it raised."""

import json

from earmark.errors import EarmarkError, Unavailable, from_code

_GATEWAY_FAILURES = (502, 503, 504)


def refusal(status: int, body: bytes | bytearray) -> EarmarkError:
    """The error in a response. A proxy's own page has none, so then the status speaks."""
    try:
        error = json.loads(body)["error"]
        return from_code(error["code"], error["message"])
    except (ValueError, KeyError, TypeError):
        kind = Unavailable if status in _GATEWAY_FAILURES else EarmarkError
        return kind(f"the server answered HTTP {status}")

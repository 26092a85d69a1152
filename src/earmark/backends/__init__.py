"""Where a user's items live for the rest of their stack. Recall never waits for a backend."""

from earmark.backends.base import Backend
from earmark.backends.builtin import BuiltinBackend
from earmark.settings import Settings

__all__ = ["Backend", "open_backend"]

_BACKENDS = {"builtin": BuiltinBackend}


def open_backend(settings: Settings) -> Backend:
    return _BACKENDS[settings.backend]()

"""Where a user's items live for the rest of their stack. Recall never waits for a backend."""

import pkgutil

from earmark.backends.base import Backend, Copy, Entry
from earmark.backends.builtin import BuiltinBackend
from earmark.language.embedder import Embedder
from earmark.settings import Settings

__all__ = ["Backend", "Copy", "Entry", "open_backend"]

# By name, so that only the chosen one is imported. Each takes the settings and the embedder.
_ADAPTERS = {
    "mem0": "earmark.backends.mem0:Mem0Backend",
    "zep": "earmark.backends.zep:ZepBackend",
    "graphiti": "earmark.backends.graphiti:GraphitiBackend",
    "langmem": "earmark.backends.langmem:LangMemBackend",
}


def open_backend(settings: Settings, embedder: Embedder) -> Backend:
    if settings.backend == "builtin":
        return BuiltinBackend()
    backend: Backend = pkgutil.resolve_name(_ADAPTERS[settings.backend])(settings, embedder)
    return backend

"""LangMem's own tools, on the default SQLite store."""

import json

import pytest

from tests.backends.files import on_disk


class Rig:
    extra = True

    def __init__(self, folder):
        self._langmem = pytest.importorskip("langmem")
        self.folder = folder / "langmem"
        self.settings = {"backend": "langmem", "backend_data": self.folder}

    def add(self, backend, user, text):
        return self._manage(backend, user, content=text).split()[-1]

    def edit(self, backend, user, key, text):
        self._manage(backend, user, action="update", id=key, content=text)

    def delete(self, backend, user, key):
        self._manage(backend, user, action="delete", id=key)

    def search(self, backend, user, query):
        tool = self._langmem.create_search_memory_tool(("memories", user), store=backend.store)
        return [found["value"]["content"] for found in json.loads(tool.invoke({"query": query}))]

    def residue(self, word):
        return on_disk(self.folder, word)

    def close(self):
        pass

    def _manage(self, backend, user, **arguments):
        tool = self._langmem.create_manage_memory_tool(("memories", user), store=backend.store)
        return tool.invoke(arguments)

"""Mem0, embedded on Qdrant."""

import importlib.util

import pytest

from tests.backends.files import on_disk


class Rig:
    extra = True  # Importing Mem0 takes seconds.

    def __init__(self, folder):
        if not importlib.util.find_spec("mem0"):  # An import here would start its telemetry.
            pytest.skip("needs mem0ai")
        self.folder = folder / "mem0"
        self.settings = {"backend": "mem0", "backend_data": self.folder}
        self._patch = pytest.MonkeyPatch()
        self._patch.setenv("MEM0_DIR", str(self.folder))

    def add(self, backend, user, text):
        return backend.client.add(text, user_id=user, infer=False)["results"][0]["id"]

    def edit(self, backend, user, key, text):
        backend.client.update(key, text=text)

    def delete(self, backend, user, key):
        backend.client.delete(key)

    def search(self, backend, user, query):
        found = backend.client.search(query, filters={"user_id": user})
        return [memory["memory"] for memory in found["results"]]

    def residue(self, word):
        return on_disk(self.folder, word)

    def close(self):
        self._patch.undo()

"""LangMem's own tools, on an application's `InMemoryStore`."""

from earmark.language.embedder import load_embedder
from tests.backends import app, rig_langmem


class Rig(rig_langmem.Rig):
    def __init__(self, folder):
        super().__init__(folder)
        from langgraph.store.memory import InMemoryStore

        embedder = load_embedder()
        index = {"dims": embedder.dimensions, "embed": lambda texts: embedder.embed(texts).tolist()}
        self._store = app.built = InMemoryStore(index=index)
        self.settings = {"backend": "langmem", "backend_factory": app.FACTORY}

    def residue(self, word):
        return word.lower() in repr([i.value for i in self._store.search((), limit=10**6)]).lower()

    def close(self):
        app.built = None

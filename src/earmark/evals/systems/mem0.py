"""Real Mem0 as a peer: in process, on local Qdrant, with Earmark's embedder and no LLM."""

import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any

from earmark.errors import Unavailable
from earmark.evals.systems.peers import Peer
from earmark.language.embedder import Embedder
from earmark.language.tokens import TokenCounter

_USER = "user"


class _Embedding:
    """An `Embedder` in the shape that Mem0 calls."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.ready: dict[str, list[float]] = {}
        """Vectors made in one batch for texts about to be added, which Mem0 embeds one by one."""

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self.ready.get(text) or self._embedder.embed([text])[0].tolist()


class Mem0(Peer):
    """Stores texts verbatim (`infer=False`). `index`, `search` and `close` also work alone."""

    def __init__(self, counter: TokenCounter, embedder: Embedder) -> None:
        super().__init__(counter)
        self._embedder = embedder
        self._opened = ExitStack()
        self._open()  # So that a missing package is reported before any other system has run.

    def index(self, texts: list[str]) -> None:
        # A store for each history, or Mem0's search would pay for scanning the earlier ones.
        self._open()
        embedding = self._memory.embedding_model
        embedding.ready = dict(zip(texts, self._embedder.embed(texts).tolist(), strict=True))
        for position, text in enumerate(texts):
            self._memory.add(text, user_id=_USER, metadata={"position": position}, infer=False)
        embedding.ready = {}

    def search(self, text: str, k: int) -> list[tuple[int, float]]:
        found = self._memory.search(text, filters={"user_id": _USER}, top_k=k)["results"]
        return [(hit["metadata"]["position"], hit["score"]) for hit in found]

    def close(self) -> None:
        self._opened.close()

    def _open(self) -> None:
        self._opened.close()
        folder = self._opened.enter_context(TemporaryDirectory(prefix="earmark-mem0-"))
        qdrant = {"path": f"{folder}/qdrant", "embedding_model_dims": self._embedder.dimensions}
        # The constructor builds OpenAI clients. With `infer=False` and ours in place, none is used.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self._memory = _memory_class().from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": f"{folder}/history.db",
                "embedder": unused,
                "llm": unused,
            }
        )
        self._opened.callback(self._memory.close)
        self._opened.callback(self._memory.vector_store.client.close)
        self._memory.embedding_model = _Embedding(self._embedder)


def _memory_class() -> Any:
    os.environ.setdefault("MEM0_TELEMETRY", "False")  # Mem0 reads it once, at import.
    try:
        from mem0 import Memory
    except ImportError:
        raise Unavailable("--system mem0 needs Mem0: pip install '.[mem0]'") from None
    return Memory

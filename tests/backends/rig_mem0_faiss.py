"""Mem0 with a team's own configuration, on a store other than Qdrant."""

from tests.backends import rig_mem0


class Rig(rig_mem0.Rig):
    def __init__(self, folder):
        super().__init__(folder)
        store = {"path": str(self.folder / "faiss"), "distance_strategy": "cosine"}
        config = {
            "vector_store": {"provider": "faiss", "config": store},
            "history_db_path": str(self.folder / "history.db"),
        }
        self.settings = {"backend": "mem0", "backend_config": config}

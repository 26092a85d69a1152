"""Mem0's real hosted client, against a stand-in."""

from tests.backends import rig_mem0
from tests.backends.mem0_service import KEY, Service


class Rig(rig_mem0.Rig):
    def __init__(self, folder):
        super().__init__(folder)
        self.service = Service()
        self.settings = {"backend": "mem0", "backend_url": self.service.url, "backend_api_key": KEY}

    def residue(self, word):
        return word.lower() in repr((self.service.memories, self.service.history)).lower()

    def close(self):
        self.service.close()
        super().close()

"""The threads on which the engine's blocking calls run, kept apart by how long they may take."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from earmark.engine.priority import cores

_T = TypeVar("_T")


class Pools:
    """One set per server. Whatever fills one pool, the others keep moving."""

    def __init__(self) -> None:
        # More threads than cores, so that a user's cold load holds up no one else's recall.
        # Reranking runs here too: it holds fewer threads than there are cores, or is shed.
        self.recalls = ThreadPoolExecutor(8 + cores(), "earmark-recall")
        # The store takes writes one at a time. A few threads let their embedding overlap.
        self.writes = ThreadPoolExecutor(4, "earmark-write")
        # Loads, listings, graphs and health checks.
        self.reads = ThreadPoolExecutor(8, "earmark-read")
        # Large bodies. They need no store, so a proxied request gets through while that hangs.
        self.parsing = ThreadPoolExecutor(8, "earmark-parse")
        # Waits for learning, and forgetting, merging and moving a user. These mostly sleep.
        self.waits = ThreadPoolExecutor(64, "earmark-wait")
        # Every request waits for the keys, so they queue behind nothing.
        self.keys = ThreadPoolExecutor(1, "earmark-keys")
        # The VAD must keep up with the audio, so it queues behind nothing slower.
        self.detecting = ThreadPoolExecutor(cores(), "earmark-vad")
        self.transcribing = ThreadPoolExecutor(cores(), "earmark-asr")
        # Describing runs partly in Python, so it gets too few threads to crowd recalls out.
        self.describing = ThreadPoolExecutor(max(cores() // 2, 1), "earmark-cue")
        # Whole files, which take seconds each and have no deadline.
        self.files = ThreadPoolExecutor(max(cores() // 4, 1), "earmark-hear")

    def close(self) -> None:
        """Finish the writes that were accepted, and drop the rest."""
        hearing = (self.detecting, self.transcribing, self.describing, self.files)
        for pool in (self.recalls, self.reads, self.parsing, self.waits, self.keys, *hearing):
            pool.shutdown(wait=False, cancel_futures=True)
        self.writes.shutdown()


def run_on(pool: Executor, call: Callable[[], _T]) -> asyncio.Future[_T]:
    """Run a blocking call off the event loop."""
    return asyncio.get_running_loop().run_in_executor(pool, call)

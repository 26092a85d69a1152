"""The counters and timings of one engine. Nothing here holds a user's id or words."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from earmark.engine.tracing import Tracer

Proxied = Literal["recalled", "nobody", "failed"]
Rerank = Literal["done", "shed", "late"]
Speculation = Literal["used", "redone"]

STAGES = ("load", "match", "embed", "expand", "search", "render", "rerank")
_STAGE_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2.5)
# Fine between the two marks, since that is where every push should fall.
_PUSH_S = (0.1, 0.2, 0.21, 0.22, 0.235, 0.25, 0.275, 0.3, 0.35, 0.4, 0.45, 0.5, 0.75, 1, 2.5, 5)
_MAX_PUSH_S = 10  # A client says when the silence began, and may say anything.
_REQUEST_S = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_POOL = (0, 25, 50, 100, 200, 400, 800, 1600)
_CODES = ("invalid", "too_large", "unauthorized", "unavailable", "internal")
_JOBS = ("learn", "relearn", "relate", "consolidate", "emerge", "mirror", "erase", "pull")
RECENT = 1_000


@dataclass(slots=True)
class Push:
    """The first push of one pause. Times are in milliseconds from the start of the silence."""

    pause_ms: float
    window_ms: float
    reported_ms: float
    """When the server learned of the silence."""
    pushed_ms: float
    stages_ms: dict[str, float]
    pool: int
    refreshed_ms: float | None = None
    """The last later push of this pause: a better ranking, or for other text."""
    heard_ms: float = 0.0
    """When the words that it answers arrived, if that was after the silence began."""
    rerank_ms: float | None = None
    """How long the reranking after it took."""
    missed: bool = False
    """The pause outlasted its window with no push. `pushed_ms` is then when it ended."""
    at: float = field(default_factory=time.time)


class Metrics:
    """It has a registry of its own, so that two engines in one process keep apart."""

    def __init__(self, tracer: Tracer | None = None) -> None:
        self.registry = registry = CollectorRegistry()
        self._tracer = tracer
        self._recent: deque[tuple[str, Push]] = deque(maxlen=RECENT)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"earmark_{name}", text, labels, registry=registry, buckets=buckets)

        def counter(name: str, text: str, label: str, values: tuple[str, ...] = ()) -> Counter:
            made = Counter(f"earmark_{name}", text, [label], registry=registry)
            for value in values:  # A rate needs the zero before the first event.
                made.labels(value)
            return made

        stages = histogram(
            "stage_seconds", "The time of each stage of a recall.", _STAGE_S, "stage"
        )
        self._stages = {stage: stages.labels(stage) for stage in STAGES}
        self._pool = histogram("pool_size", "Items scored by a recall.", _POOL)
        self._push = histogram(
            "silence_to_push_seconds", "From the start of a pause to its first push.", _PUSH_S
        )
        self._requests = histogram(
            "request_seconds", "HTTP requests and handshakes.", _REQUEST_S, "route", "status"
        )
        self._pushes = counter(
            "pushes",
            "First pushes, against the stream's window.",
            "window",
            ("inside", "late", "missed"),
        )
        self._speculations = counter(
            "speculations",
            "Turns whose first result was used, or was redone for other text.",
            "outcome",
            get_args(Speculation),
        )
        self._reranks = counter("reranks", "Rerankings asked for.", "outcome", get_args(Rerank))
        self._proxied = counter(
            "proxy_recalls", "Proxied requests that began a reply.", "outcome", get_args(Proxied)
        )
        self._job_failures = counter("job_failures", "Failed attempts at a job.", "kind", _JOBS)
        self._stream_errors = counter("stream_errors", "Error events sent.", "code", _CODES)
        self.streams = Gauge("earmark_streams", "Open streams.", registry=registry)

    def recalled(self, timings_ms: Mapping[str, float], pool: int) -> None:
        for stage, ms in timings_ms.items():
            if stage in self._stages:
                self._stages[stage].observe(ms / 1000)
        self._pool.observe(pool)
        if self._tracer:
            self._tracer.recall(timings_ms, pool)

    def reranked(self, outcome: Rerank, ms: float | None = None) -> None:
        self._reranks.labels(outcome).inc()
        if ms is not None:
            self._stages["rerank"].observe(ms / 1000)
            if self._tracer:
                self._tracer.span("earmark.rerank", ms)

    def pushed(self, tenant: str, push: Push) -> None:
        self._recent.append((tenant, push))
        if push.missed:
            self._pushes.labels("missed").inc()
            return
        inside = push.pushed_ms <= push.window_ms
        self._push.observe(min(push.pushed_ms / 1000, _MAX_PUSH_S))
        self._pushes.labels("inside" if inside else "late").inc()
        if self._tracer:
            self._tracer.span("earmark.silence_to_push", push.pushed_ms, inside_window=inside)

    def speculated(self, outcome: Speculation) -> None:
        self._speculations.labels(outcome).inc()

    def proxied(self, outcome: Proxied) -> None:
        self._proxied.labels(outcome).inc()

    def requested(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, str(status)).observe(seconds)

    def job_failed(self, kind: str) -> None:
        self._job_failures.labels(kind).inc()

    def stream_failed(self, code: str) -> None:
        self._stream_errors.labels(code).inc()

    def recent(self, tenant: str) -> list[Push]:
        """The tenant's among this server's last thousand pauses, oldest first."""
        return [push for whose, push in tuple(self._recent) if whose == tenant]

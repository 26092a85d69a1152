"""`/metrics` for Prometheus, and `/v1/latency` for the page. Neither names a user."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from time import perf_counter

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.engine.metrics import RECENT, Push
from earmark.errors import Unavailable
from earmark.server import gc
from earmark.server.callers import Calling
from earmark.server.failures import ERRORS
from earmark.server.service import Service
from earmark.server.totals import Tally, summed
from earmark.stream.pools import run_on

router = APIRouter(responses=ERRORS)


class Latency(BaseModel):
    pushes: list[Push]
    missed: list[Push]


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(await request.app.state.figures.metrics(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/latency")
async def latency(request: Request, caller: Calling) -> Latency:
    """The tenant's recent pauses on this server, oldest first, in milliseconds of silence."""
    pauses = await request.app.state.figures.pushes(caller.whole_tenant())
    return Latency(
        pushes=[each for each in pauses if not each.missed],
        missed=[each for each in pauses if each.missed],
    )


class Timing:
    """Times each request up to its answer's first byte, by its route and never by its URL."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = perf_counter(), scope["type"] == "lifespan"

        def count(status: int) -> None:
            nonlocal answered
            answered, route = True, getattr(scope.get("route"), "path", "other")
            with suppress(Unavailable):
                self._service.engine.metrics.requested(route, status, perf_counter() - began)

        async def timed(message: Message) -> None:
            if not answered:
                count(message.get("status", 101))
            await send(message)

        try:
            await self._app(scope, receive, timed)
        finally:
            if not answered:
                count(500)


class Figures:
    """The whole server's, from whichever worker is asked."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._peers = peers = service.peers
        self._tally = Tally(peers.folder, peers.index) if peers else None

    async def metrics(self) -> bytes:
        answers = await self._peers.survey("metrics") if self._peers else {}
        return await run_on(self._service.pools.reads, partial(self._render, answers))

    async def pushes(self, tenant: str) -> list[Push]:
        pushes = await self.pushes_here(tenant)
        if self._peers:
            answers = await self._peers.survey("pushes", tenant)
            pushes = sorted(chain(pushes, *answers.values()), key=lambda push: push.at)[-RECENT:]
        return pushes

    async def metrics_here(self) -> list[Metric]:
        return await run_on(self._service.pools.reads, self._own)

    async def pushes_here(self, tenant: str) -> list[Push]:
        return self._service.engine.metrics.recent(tenant)

    def _render(self, answers: dict[int, list[Metric]]) -> bytes:
        families = self._own()
        if self._peers and self._tally:
            for index in self._peers.others:
                families += answers.get(index) or self._tally.saved(index)
            families += ProcessCollector(pid=os.getppid, registry=None).collect()
            families = summed(families)
        ready = False
        with suppress(Unavailable):
            families += self._backlog()
            self._service.engine.listening.check()
            ready = True
        families += [
            GaugeMetricFamily("earmark_ready", "What /readyz says.", value=ready),
            GaugeMetricFamily("earmark_workers", "Workers that answer.", value=1 + len(answers)),
        ]
        return generate_latest(_Collected(families))

    def _own(self) -> list[Metric]:
        return self._tally.publish(self._collect) if self._tally else list(self._collect())

    def _collect(self) -> Iterator[Metric]:
        yield from ProcessCollector(registry=None).collect()
        yield gc.pauses()
        with suppress(Unavailable):
            engine = self._service.engine
            yield from engine.metrics.registry.collect()
            users, size = engine.cached()
            limit = engine.settings.cache_mb << 20
            yield GaugeMetricFamily("earmark_cache_users", "Users in memory.", value=users)
            yield GaugeMetricFamily("earmark_cache_bytes", "Their size.", value=size)
            yield GaugeMetricFamily("earmark_cache_limit_bytes", "`cache_mb`.", value=limit)

    def _backlog(self) -> Iterator[Metric]:
        """Read from the store, so every server on one store reports the same numbers."""
        labels = ["lane", "kind"]
        owed = GaugeMetricFamily("earmark_jobs_backlog", "Unfinished jobs.", labels=labels)
        failing = GaugeMetricFamily(
            "earmark_jobs_failing", "Unfinished jobs that have failed.", labels=labels
        )
        for kind, (count, failed) in self._service.engine.backlog().items():
            owed.add_metric([kind.lane.value, kind.value], count)
            failing.add_metric([kind.lane.value, kind.value], failed)
        yield from (owed, failing)


class _Collected(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families

"""`/metrics`, for Prometheus. No label holds a user's id or words."""

from collections.abc import Iterator
from functools import partial

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from earmark.errors import Unavailable
from earmark.server.service import Service, run_on, service_of

router = APIRouter()


class _Backlog(Collector):
    """Read from the store, so every server on one store reports the same numbers."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        try:
            backlog = self._service.engine.backlog()
        except Unavailable:
            backlog = {}
        yield GaugeMetricFamily("earmark_ready", "What /readyz says.", value=bool(backlog))
        labels = ["lane", "kind"]
        owed = GaugeMetricFamily("earmark_jobs_backlog", "Unfinished jobs.", labels=labels)
        failing = GaugeMetricFamily(
            "earmark_jobs_failing", "Unfinished jobs that have failed.", labels=labels
        )
        for kind, (count, failed) in backlog.items():
            owed.add_metric([kind.lane.value, kind.value], count)
            failing.add_metric([kind.lane.value, kind.value], failed)
        yield from (owed, failing)


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    service = service_of(request)
    body = await run_on(service.pools.reads, partial(generate_latest, _Backlog(service)))
    return Response(body, media_type=CONTENT_TYPE_LATEST)

"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, nullcontext

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from earmark import __version__
from earmark.engine.engine import Engine
from earmark.server import control, mcp, metrics, page, routes, stream
from earmark.server.bodies import document
from earmark.server.failures import handle_failures
from earmark.server.guard import Guard
from earmark.server.peers import Peers
from earmark.server.platforms import elevenlabs, proxy, vapi
from earmark.server.platforms.upstream import Upstream
from earmark.server.service import Service
from earmark.shapes.settings import Settings


def create_app(
    engine: Engine | Future[Engine],
    settings: Settings,
    *,
    had_keys: bool = False,
    peers: Peers | None = None,
) -> FastAPI:
    """Serve an engine, which stays the caller's to close.

    Given a future, the app is alive at once and answers `unavailable` until the engine is there.
    """
    service = Service(engine, settings, had_keys, peers)
    figures = metrics.Figures(service)
    upstream = settings.proxy_base_url and Upstream(str(settings.proxy_base_url), settings)
    verbs: dict[str, Callable[..., Awaitable[object]]] = {
        "settle": service.settle_here,
        "forget": service.forget_here,
        "platform": service.calls.asked,
        "metrics": figures.metrics_here,
        "pushes": figures.pushes_here,
    }

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with peers.answering(verbs) if peers else nullcontext():
            yield
        await service.calls.close()
        if upstream:
            await upstream.close()
        await asyncio.to_thread(service.pools.close)

    app = FastAPI(
        title="Earmark",
        summary="Streaming memory for duplex voice agents. The websocket is at /v1/stream.",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's pages load their scripts from other sites.
        redoc_url=None,
    )
    app.state.revocations = stream.Revocations(service)
    app.state.service, app.state.figures, app.state.upstream = service, figures, upstream
    app.include_router(routes.router)
    app.include_router(proxy.router)
    app.include_router(vapi.router)
    app.include_router(elevenlabs.router)
    app.include_router(control.router)
    app.include_router(stream.router)
    app.include_router(metrics.router)
    app.include_router(mcp.router)
    app.include_router(page.router)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.lower().rstrip("/") for origin in settings.allowed_origins],
            allow_methods=["*"],
            allow_headers=["*"],
        )
    app.add_middleware(Guard, settings=settings, service=service)
    app.add_middleware(metrics.Timing, service=service)
    handle_failures(app)
    document(app)
    return app

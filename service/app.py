"""The application, put together from its settings, and the server that runs it."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.middleware import Middleware
from fastapi_offline import FastAPIOffline
from starlette.routing import Route

from service.api.access import DOCS_ASSETS, AccessMiddleware
from service.api.metrics import Metrics
from service.api.node import Node
from service.api.observation import ObservationMiddleware
from service.api.problems import HANDLERS
from service.api.routes import ROUTERS
from service.api.serialisation import json_response
from service.api.spec import describe
from service.settings import Settings

_log = logging.getLogger("softmeans.server")

# Less than the ten seconds that Docker allows between SIGTERM and SIGKILL.
_SECONDS_TO_FINISH_REQUESTS = 5


def create_app(settings: Settings) -> FastAPI:
    """Nothing is opened or started until the application's lifespan begins."""
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Node]]:
        node = await asyncio.to_thread(Node, settings, metrics)
        await asyncio.to_thread(node.start)
        try:
            yield {"node": node}
        finally:
            await asyncio.to_thread(node.stop)

    app = FastAPIOffline(
        title="softmeans",
        version=version("softmeans"),
        servers=[{"url": settings.root_path}] if settings.root_path else None,
        # In front of FastAPI's own, which would write the description on the event loop.
        routes=[Route("/openapi.json", lambda request: json_response(request.app.openapi()))],
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        middleware=[
            Middleware(ObservationMiddleware, metrics),
            Middleware(AccessMiddleware, settings),
        ],
        exception_handlers=HANDLERS,
        lifespan=lifespan,
    )
    for router in ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    return app


def run_server(settings: Settings, listener: socket.socket) -> None:
    """Serve on a bound socket until a signal says to stop."""
    config = uvicorn.Config(
        create_app(settings),
        root_path=settings.root_path,
        timeout_keep_alive=settings.keep_alive,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    _Server(config).run([listener])


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            name = f"[{host}]" if ":" in host else host
            _log.info("listening", extra={"url": f"http://{name}:{port}"})

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.lifespan.state["node"].closing.set()
        await super().shutdown(sockets)


if __name__ == "__main__":
    print(json.dumps(create_app(Settings()).openapi(), indent=2))

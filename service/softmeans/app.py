"""The application, put together from its settings, and the server that runs it."""

import logging
import socket

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.middleware import Middleware
from fastapi_offline import FastAPIOffline
from starlette.routing import Route

from softmeans.api import spec
from softmeans.api.access import DOCS_ASSETS, AccessMiddleware
from softmeans.api.answers import json_response
from softmeans.api.calls import ResourcesMiddleware
from softmeans.api.node import Node
from softmeans.api.observation import ObservationMiddleware
from softmeans.api.problems import HANDLERS
from softmeans.api.protocol import Protocol
from softmeans.api.routes import ROUTERS
from softmeans.settings import Settings

_log = logging.getLogger("softmeans.server")

# Less than the ten seconds that Docker allows between SIGTERM and SIGKILL.
_SECONDS_TO_FINISH_REQUESTS = 5


def create_app(settings: Settings) -> FastAPI:
    """Opens the database and the files. Jobs run during the application's lifespan."""
    node = Node(settings)

    def describe(_: Request) -> Response:
        return json_response(spec.description(settings.root_path))

    app = FastAPIOffline(
        title=spec.TITLE,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        middleware=[
            Middleware(ObservationMiddleware, node.metrics),
            Middleware(AccessMiddleware, settings),
            Middleware(ResourcesMiddleware),
        ],
        exception_handlers=HANDLERS,
        lifespan=lambda app: node.running(),
    )
    # One flat list matches sooner than included routers. Our description replaces FastAPI's.
    routes = [route for router in ROUTERS for route in router.routes]
    app.router.routes[:0] = [Route("/openapi.json", describe), *routes]
    return app


class Server(uvicorn.Server):
    def __init__(self, settings: Settings) -> None:
        app = create_app(settings)
        config = uvicorn.Config(
            app,
            root_path=settings.root_path,
            timeout_keep_alive=settings.keep_alive,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
            lifespan="on",
            http=Protocol,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            _log.info("listening", extra={"url": url, "docs": f"{url}/docs"})

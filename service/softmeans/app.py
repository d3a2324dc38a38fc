"""The application: the routes of a node, behind their middleware."""

from functools import partial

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
from softmeans.api.routes import ROUTERS, health


def create_app(node: Node, probes_only: bool = False) -> FastAPI:
    """`probes_only` is for a worker, which serves its health and metrics and nothing else."""
    settings = node.settings

    def describe(_: Request) -> Response:
        return json_response(spec.description(settings.root_path))

    with_docs = partial(
        FastAPIOffline,
        title=spec.TITLE,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    app = (partial(FastAPI, openapi_url=None) if probes_only else with_docs)(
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
    app.router.routes[:0] = (
        health.router.routes if probes_only else [Route("/openapi.json", describe), *routes]
    )
    return app

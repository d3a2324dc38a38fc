"""The OpenAPI description. `python -m softmeans.api.spec > openapi/openapi.json` saves it."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from softmeans.api.declarations import REFERENCE, OpenApi
from softmeans.api.routes import ROUTERS
from softmeans.methods.registry import METHODS
from softmeans.schemas.predict import PredictForm, PredictRequest
from softmeans.schemas.rows import ClusterRequest
from softmeans.schemas.upload import ClusterForm, DatasetForm

TITLE = "softmeans"

_INTRODUCTION = """\
Fuzzy clustering: every row gets a degree of membership in each cluster.

Send a file to `POST /v1/cluster`, or rows in JSON to an algorithm's own route. Each route's \
first example runs as it stands. Errors are RFC 9457 problems with a stable `code`.

To cluster a file without writing a request, use [the page](./).
"""


@cache
def description(root_path: str = "") -> OpenApi:
    named = APIRouter(generate_unique_id_function=lambda route: route.name)
    for router in ROUTERS:
        named.include_router(router)
    described = get_openapi(
        title=TITLE,
        version=version("softmeans"),
        description=_INTRODUCTION,
        routes=named.routes,
        servers=[{"url": root_path}] if root_path else None,
        separate_input_output_schemas=False,
    )
    components = described["components"]
    components["schemas"] = dict(sorted((_body_schemas() | components["schemas"]).items()))
    _enumerate_constants(components["schemas"])
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "One of SOFTMEANS_API_KEYS."}
    }
    described["security"] = [{"key": []}, {}]  # A server on loopback may have no keys.
    return described


def _body_schemas() -> OpenApi:
    """Routes read their own bodies, off the event loop, so FastAPI does not know these."""
    models: list[type[BaseModel]] = [
        PredictRequest,
        PredictForm,
        ClusterForm,
        ClusterRequest,
        DatasetForm,
    ]
    models += [method.body_type for method in METHODS.values()]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=REFERENCE,
    )
    return dict(schemas["$defs"])


def _enumerate_constants(schema: Any) -> None:
    """Client generators mishandle a `const` in a union, such as "auto" or a number."""
    if isinstance(schema, dict):
        for choice in schema.get("anyOf", ()):
            if "const" in choice:
                choice["enum"] = [choice.pop("const")]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _enumerate_constants(part)


if __name__ == "__main__":
    print(json.dumps(description(), indent=2))

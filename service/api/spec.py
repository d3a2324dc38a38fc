"""The OpenAPI description. `python -m service.app > openapi/openapi.json` saves it.

Routes read their own bodies, off the event loop, so FastAPI does not see the bodies' schemas.
They are referred to by name in each route, and added to the description here.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from service.methods.registry import METHODS
from service.schemas.forms import ClusterForm, DatasetForm
from service.schemas.predict import PredictRequest

_INTRODUCTION = """\
Fuzzy clustering: every row gets a degree of membership in each cluster.

Send a file to `POST /v1/cluster`, or rows in JSON to an algorithm's own route. Every example on \
this page runs as it stands. Errors are RFC 9457 problems with a stable `code`.
"""

_REFERENCE = "#/components/schemas/{model}"


def json_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    rows_last = dict(sorted(example.items(), key=lambda field: field[0] == "data"))
    return _body("application/json", {"schema": _reference(model), "example": rows_last})


def form_body(model: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    return _body("multipart/form-data", {"schema": _reference(model)})


def parameters(**models: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`, from a model for each place: `query`, `header`."""
    described = [
        {"name": name, "in": place, "description": schema.pop("description"), "schema": schema}
        for place, model in models.items()
        for name, schema in model.model_json_schema()["properties"].items()
    ]
    return {"parameters": described}


def describe(app: FastAPI) -> dict[str, Any]:
    bodies = [method.request_type for method in METHODS.values()]
    models = [*bodies, PredictRequest, ClusterForm, DatasetForm]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    description = get_openapi(
        title=app.title,
        version=app.version,
        description=_INTRODUCTION,
        routes=app.routes,
        servers=app.servers,
        separate_input_output_schemas=False,
    )
    components = description["components"]
    components["schemas"] = dict(sorted((schemas["$defs"] | components["schemas"]).items()))
    _enumerate_constants(components["schemas"])
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "One of SOFTMEANS_API_KEYS."}
    }
    description["security"] = [{"key": []}, {}]  # A server on loopback may have no keys.
    return description


def _enumerate_constants(schema: Any) -> None:
    """Client generators mishandle a `const` in a union, such as "auto" or a number."""
    if isinstance(schema, dict):
        for choice in schema.get("anyOf", ()):
            if "const" in choice:
                choice["enum"] = [choice.pop("const")]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        _enumerate_constants(part)


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _body(media_type: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: content}}}

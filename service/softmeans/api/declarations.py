"""How a route that reads its own input declares it, as the route's `openapi_extra`."""

import itertools
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

OpenApi = dict[str, Any]
"""A fragment of the OpenAPI description."""

REFERENCE = "#/components/schemas/{model}"


def json_body(model: type[BaseModel], example: Mapping[str, object]) -> OpenApi:
    """The example as it stands, and again with ids in place of its rows and its model."""
    rows_last = dict(sorted(example.items(), key=lambda field: field[0] == "data"))
    stored: dict[str, object] = {"dataset": "the id from POST /v1/datasets"}
    stored |= {"job": "the id of a fit"} if "model" in example else {}
    stored |= {name: example[name] for name in example if name not in ("data", "columns", "model")}
    examples = {
        "rows": {"summary": "Rows in the request", "value": rows_last},
        "stored": {"summary": "What is stored already: fill in the ids", "value": stored},
    }
    return _body("application/json", {"schema": _reference(model), "examples": examples})


def form_body(model: type[BaseModel]) -> OpenApi:
    return _body("multipart/form-data", {"schema": _reference(model)})


def either(*bodies: OpenApi) -> OpenApi:
    """Swagger UI offers the first."""
    kinds = (body["requestBody"]["content"].items() for body in bodies)
    return {"requestBody": {"required": True, "content": dict(itertools.chain(*kinds))}}


def parameters(**models: type[BaseModel]) -> OpenApi:
    """From a model for each place: `query`, `header`."""
    described = [
        {"name": name, "in": place, "description": schema.pop("description"), "schema": schema}
        for place, model in models.items()
        for name, schema in model.model_json_schema()["properties"].items()
    ]
    return {"parameters": described}


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def _body(media_type: str, content: OpenApi) -> OpenApi:
    return {"requestBody": {"required": True, "content": {media_type: content}}}

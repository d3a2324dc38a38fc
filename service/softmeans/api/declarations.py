"""How a route that reads its own input declares it, as the route's `openapi_extra`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

OpenApi = dict[str, Any]
"""A fragment of the OpenAPI description."""

REFERENCE = "#/components/schemas/{model}"


def json_body(model: type[BaseModel], example: Mapping[str, object]) -> OpenApi:
    rows_last = dict(sorted(example.items(), key=lambda field: field[0] == "data"))
    return _body("application/json", {"schema": _reference(model), "example": rows_last})


def form_body(model: type[BaseModel]) -> OpenApi:
    return _body("multipart/form-data", {"schema": _reference(model)})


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

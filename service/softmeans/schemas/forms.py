"""The two multipart forms that bring a file."""

from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from softmeans.schemas.upload import ReadOptions


def _as_form(schema: dict[str, Any]) -> None:
    """A form has no null, and Swagger UI would send "string" or 0 for a field with no example."""
    for name, field in schema["properties"].items():
        field.pop("default", None)
        field |= field.pop("anyOf", [{}])[0]
        if name not in schema["required"]:
            field["example"] = ""


def _json_or_word(text: str | None) -> Any:
    try:
        return orjson.loads(text or "")
    except orjson.JSONDecodeError:
        return text


class _FileField(BaseModel):
    file: str = Field(
        description="A table: CSV or a relative, xlsx, Parquet, Arrow, JSON, JSON Lines or npy, "
        "gzipped or not.",
        json_schema_extra={"format": "binary"},
    )


class _FitFields(_FileField):
    clusters: Annotated[str | None, AfterValidator(_json_or_word)] = Field(
        None, description='A number, `auto` (the default) or `{"min": 2, "max": 8}`.'
    )
    options: str | None = Field(
        None,
        description="A JSON object with the options of a fit route, and `algorithm` if you would "
        'rather choose it: `{"exclude": ["label"], "algorithm": "fcm"}`.',
    )


class DatasetForm(ReadOptions, _FileField):
    model_config = ConfigDict(json_schema_extra=_as_form)


class ClusterForm(ReadOptions, _FitFields):
    model_config = ConfigDict(json_schema_extra=_as_form)

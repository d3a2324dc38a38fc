"""Uploaded files: how to read one, the forms that bring it, and the dataset that it becomes."""

import io
from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from softmeans.schemas.columns import ColumnReport
from softmeans.schemas.result import WarningEntry

SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class ReadOptions(BaseModel):
    # Anything left unsaid is worked out from the file itself.
    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | None = Field(
        None,
        description="The workbook sheet to read: its name, or its number counting from 1. "
        "By default, the first that holds a table.",
    )
    separator: str | None = Field(
        None,
        description="What stands between cells: one character, `comma`, `semicolon`, `tab` "
        "or `space`.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where numbers such as `25.461` could go either way."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Whether a date such as `01/02/2024` starts with its day or its month."
    )
    header: bool | None = Field(None, description="Whether the table starts with column names.")
    skip_rows: int | None = Field(
        None, ge=0, le=10_000, description="How many rows, empty ones too, lie above the table."
    )
    skip_footer: int | None = Field(
        None, ge=0, le=10_000, description="How many rows of totals or notes end the table."
    )
    pad_rows: bool | None = Field(
        None, description="Whether a row with too few cells ends in blanks. By default, an error."
    )
    blank: str | None = Field(
        None, description="Further spellings of a blank cell, parted by `|`, such as `-999|none`."
    )
    encoding: str | None = Field(
        None, description="The text encoding, such as `utf-8` or `windows-1252`."
    )

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("give one ASCII character, `comma`, `semicolon`, `tab` or `space`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("name a text encoding, such as `utf-8` or `windows-1252`") from None
        return encoding

    @property
    def given(self) -> dict[str, Any]:
        """The reading options that were set, and none of a form's other fields."""
        fields = {name: getattr(self, name) for name in ReadOptions.model_fields}
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def blanks(self) -> list[str]:
        return [] if self.blank is None else [each.strip() for each in self.blank.split("|")]


NO_OPTIONS = ReadOptions()


def as_form(schema: dict[str, Any]) -> None:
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


class FileField(BaseModel):
    file: str = Field(
        description="A table: CSV or a relative, xlsx, Parquet, Arrow, JSON, JSON Lines or npy, "
        "gzipped or not.",
        json_schema_extra={"format": "binary"},
    )


class _FitFields(FileField):
    clusters: Annotated[str | None, AfterValidator(_json_or_word)] = Field(
        None, description='A number, `auto` (the default) or `{"min": 2, "max": 8}`.'
    )
    options: str | None = Field(
        None,
        description="A JSON object with the options of a fit route, and `algorithm` if you would "
        'rather choose it: `{"exclude": ["label"], "algorithm": "fcm"}`.',
    )


class DatasetForm(ReadOptions, FileField):
    model_config = ConfigDict(json_schema_extra=as_form)


class ClusterForm(ReadOptions, _FitFields):
    model_config = ConfigDict(json_schema_extra=as_form)


class Dataset(BaseModel):
    id: str
    name: str = Field(description="The name of the uploaded file.")
    created_at: datetime
    rows: int
    columns: list[ColumnReport]
    warnings: list[WarningEntry] = Field(
        description="What was assumed or mended in reading the file."
    )


class DatasetPage(BaseModel):
    items: list[Dataset] = Field(description="Newest first.")
    next: str | None = Field(description="Send this as `after` to get the next page.")

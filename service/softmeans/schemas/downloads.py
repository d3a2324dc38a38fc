"""How rows' memberships are asked for as a file, and one page of them."""

from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

DownloadFormat: TypeAlias = Literal["json", "csv", "parquet", "arrow", "xlsx", "npy"]

DEFAULT_PAGE_ROWS = 1_000
MOST_PAGE_ROWS = 100_000


class FileOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: DownloadFormat | SkipJsonSchema[None] = Field(
        None,
        description="By default, what `Accept` asks for, or else JSON. "
        "`npy` is the bare rows × clusters matrix.",
    )
    join: bool = Field(False, description="Add the input's own columns.")
    details: bool = Field(False, description="Add `outlier`, `cluster_name` and `top_membership`.")

    @property
    def is_json(self) -> bool:
        return self.format in (None, "json")

    @model_validator(mode="after")
    def _has_room_for_columns(self) -> Self:
        if self.format == "npy" and (self.join or self.details):
            raise ValueError(
                "`npy` is the bare matrix; for `join` or `details` choose another `format`"
            )
        return self


class DownloadOptions(FileOptions):
    offset: int = Field(0, ge=0, lt=2**53, description="How many rows to pass over.")
    limit: int | None = Field(
        None,
        ge=1,
        description=f"How many rows to send. By default all, or {DEFAULT_PAGE_ROWS:,} in `json`.",
    )
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Send only the rows whose highest membership is at least this.",
    )

    @model_validator(mode="after")
    def _suits_the_format(self) -> Self:
        if self.format == "npy" and self.threshold is not None:
            raise ValueError("`npy` is the bare matrix; for `threshold` choose another `format`")
        if self.format == "json" and (self.limit or 0) > MOST_PAGE_ROWS:
            raise ValueError(
                f"a `json` page holds at most {MOST_PAGE_ROWS:,} rows; "
                "lower `limit` or choose another `format`"
            )
        return self


class MembershipPage(BaseModel):
    """Rows in input order."""

    total: int = Field(description="How many rows there are on all pages together.")
    offset: int
    next_offset: int | None = Field(description="The next page's `offset`; null on the last page.")
    items: list[dict[str, Any]] = Field(
        description="The id column or `row`, `cluster`, `membership_0`, `membership_1`, …"
    )

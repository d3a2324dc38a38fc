"""The fields that every result has."""

from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from softmeans.schemas.analysis import Profile, Selection, Stability, Validity
from softmeans.schemas.columns import ColumnReport

Value = TypeVar("Value")
CenterRows = list[list[float | str]]
MembershipRows = list[list[float] | None]


class Bounds(BaseModel, Generic[Value]):
    lower: Value
    upper: Value


class Caution(BaseModel):
    """Something to know about an answer that is still usable."""

    code: str
    message: str
    column: str | None = Field(None, description="For a doubt about how one column was read.")


class TraceEntry(BaseModel):
    """One accepted step. A method may add figures of its own."""

    model_config = ConfigDict(extra="allow")

    iteration: int
    objective: float = Field(description="Before the step, in scaled units.")
    shift: float = Field(description="How far the step moved, on the scale of `tolerance`.")


class Result(BaseModel):
    """Per-row arrays are whole, or null (see `include_rows`). A dropped row is null in them."""

    algorithm_reason: str | None = Field(description="Why `POST /v1/cluster` chose the algorithm.")
    rows: int
    features: list[str] = Field(description="The columns of `centers`.")
    centers: CenterRows
    sizes: list[int]
    labels: list[int | None] | None = Field(description="Each row's strongest cluster.")
    memberships: MembershipRows | None
    outliers: list[bool | None] | None = Field(description="Whether a row is far from its cluster.")
    dropped_rows: list[int] = Field(description='The rows left out by `missing: "drop"`.')
    converged: bool
    iterations: int
    objective: float = Field(description="In scaled units.")
    trace: list[TraceEntry]
    parameters: dict[str, Any] = Field(description="Every option, as resolved.")
    columns: list[ColumnReport] = Field(description="How each column was read.")
    validity: Validity
    profiles: list[Profile]
    selection: Selection | None = Field(None, description="When `clusters` was searched.")
    stability: Stability | None = Field(None, description="When `stability` was asked for.")
    warnings: list[Caution]

"""Fuzzy c-means with viewpoints: its request, result and model."""

from typing import Annotated, Literal, NotRequired, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, Strict, model_validator
from typing_extensions import TypedDict

from softmeans.schemas.fit import FuzzifiedRequest
from softmeans.schemas.model import Coordinate, Matrix, ModelDocument, check_shape
from softmeans.schemas.result import (
    ENDS,
    Bounds,
    CenterRows,
    MembershipRows,
    MethodFields,
    Result,
    about,
)

Value: TypeAlias = Annotated[FiniteFloat, Strict()] | str
Pin: TypeAlias = Value | Annotated[list[Value], Field(min_length=2, max_length=2)]
Spread = Annotated[FiniteFloat, Field(ge=0)]


class Viewpoint(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, max_length=200)
    values: dict[str, Pin] = Field(
        min_length=1,
        description="By column, in its own units: a value, or `[low, high]`. The rest are free.",
    )


class Coupling(BaseModel):
    model_config = ConfigDict(extra="forbid")

    job: str = Field(description="Its centers become viewpoints, on the columns both fits use.")
    spread: Spread | dict[str, Spread] = Field(
        0,
        description="Widens each value by this much on either side: one number in this table's "
        "standard deviations, or a number by column in the column's units.",
    )


class ViewpointsRequest(FuzzifiedRequest):
    viewpoints: list[Viewpoint] = Field(
        default_factory=list, description="Viewpoint i is cluster i."
    )
    viewpoints_from: Coupling | None = Field(
        None, description="More viewpoints, after those in `viewpoints`."
    )

    def referenced_jobs(self) -> list[str]:
        coupled = [self.viewpoints_from.job] if self.viewpoints_from else []
        return super().referenced_jobs() + coupled


class ViewpointReport(TypedDict):
    """A viewpoint as it was sent, and the evidence for it."""

    cluster: int
    name: NotRequired[str | None]
    values: Annotated[dict[str, Pin], about("By column, in its own units.")]
    rows: Annotated[int, about("How many rows belong to it most.")]
    membership: Annotated[float, about("Its share of all membership.")]
    cost: Annotated[
        float, about("How much higher the objective is than with it set free: 0.1 is 10%.")
    ]
    freed_center: Annotated[list[float | str], about("Where its center goes when set free.")]
    supported: bool


class ViewpointsFields(MethodFields):
    viewpoints: list[ViewpointReport]
    center_bounds: NotRequired[Annotated[Bounds[CenterRows] | None, about("With intervals.")]]
    membership_bounds: NotRequired[
        Annotated[Bounds[MembershipRows] | None, about("With intervals.")]
    ]


class ViewpointsResult(Result, ViewpointsFields):
    pass


class ViewpointsModel(ModelDocument):
    """Its matrices are scaled like `scaled_centers`."""

    algorithm: Literal["viewpoints"]
    names: list[str | None] = Field(description="One for each viewpoint.")
    radii: list[list[Annotated[Coordinate, Field(ge=0)]]] = Field(
        description="For each viewpoint, half the width of each interval; 0 on other columns."
    )
    run_centers: Bounds[Matrix] = Field(description="Of the lower- and upper-distance runs.")

    @property
    def matrices(self) -> int:
        return 3

    @model_validator(mode="after")
    def _matrices_fit_the_encoding(self) -> Self:
        if len(self.names) > self.clusters:
            raise ValueError("`names` has more viewpoints than there are clusters")
        check_shape("radii", self.radii, len(self.names), self.encoding.width)
        for end in ENDS:
            centers = self.run_centers[end]
            check_shape(f"run_centers.{end}", centers, self.clusters, self.encoding.width)
        return self

"""Fuzzy c-means with viewpoints: its request, result and model."""

from typing import Annotated, ClassVar, Literal, NotRequired, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    Strict,
    StrictBool,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from softmeans.schemas.fcm import NoiseDistance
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

Value: TypeAlias = Annotated[FiniteFloat, Strict()] | StrictBool | str


def _has_an_end(ends: list[Value | None]) -> list[Value | None]:
    if ends == [None, None]:
        raise ValueError("a range needs at least one end")
    return ends


Range = Annotated[
    list[Value | None], Field(min_length=2, max_length=2), AfterValidator(_has_an_end)
]
Pin: TypeAlias = Value | Range
Spread = Annotated[FiniteFloat, Field(ge=0)]


class Viewpoint(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, max_length=200)
    values: dict[str, Pin] = Field(
        min_length=1,
        description="By column, in its own units: a value, a category's level, or `[low, high]`, "
        "of which one end may be null. The other columns are free.",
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
    noise: StrictBool | NoiseDistance = Field(
        False, description="Add a noise cluster, as for fuzzy c-means: `true`, or its distance."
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
    near: NotRequired[
        Annotated[
            float,
            about("The share of those rows within or near it, on the column where it is least."),
        ]
    ]
    cost: Annotated[
        float | None,
        about(
            "How much higher the objective is than with it set free: 0.1 is 10%. Null if "
            "`time_limit` came first."
        ),
    ]
    freed_center: Annotated[list[float | str] | None, about("Where it goes when set free.")]
    supported: bool


class ViewpointsFields(MethodFields):
    viewpoints: list[ViewpointReport]
    center_bounds: NotRequired[Annotated[Bounds[CenterRows] | None, about("With intervals.")]]
    membership_bounds: NotRequired[
        Annotated[Bounds[MembershipRows] | None, about("With intervals.")]
    ]
    noise_rows: NotRequired[Annotated[int | None, about("With `noise`: the rows labelled -1.")]]
    category_shares: NotRequired[
        Annotated[
            list[dict[str, dict[str, float]]] | None,
            about("With categories: each cluster's share of each level, by column."),
        ]
    ]


class ViewpointsResult(Result, ViewpointsFields):
    pass


@with_config(ConfigDict(extra="forbid"))
class RuleOverlap(TypedDict):
    """In an estimate, rule k counts in proportion to weights[k] · membership^sharpness."""

    sharpness: Annotated[Coordinate, Field(gt=0)]
    weights: list[Annotated[Coordinate, Field(gt=0)]]


class ViewpointsModel(ModelDocument):
    """Its matrices are scaled like `scaled_centers`."""

    takes_categories: ClassVar[bool] = True

    algorithm: Literal["viewpoints"]
    names: list[str | None] = Field(description="One for each viewpoint.")
    radii: list[list[Annotated[Coordinate, Field(ge=0)]]] = Field(
        description="For each viewpoint, half the width of each interval; 0 on other columns."
    )
    run_centers: Bounds[Matrix] = Field(description="Of the lower- and upper-distance runs.")
    noise: NoiseDistance | None = Field(None, description="The noise cluster's scaled distance.")
    overlaps: dict[str, RuleOverlap] = Field(
        default_factory=dict, description="By the column to estimate."
    )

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
        if any(len(each["weights"]) != self.clusters for each in self.overlaps.values()):
            raise ValueError(f"each of `overlaps` must have {self.clusters} weights")
        return self

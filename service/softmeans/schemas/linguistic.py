"""Linguistic fuzzy c-means: its request, result and model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, ClassVar, Literal, NotRequired, Self, TypeAlias

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    Strict,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from softmeans.schemas.columns import Distinct
from softmeans.schemas.fit import Auto, FuzzifiedRequest
from softmeans.schemas.model import Coordinate, Matrix, ModelDocument, check_shape
from softmeans.schemas.result import ENDS, Bounds, MembershipRows, MethodFields, Result, about
from softmeans_algorithms.linguistic.coordinates import DEFAULT_WIDTH_WEIGHT, Metric
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyCenters

MOST_LEVELS = 21

Number: TypeAlias = Annotated[Coordinate, Strict()]


def _ascending(points: list[float]) -> list[float]:
    if points != sorted(points):
        raise ValueError("the points must be in ascending order")
    return points


@with_config(ConfigDict(extra="forbid"))
class Gaussian(TypedDict):
    mean: Number
    sd: Annotated[Number, Field(ge=0)]


@with_config(ConfigDict(extra="forbid"))
class GaussianColumns(TypedDict):
    mean: str
    sd: str


Corners = Annotated[list[Number], Field(min_length=2, max_length=4), AfterValidator(_ascending)]
Terms: TypeAlias = dict[Annotated[str, Field(min_length=1)], Number | Corners | Gaussian]
ScaleName: TypeAlias = Literal[
    "agreement5",
    "agreement7",
    "frequency5",
    "frequency7",
    "importance5",
    "importance7",
    "level5",
    "level7",
    "likelihood5",
    "likelihood7",
    "quality5",
    "quality7",
    "satisfaction5",
    "satisfaction7",
]
Group: TypeAlias = (
    Annotated[list[str], Field(min_length=2, max_length=4), Distinct] | GaussianColumns
)
Levels = Annotated[
    list[Annotated[Number, Field(ge=0, le=1)]],
    Field(min_length=1, max_length=MOST_LEVELS),
    AfterValidator(lambda levels: sorted(set(levels))),
]
CenterCuts: TypeAlias = Bounds[list[list[list[float | None]]]]  # Null for a category.
MethodName: TypeAlias = Literal["anchored", "iterated"]
WidthWeight = Annotated[Number, Field(ge=1e-6, le=1e6)]


class FuzzyColumns(BaseModel):
    """How to read cells that are not plain numbers."""

    terms: ScaleName | Terms | None = Field(
        None,
        description="What each word means, whatever its letter case; or a ready-made scale. By "
        "default, each column of words takes the ready-made scale that has them.",
    )
    column_terms: dict[str, ScaleName | Terms] = Field(
        default_factory=dict,
        description="Terms for single columns, in place of `terms`. They may also define numbers, "
        "such as the codes of a rating.",
    )
    fuzzy_columns: dict[str, Group] = Field(
        default_factory=dict,
        description="Names for columns that together hold one interval, triangle, trapezoid or "
        "Gaussian. Groups such as `x_lo`, `x_hi` and `x_a` to `x_d` are found without this.",
    )


class LinguisticRequest(FuzzyColumns, FuzzifiedRequest):
    """A cell is a number, `[low, high]`, a triangle `[a, b, c]`, a trapezoid `[a, b, c, d]`,
    `{"mean": m, "sd": s}`, a word from `terms`, or null. Columns of other words are categories."""

    method: MethodName = Field(
        "anchored",
        description="`anchored` fits crisp memberships and bounds them once. `iterated` feeds the "
        "bounds back in, as the paper does, which widens the centers on most data.",
    )
    alpha_levels: Auto | Annotated[int, Strict(), Field(ge=2, le=MOST_LEVELS)] | Levels = Field(
        "auto",
        description="The levels at which to cut, or how many to space evenly from 0 to 1. By "
        "default five; just 0 and 1 when every cell is a number or an interval.",
    )
    width_weight: WidthWeight = Field(
        DEFAULT_WIDTH_WEIGHT,
        description="How much a difference in radius counts, against 1 for one in midpoint.",
    )


class LinguisticParameters(MethodFields):
    alpha_levels: list[float]
    column_terms: Mapping[str, str | Terms]
    fuzzy_columns: dict[str, Group]


class LinguisticFields(MethodFields):
    alpha_levels: Annotated[list[float], about("Ascending, so the widest cuts come first.")]
    fuzzy_centers: Annotated[
        CenterCuts,
        about("Each cluster's typical fuzzy number; with `iterated`, its `center_bounds`."),
    ]
    center_bounds: Annotated[
        CenterCuts, about("Where a center could lie, for crisp data anywhere inside the cuts.")
    ]
    objective_bounds: Annotated[Bounds[list[float]], about("In scaled units.")]
    category_shares: NotRequired[
        Annotated[
            list[dict[str, dict[str, float]]] | None,
            about("With categories: each cluster's share of each level, by column."),
        ]
    ]


class LinguisticResult(Result, LinguisticFields):
    """Each `lower` and `upper` has an entry for every α level."""

    fuzzy_memberships: Annotated[
        Bounds[list[MembershipRows]] | None,
        about("What a membership could be, for a crisp row anywhere inside its cuts."),
    ]


class LinguisticModel(FuzzyColumns, ModelDocument):
    takes_categories: ClassVar[bool] = True

    algorithm: Literal["linguistic"]
    method: MethodName
    alpha_levels: Levels
    width_weight: WidthWeight
    scaled_fuzzy_centers: Bounds[list[Matrix]] = Field(description="A matrix for each α level.")
    fuzzy_centers: CenterCuts = Field(description="As in the result. Scoring does not read it.")
    center_bounds: CenterCuts = Field(description="As in the result. Scoring does not read it.")

    @model_validator(mode="after")
    def _cuts_fit_the_encoding(self) -> Self:
        if not self.encoding.numeric:
            raise ValueError("`encoding` must have a feature that is not a category")
        for end in ENDS:
            matrices = self.scaled_fuzzy_centers[end]
            name = f"scaled_fuzzy_centers.{end}"
            if len(matrices) != len(self.alpha_levels):
                raise ValueError(f"`{name}` must have a matrix for each α level")
            for matrix in matrices:
                check_shape(name, matrix, self.clusters, len(self.encoding.numeric))
        if (self.fuzzy.cuts.lower > self.fuzzy.cuts.upper).any():
            raise ValueError("`scaled_fuzzy_centers.lower` must not be above `upper`")
        return self

    @property
    def matrices(self) -> int:
        return 1 + 2 * len(self.alpha_levels)

    @property
    def metric(self) -> Metric:
        return Metric(tuple(self.alpha_levels), self.width_weight)

    @cached_property
    def fuzzy(self) -> FuzzyCenters:
        cuts = Cuts(*(np.array(self.scaled_fuzzy_centers[end]) for end in ENDS))
        return FuzzyCenters(cuts, self.centers[:, len(self.encoding.numeric) :])

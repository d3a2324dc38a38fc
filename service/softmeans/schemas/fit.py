"""The fields that every fit request has."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, model_validator

from softmeans.schemas.columns import ColumnOptions
from softmeans.schemas.rows import RowSource
from softmeans_algorithms.core.options import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE

INCLUDED_ROWS = 10_000
INCLUDED_NUMBERS = 2_000_000

Auto = Literal["auto"]
ClusterCount = Annotated[int, Field(ge=2)]
Fuzzifier = Annotated[FiniteFloat, Field(gt=1, le=100)]


class ClusterRange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    min: ClusterCount = 2
    max: ClusterCount = 20

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        return self


class FitRequest(ColumnOptions):
    """A fit's options, wherever its rows come from."""

    clusters: Auto | ClusterCount | ClusterRange = Field(
        "auto", description="How many clusters to find, or the range in which to choose."
    )
    initial_centers: list[list[FiniteFloat | str | StrictBool]] | None = Field(
        None,
        min_length=2,
        description="Centers to start from, as a result gives them. They keep their order.",
    )
    restarts: Auto | Annotated[int, Field(ge=1, le=1000)] = Field(
        "auto", description="The most starts to compare. One is enough if it is plainly right."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="The same request gives the same answer.")
    max_iterations: int = Field(
        DEFAULT_MAX_ITERATIONS, ge=1, le=100_000, description="The most passes over the data."
    )
    tolerance: Auto | Annotated[FiniteFloat, Field(ge=0)] = Field(
        "auto",
        description="Stop when no center moves by more than this share of the clusters' spread. "
        f"By default {DEFAULT_TOLERANCE:g}, or for a large table a tenth of a center's sampling "
        "error, on average over the centers. 0 runs exactly `max_iterations`.",
    )
    time_limit: FiniteFloat | None = Field(
        None, gt=0, description="Seconds after which to return the best result so far."
    )
    align_with: str | None = Field(
        None, description="A job's id: number the clusters as that job did."
    )
    stability: StrictBool | Annotated[int, Field(ge=2, le=500)] = Field(
        False, description="Test how well each cluster survives resampling; or how many times."
    )
    include_rows: Auto | bool = Field(
        "auto",
        description=f"Whether the result holds per-row arrays. By default, up to {INCLUDED_ROWS:,} "
        f"rows and {INCLUDED_NUMBERS:,} numbers. They can always be downloaded.",
    )
    include_model: bool = Field(
        False, description="Put the model document in the result, even with `store: false`."
    )
    store: bool = Field(
        True, description="`false` writes nothing to disk and answers in the same call."
    )

    def options_json(
        self, *, without: Iterable[str] = (), exclude_unset: bool = False
    ) -> dict[str, object]:
        """The options alone, even of a `FitBody`."""
        exclude = {*RowSource.model_fields, *without}
        return self.model_dump(mode="json", exclude=exclude, exclude_unset=exclude_unset)

    def referenced_jobs(self) -> list[str]:
        """The jobs whose models the fit needs."""
        return [] if self.align_with is None else [self.align_with]


class FitBody(FitRequest, RowSource):
    """A request in JSON, which brings its rows or names their dataset."""


class FuzzifiedRequest(FitRequest):
    fuzzifier: Auto | Fuzzifier = Field(
        "auto",
        description="How soft the memberships are; just above 1 is k-means. By default, the "
        "largest value up to 2 at which the clusters stay apart.",
    )

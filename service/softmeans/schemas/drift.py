"""What a model remembers of its fitted rows, and how new rows differ from them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, FiniteFloat, with_config
from typing_extensions import TypedDict

from softmeans.schemas.result import about
from softmeans_algorithms.analysis.drift import HISTOGRAM_LENGTH

Count = Annotated[int, Field(ge=0, lt=2**31)]
Size = Annotated[int, Field(ge=1, lt=2**53)]
Histogram = Annotated[
    list[Annotated[FiniteFloat, Field(gt=-1e150, lt=1e150)]],
    Field(min_length=HISTOGRAM_LENGTH, max_length=HISTOGRAM_LENGTH),
]


@with_config(ConfigDict(extra="forbid"))
class CategoryCounts(TypedDict):
    filled: Count
    levels: Annotated[dict[str, Count], about("The commonest levels.")]


@with_config(ConfigDict(extra="forbid"))
class Baseline(TypedDict):
    """Counts from a sample of the fitted rows. It holds none of the rows."""

    rows: Annotated[Size, about("In the sample.")]
    fitted_rows: Size
    table_rows: Annotated[Size, about("With those that were dropped.")]
    clusters: Annotated[list[Count], about("The rows in each cluster, and last in none.")]
    distances: Histogram
    numbers: Annotated[
        dict[str, Histogram],
        about(
            "By column, in scaled units: the mean, spread and rounded range, the filled cells, and "
            "the cells above each of nine marks."
        ),
    ]
    categories: dict[str, CategoryCounts]


class Change(TypedDict):
    """A share of the rows that has moved."""

    kind: Literal["values", "blanks", "level", "cluster", "distances", "dropped"]
    column: str | None
    cluster: int | None
    fitted: Annotated[float, about("The share of the fitted rows that `text` speaks of.")]
    new: Annotated[float, about("The same share of the new rows.")]
    text: str


class Drift(TypedDict):
    """The new rows beside the fitted ones."""

    drifted: Annotated[bool, about("Whether anything has moved both far and beyond chance.")]
    summary: Annotated[str, about("What moved, in a sentence.")]
    changes: Annotated[list[Change], about("Columns first, and the largest first. At most 20.")]

"""The fields that every result has.

Results are TypedDicts: mypy checks them and pydantic documents them, but they cost no more than a
dict to build, and one that was stored is served without being validated. Stored results lack the
fields that were added since, so a new field is `NotRequired`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Final, Generic, NotRequired, TypeVar

from pydantic import ConfigDict, Field, GetPydanticSchema, with_config
from typing_extensions import TypedDict

from softmeans.schemas.columns import ColumnReport

Value = TypeVar("Value")
CenterRows = list[list[float | str]]
MembershipRows = list[list[float] | None]

ENDS: Final = ("lower", "upper")


def about(description: str, **constraints: Any) -> Any:
    """A field's entry in the OpenAPI file."""
    return Field(description=description, **constraints)


def _documented_as(public: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler(public))


# Without a title, client generators tell the kinds of bounds apart by their references.
@with_config(ConfigDict(json_schema_extra=lambda schema: schema.__delitem__("title")))
class Bounds(TypedDict, Generic[Value]):
    lower: Value
    upper: Value


class WarningEntry(TypedDict):
    """Something to know about an answer that is still usable."""

    code: str
    message: str
    column: NotRequired[
        Annotated[str | None, about("For a doubt about how one column was read.", default=None)]
    ]


@with_config(ConfigDict(extra="allow"))
class TraceEntry(TypedDict):
    """One accepted step. A method may add figures of its own."""

    iteration: int
    objective: Annotated[float, about("Before the step, in scaled units.")]
    shift: Annotated[float, about("How far the step moved, on the scale of `tolerance`.")]


class Validity(TypedDict):
    """In scaled units, and from a sample beyond 20,000 rows. Null where an index is undefined."""

    partition_coefficient: Annotated[float, about("From 1/c, all shared, to 1, all crisp.")]
    partition_entropy: Annotated[float, about("From 0, all crisp, to ln c, all shared.")]
    xie_beni: Annotated[float | None, about("Spread over separation. Lower is better.")]
    fukuyama_sugeno: Annotated[float, about("Spread minus separation. Lower is better.")]
    fuzzy_silhouette: Annotated[float | None, about("From −1 to 1. Higher is better.")]
    calinski_harabasz: Annotated[
        float | None,
        about("Variance between clusters over variance within them. Higher is better."),
    ]
    least_center_distance: Annotated[float | None, about("Near 0 when two centers have merged.")]


class Candidate(Validity):
    """One number of clusters that the search fitted."""

    clusters: int
    elbow: Annotated[
        float, about("How many times more the last cluster helped than one more would.")
    ]
    separation: Annotated[
        float, about("The standard deviations between the two least separate clusters, up to 6.")
    ]
    score: Annotated[
        float, about("How well the clusters keep neighbouring rows together, beyond chance.")
    ]


class Alternative(TypedDict):
    """Another number of clusters that is worth a look."""

    clusters: int
    sizes: Annotated[list[int], about("Largest first, as estimated from the search's rows.")]


class Selection(TypedDict):
    """How the number of clusters was chosen."""

    clusters: Annotated[int, about("The number chosen.")]
    min: Annotated[int, about("The fewest clusters considered.")]
    max: Annotated[int, about("The most clusters considered.")]
    elbows: Annotated[list[float], about("The elbow of every number from `min` to `max`.")]
    rows: Annotated[int, about("How many rows the search used.")]
    fuzzifier: Annotated[float, about("The one fuzzifier at which the candidates are compared.")]
    clear_structure: Annotated[bool, about("Whether the clusters beat those of random data.")]
    candidates: Annotated[list[Candidate], about("The numbers fitted, in ascending order.")]
    reason: NotRequired[Annotated[str, about("Why this number, in a sentence.")]]
    alternatives: NotRequired[list[Alternative]]


class ColumnSummary(TypedDict):
    """One column in one cluster, beside the same column over all rows."""

    column: str
    level: Annotated[str | None, about("For a category, the level that the shares are of.")]
    value: Annotated[
        float | str | None,
        about(
            "The mean number or date, the middle ordered level, or the level's share. "
            "Null when the cluster has only blanks."
        ),
    ]
    overall: Annotated[float | str | None, about("The same, over all clustered rows.")]
    effect: Annotated[
        float,
        about(
            "The gap in standard deviations, or Cohen's h for a level. "
            "Either way 0.2 is small and 0.8 is large."
        ),
    ]
    rows: NotRequired[
        Annotated[int, about("How many of the cluster's rows have a value, if under nine in ten.")]
    ]


class Total(TypedDict):
    """One cluster's part of a column that adds up, such as revenue."""

    column: str
    total: float
    share: Annotated[float, about("Of the column's total over the fitted rows.")]


class Profile(TypedDict):
    """What one cluster is like. Rows count from 0, in the order sent."""

    cluster: int
    name: NotRequired[Annotated[str, about("A few words that no other cluster shares.")]]
    size: int
    share: Annotated[float, about("Its share of the fitted rows.")]
    description: Annotated[str, about("One plain sentence.")]
    traits: Annotated[list[ColumnSummary], about("What sets it apart, strongest first.")]
    left_out: Annotated[list[ColumnSummary], about("Columns that the fit did not use.")]
    totals: NotRequired[Annotated[list[Total], about("Of the columns that add up.")]]
    typical_rows: Annotated[list[int], about("The rows that belong to it most.")]
    borderline_rows: Annotated[list[int], about("Its rows that most nearly belong elsewhere.")]
    overlap: Annotated[list[float], about("The mean membership of its rows in each cluster.")]


class Stability(TypedDict):
    """How well each cluster survives resampling. Null for a cluster that no resample held."""

    resamples: int
    rows: Annotated[int, about("The rows in each resample.")]
    jaccard: Annotated[
        list[float | None],
        about("Each cluster's mean similarity to its best match. Above 0.75 is stable."),
    ]
    recovered: Annotated[list[float | None], about("The share of resamples above 0.75.")]
    dissolved: Annotated[list[float | None], about("The share of resamples at 0.5 or below.")]


class Parameters(TypedDict):
    """The options that every fit resolves. A result lists the rest of its request beside them."""

    clusters: int
    fuzzifier: NotRequired[float]
    restarts: int
    features: list[str]
    id_column: str | None
    include_rows: bool


class MethodFields(TypedDict):
    """The base of what one method adds to a result, or to its `parameters`."""


class Summary(TypedDict):
    """A result without its per-row fields."""

    algorithm_reason: Annotated[str | None, about("Why `POST /v1/cluster` chose the algorithm.")]
    rows: int
    features: Annotated[list[str], about("The columns of `centers`.")]
    centers: CenterRows
    sizes: list[int]
    dropped_rows: Annotated[list[int], about('The rows left out by `missing: "drop"`.')]
    converged: bool
    iterations: int
    objective: Annotated[float, about("In scaled units.")]
    trace: list[TraceEntry]
    parameters: Annotated[
        Parameters, _documented_as(dict[str, Any]), about("Every option, as resolved.")
    ]
    columns: Annotated[
        list[Mapping[str, object]],
        _documented_as(list[ColumnReport]),
        about("How each column was read."),
    ]
    validity: Validity
    profiles: list[Profile]
    selection: NotRequired[Annotated[Selection | None, about("When `clusters` was searched.")]]
    stability: NotRequired[Annotated[Stability | None, about("When `stability` was asked for.")]]
    model: NotRequired[
        Annotated[dict[str, Any] | None, about("With `include_model`: the model document.")]
    ]
    warnings: list[WarningEntry]


class Result(Summary):
    """Per-row arrays are whole, or null (see `include_rows`). A dropped row is null in them."""

    labels: Annotated[list[int | None] | None, about("Each row's strongest cluster.")]
    memberships: MembershipRows | None
    outliers: Annotated[list[bool | None] | None, about("Whether a row is far from its cluster.")]

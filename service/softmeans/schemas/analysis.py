"""The parts of a result that judge and explain the clusters."""

from pydantic import BaseModel, Field


class Validity(BaseModel):
    """In scaled units, and from a sample beyond 20,000 rows. Null where an index is undefined."""

    partition_coefficient: float = Field(description="From 1/c, all shared, to 1, all crisp.")
    partition_entropy: float = Field(description="From 0, all crisp, to ln c, all shared.")
    xie_beni: float | None = Field(description="Spread over separation. Lower is better.")
    fukuyama_sugeno: float = Field(description="Spread minus separation. Lower is better.")
    fuzzy_silhouette: float | None = Field(description="From −1 to 1. Higher is better.")
    calinski_harabasz: float | None = Field(
        description="Variance between clusters over variance within them. Higher is better."
    )
    least_center_distance: float | None = Field(description="Near 0 when two centers have merged.")


class Candidate(Validity):
    """One number of clusters that the search fitted."""

    clusters: int
    elbow: float = Field(
        description="How many times more the last cluster helped than one more would."
    )
    separation: float = Field(
        description="The standard deviations between the two least separate clusters, up to 6."
    )
    score: float = Field(description="(elbow − 1) × (separation / 6)² × fuzzy silhouette.")


class Selection(BaseModel):
    """How the number of clusters was chosen."""

    clusters: int = Field(description="The number chosen.")
    min: int = Field(description="The fewest clusters considered.")
    max: int = Field(description="The most clusters considered.")
    elbows: list[float] = Field(description="The elbow of every number from `min` to `max`.")
    rows: int = Field(description="How many rows the search used.")
    fuzzifier: float = Field(description="The one fuzzifier at which the candidates are compared.")
    clear_structure: bool = Field(description="Whether the clusters beat those of random data.")
    candidates: list[Candidate] = Field(description="The numbers fitted, in ascending order.")


class ColumnSummary(BaseModel):
    """One column in one cluster, beside the same column over all rows."""

    column: str
    level: str | None = Field(description="For a category, the level that the shares are of.")
    value: float | str | None = Field(
        description="The mean number or date, the middle ordered level, or the level's share. "
        "Null when the cluster has only blanks."
    )
    overall: float | str | None = Field(description="The same, over all clustered rows.")
    effect: float = Field(
        description="The gap in standard deviations, or Cohen's h for a level. "
        "Either way 0.2 is small and 0.8 is large."
    )


class Profile(BaseModel):
    """What one cluster is like. Rows count from 0, in the order sent."""

    cluster: int
    size: int
    share: float = Field(description="Its share of the fitted rows.")
    description: str = Field(description="One plain sentence.")
    traits: list[ColumnSummary] = Field(description="What sets it apart, strongest first.")
    left_out: list[ColumnSummary] = Field(description="Columns that the fit did not use.")
    typical_rows: list[int] = Field(description="The rows that belong to it most.")
    borderline_rows: list[int] = Field(description="Its rows that most nearly belong elsewhere.")
    overlap: list[float] = Field(description="The mean membership of its rows in each cluster.")


class Stability(BaseModel):
    """How well each cluster survives resampling. Null for a cluster that no resample held."""

    resamples: int
    rows: int = Field(description="The rows in each resample.")
    jaccard: list[float | None] = Field(
        description="Each cluster's mean similarity to its best match. Above 0.75 is stable."
    )
    recovered: list[float | None] = Field(description="The share of resamples above 0.75.")
    dissolved: list[float | None] = Field(description="The share of resamples at 0.5 or below.")

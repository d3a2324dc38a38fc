"""Scoring new rows."""

from typing import Annotated, Any, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, Json, model_validator
from typing_extensions import TypedDict

from softmeans.schemas.columns import Missing
from softmeans.schemas.drift import Drift
from softmeans.schemas.model import ModelJson
from softmeans.schemas.result import Bounds, MembershipRows, WarningEntry, about
from softmeans.schemas.rows import RowSource
from softmeans.schemas.upload import FileField, ReadOptions, as_form

EXAMPLE = {
    "model": {
        "format_version": 1,
        "algorithm": "fcm",
        "encoding": {
            "scale": "standard",
            "features": [
                {"name": "length", "type": "number", "offset": 5.75, "factor": 1.3},
                {"name": "width", "type": "number", "offset": 3.0, "factor": 2.8},
            ],
        },
        "fuzzifier": 2,
        "scaled_centers": [[-1.0, 0.7], [1.0, -0.7]],
        "outlier_limits": [2.5, 2.5],
    },
    "data": [{"length": 5.0, "width": 3.4}, {"length": 6.4, "width": 2.7}],
}


class ScoreOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str | None = Field(
        None, description="One of the model's columns, to estimate from the others."
    )
    missing: Missing | None = Field(
        None, description="What becomes of rows with blanks. By default, as in the fit."
    )
    distances: bool = Field(False, description="Add each row's distance to every center.")


class ModelChoice(ScoreOptions):
    job: str | None = Field(None, description="The id of the job whose model to use.")
    model: ModelJson | None = Field(
        None, description="A document from `GET /v1/jobs/{id}/model`, in place of `job`."
    )

    @model_validator(mode="after")
    def _has_one_model(self) -> Self:
        if (self.job is None) == (self.model is None):
            raise ValueError("send either `job` (a job's id) or `model` (a model document)")
        return self


class PredictRequest(ModelChoice, RowSource):
    pass


class PredictForm(ReadOptions, ModelChoice, FileField):
    """What the form leaves unsaid about the file is taken from the fit's."""

    model_config = ConfigDict(json_schema_extra=as_form)

    model: Json[ModelJson] | None = Field(
        None, description="A model document, as text or as a file, in place of `job`."
    )


class Rule(TypedDict):
    """One cluster, read as: if the inputs are near these values, the target is near that one."""

    cluster: int
    name: str | None
    inputs: dict[str, float | str]
    estimate: float | str
    estimate_bounds: Bounds[float | str] | None
    text: str


class PredictedRows(TypedDict):
    labels: list[int | None]
    memberships: MembershipRows
    outliers: Annotated[list[bool | None], about("Whether a row is far from every center.")]
    distances: NotRequired[
        Annotated[MembershipRows | None, about("On request: to every center, in scaled units.")]
    ]
    membership_bounds: NotRequired[
        Annotated[Bounds[MembershipRows] | None, about("From a model with interval viewpoints.")]
    ]
    fuzzy_memberships: NotRequired[
        Annotated[
            Bounds[list[MembershipRows]] | None,
            about("From a linguistic model: a matrix for each α level."),
        ]
    ]


class Estimates(TypedDict):
    estimates: NotRequired[Annotated[list[float | str | None] | None, about("With `target`.")]]
    estimate_bounds: NotRequired[
        Annotated[
            Bounds[list[float | str | None]] | None,
            about("With `target`, from a model with interval viewpoints."),
        ]
    ]
    rules: NotRequired[Annotated[list[Rule] | None, about("With `target`.")]]


class Prediction(PredictedRows, Estimates):
    ids: Annotated[list[str | None] | None, about("If the rows have an id column.")]
    drift: Annotated[Drift | None, about("Null for a model that has no `baseline`.")]
    warnings: list[WarningEntry]


class PredictedItems(TypedDict):
    """With `format=json`: every row as an object, as in a download."""

    total: int
    drift: Drift | None
    warnings: list[WarningEntry]
    items: list[dict[str, Any]]

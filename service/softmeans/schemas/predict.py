"""Scoring new rows."""

from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from softmeans.schemas.columns import Missing
from softmeans.schemas.result import Bounds, Caution, MembershipRows
from softmeans.schemas.rows import RowSource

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


class PredictRequest(RowSource):
    job: str | None = Field(None, description="The id of the job whose model to use.")
    model: dict[str, Any] | None = Field(
        None, description="A document from `GET /v1/jobs/{id}/model`, in place of `job`."
    )
    target: str | None = Field(
        None, description="One of the model's columns, to estimate from the others."
    )
    missing: Missing | None = Field(
        None, description="What becomes of rows with blanks. By default, as in the fit."
    )

    @model_validator(mode="after")
    def _has_one_model(self) -> Self:
        if (self.job is None) == (self.model is None):
            raise ValueError("send either `job` (a job's id) or `model` (a model document)")
        return self


class Rule(BaseModel):
    """One cluster, read as: if the inputs are near these values, the target is near that one."""

    cluster: int
    name: str | None
    inputs: dict[str, float | str]
    estimate: float | str
    estimate_bounds: Bounds[float | str] | None
    text: str


class Prediction(BaseModel):
    labels: list[int | None]
    memberships: MembershipRows
    outliers: list[bool | None] = Field(description="Whether a row is far from every center.")
    warnings: list[Caution]
    membership_bounds: Bounds[MembershipRows] | None = Field(
        None, description="From a model with interval viewpoints."
    )
    fuzzy_memberships: Bounds[list[MembershipRows]] | None = Field(
        None, description="From a linguistic model: a matrix for each α level."
    )
    estimates: list[float | str | None] | None = Field(None, description="With `target`.")
    estimate_bounds: Bounds[list[float | str | None]] | None = Field(
        None, description="With `target`, from a model with interval viewpoints."
    )
    rules: list[Rule] | None = Field(None, description="With `target`.")

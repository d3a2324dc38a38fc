"""The model document: all that scoring new rows needs, as plain JSON."""

from functools import cached_property
from typing import Annotated, ClassVar, Final, Literal, Self, TypeAlias, TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from softmeans.schemas.drift import Baseline
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.fit import Fuzzifier
from softmeans_algorithms.core.arrays import Floats

MODEL_FORMAT_VERSION: Final = 1

ModelJson: TypeAlias = dict[str, object]
"""A model document on its way to or from JSON, which must pass `load_model` before it is read."""

# Squares of anything larger overflow.
Coordinate = Annotated[FiniteFloat, Field(gt=-1e150, lt=1e150)]
Matrix = list[list[Coordinate]]


def check_shape(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    """Kernels check no bounds, so every array of a document must pass through here."""
    if len(matrix) != rows or any(len(row) != columns for row in matrix):
        raise ValueError(f"`{name}` must have {rows} rows of {columns} numbers")


class SharedModelFields(TypedDict):
    """The arguments that every method's model is built with."""

    format_version: Literal[1]
    encoding: Encoding
    fuzzifier: float
    scaled_centers: Matrix
    outlier_limits: list[float]


class ModelDocument(BaseModel):
    """What every method's model holds."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    takes_categories: ClassVar[bool] = False

    format_version: Literal[1]
    algorithm: str
    encoding: Encoding
    fuzzifier: Fuzzifier
    scaled_centers: Matrix = Field(
        min_length=1, description="As `encoding` scales them; a category takes a share a level."
    )
    outlier_limits: list[Annotated[FiniteFloat, Field(ge=0)]] = Field(
        description="For each cluster, the scaled distance beyond which a row is an outlier."
    )
    cluster_names: list[str] = Field([], description="As in the result's `profiles`.")
    id_column: str | None = Field(None, description="The column that names new rows too.")
    baseline: Baseline | None = Field(None, description="What `drift` compares new rows with.")

    @model_validator(mode="after")
    def _centers_fit_the_encoding(self) -> Self:
        if self.encoding.categorical and not self.takes_categories:
            raise ValueError(f"a model of {self.algorithm} has no category features")
        check_shape("scaled_centers", self.scaled_centers, self.clusters, self.encoding.width)
        if len(self.outlier_limits) != self.clusters:
            raise ValueError(f"`outlier_limits` must have {self.clusters} numbers")
        if len(self.cluster_names) not in (0, self.clusters):
            raise ValueError(f"`cluster_names` must have {self.clusters} names")
        if self.baseline and len(self.baseline["clusters"]) != self.clusters + 1:
            raise ValueError(f"`baseline.clusters` must have {self.clusters + 1} counts")
        return self

    def as_json(self) -> ModelJson:
        """Unlike `model_dump`, this copies no matrix."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return fields | {"encoding": self.encoding.model_dump()}

    @property
    def clusters(self) -> int:
        return len(self.scaled_centers)

    @property
    def matrices(self) -> int:
        """How many rows × clusters matrices a prediction from this model holds."""
        return 1

    @property
    def leverage(self) -> int:
        """The sum of the leverages of a cluster's rows: how closely it can follow them."""
        return 1

    @property
    def emphasis(self) -> dict[str, float]:
        """How much a gap in each column counts, from 0 to 1, where that is not 1."""
        return {}

    @cached_property
    def centers(self) -> Floats:
        return np.array(self.scaled_centers)

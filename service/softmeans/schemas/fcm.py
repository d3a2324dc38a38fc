"""Fuzzy c-means: its request, result and model."""

from functools import cached_property
from typing import Annotated, Literal, NotRequired, Self

import numpy as np
from pydantic import Field, FiniteFloat, StrictBool, model_validator

from softmeans.schemas.fit import FuzzifiedRequest
from softmeans.schemas.model import Matrix, ModelDocument, ModelJson, check_shape
from softmeans.schemas.result import MethodFields, Result, about
from softmeans_algorithms.core.arrays import Floats

NoiseDistance = Annotated[FiniteFloat, Field(gt=1e-35, lt=1e35, strict=True)]


class FcmRequest(FuzzifiedRequest):
    shape: Literal["sphere", "ellipsoid"] = Field(
        "sphere",
        description="`ellipsoid` lets each cluster stretch and turn (Gustafson–Kessel).",
    )
    noise: StrictBool | NoiseDistance = Field(
        False,
        description="Add a noise cluster, so that far rows stop pulling the centers. `true` "
        "chooses the distance at which a row becomes noise; a number gives it, in scaled units.",
    )


class FcmParameters(MethodFields):
    noise: float | bool


class FcmFields(MethodFields):
    covariances: NotRequired[
        Annotated[
            list[list[list[float]]] | None,
            about("With ellipsoids: each cluster's, over `features` and in their units."),
        ]
    ]
    noise_rows: NotRequired[
        Annotated[
            int | None,
            about(
                "With `noise`: how many rows have the label -1. What a row's memberships lack "
                "of 1 is its membership of the noise cluster."
            ),
        ]
    ]


class FcmResult(Result, FcmFields):
    pass


class FcmModel(ModelDocument):
    algorithm: Literal["fcm"]
    scaled_covariances: list[Matrix] | None = Field(None, description="For ellipsoids.")
    noise: NoiseDistance | None = Field(None, description="The noise cluster's scaled distance.")

    @model_validator(mode="after")
    def _variants_fit_the_encoding(self) -> Self:
        if self.scaled_covariances is None:
            return self
        if len(self.scaled_covariances) != self.clusters:
            raise ValueError(f"`scaled_covariances` must have {self.clusters} matrices")
        for matrix in self.scaled_covariances:
            check_shape("scaled_covariances", matrix, self.encoding.width, self.encoding.width)
        matrices = np.array(self.scaled_covariances)
        if not np.allclose(matrices, matrices.mT) or (matrices.diagonal(0, 1, 2) <= 0).any():
            raise ValueError("`scaled_covariances` must be symmetric, with positive variances")
        return self

    def as_json(self) -> ModelJson:
        """A variant that is not in use is left out."""
        return {name: value for name, value in super().as_json().items() if value is not None}

    @property
    def leverage(self) -> int:
        return 1 if self.scaled_covariances is None else 1 + self.encoding.width

    @cached_property
    def covariances(self) -> Floats | None:
        return None if self.scaled_covariances is None else np.array(self.scaled_covariances)

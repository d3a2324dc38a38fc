"""Fuzzy c-means: its request, result and model."""

from functools import cached_property
from typing import Annotated, Literal, NotRequired, Self

import numpy as np
from pydantic import (
    Field,
    FiniteFloat,
    StrictBool,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from softmeans.schemas.fit import FuzzifiedRequest
from softmeans.schemas.model import Matrix, ModelDocument, ModelJson, check_shape
from softmeans.schemas.result import MethodFields, Result, about
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.fcm.mixture import Gaussians

NoiseDistance = Annotated[FiniteFloat, Field(gt=1e-35, lt=1e35, strict=True)]


class FcmRequest(FuzzifiedRequest):
    shape: Literal["sphere", "ellipsoid", "shared", "gaussian"] = Field(
        "sphere",
        description="`ellipsoid` lets each cluster stretch and turn (Gustafson–Kessel). `shared` "
        "learns one such shape for all the clusters. `gaussian` also gives each its own size and "
        "share of the rows.",
    )
    noise: StrictBool | NoiseDistance = Field(
        False,
        description="Add a noise cluster, so that far rows stop pulling the centers. `true` "
        "chooses the distance at which a row becomes noise; a number gives it, in scaled units.",
    )

    @model_validator(mode="after")
    def _noise_suits_the_shape(self) -> Self:
        if self.noise and self.shape in ("shared", "gaussian"):
            raise ValueError('`noise` needs a `shape` of "sphere" or "ellipsoid"')
        return self


class FcmParameters(MethodFields):
    noise: float | bool


class FcmFields(MethodFields):
    covariances: NotRequired[
        Annotated[
            list[list[list[float]]] | None,
            about("Unless they are spheres: each cluster's, over `features` and in their units."),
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


@with_config(extra="forbid")
class MixtureDocument(TypedDict):
    """Gaussians at the model's centers."""

    basis: Annotated[Matrix | None, about("For a wide table, the axes that they are measured on.")]
    covariances: Annotated[list[Matrix], about("One for each cluster, or one for all.")]
    shares: list[Annotated[FiniteFloat, Field(gt=0)]]


class FcmModel(ModelDocument):
    algorithm: Literal["fcm"]
    scaled_covariances: list[Matrix] | None = Field(None, description="For ellipsoids.")
    noise: NoiseDistance | None = Field(None, description="The noise cluster's scaled distance.")
    mixture: MixtureDocument | None = Field(None, description='For "shared" and "gaussian".')

    @model_validator(mode="after")
    def _mixture_fits_the_encoding(self) -> Self:
        if self.mixture is None:
            return self
        axes, basis, covariances = (
            self.encoding.width,
            self.mixture["basis"],
            self.mixture["covariances"],
        )
        if basis is not None:
            axes = len(basis[0]) if basis else 0
            check_shape("basis", basis, self.encoding.width, axes or 1)
        if len(self.mixture["shares"]) != self.clusters or len(covariances) not in (
            1,
            self.clusters,
        ):
            raise ValueError(f"`mixture` needs {self.clusters} shares, and 1 covariance or as many")
        for matrix in covariances:
            check_shape("covariances", matrix, axes, axes)
        np.linalg.cholesky(covariances)  # Raises a ValueError that says what is wrong.
        return self

    @cached_property
    def gaussians(self) -> Gaussians | None:
        if self.mixture is None:
            return None
        basis = None if self.mixture["basis"] is None else np.array(self.mixture["basis"])
        covariances, shares = (
            np.array(self.mixture["covariances"]),
            np.array(self.mixture["shares"]),
        )
        return Gaussians(self.centers, covariances, shares, basis)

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
        if self.gaussians:
            shapes = self.gaussians.covariances
            return 1 + len(shapes[0]) * len(shapes) // self.clusters
        return 1 if self.scaled_covariances is None else 1 + self.encoding.width

    @cached_property
    def covariances(self) -> Floats | None:
        return None if self.scaled_covariances is None else np.array(self.scaled_covariances)

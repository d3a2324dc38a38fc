"""Spectral fuzzy clustering: its request, result and model."""

from functools import cached_property
from typing import Annotated, Literal, NotRequired, Self

import numpy as np
from pydantic import ConfigDict, Field, FiniteFloat, model_validator, with_config
from typing_extensions import TypedDict

from softmeans.schemas.fit import Auto, FitRequest
from softmeans.schemas.model import Coordinate, Matrix, ModelDocument, check_shape
from softmeans.schemas.result import Alternative, MethodFields, Result, about
from softmeans_algorithms.spectral.model import Guide, Model, OutOfSampleExtension
from softmeans_algorithms.spectral.nodes import MOST_EXACT_NODES, MOST_NODES
from softmeans_algorithms.spectral.variants import (
    MOST_DIMENSIONS,
    EuclideanMetric,
    KernelMetric,
    Metric,
    VariantName,
)

_VARIANT_OF_OPTION = {"dimensions": "projected", "kernel_width": "kernel"}
_ROUNDING = 1e-6

Open = Auto | None  # A result's `parameters` have null for an option that the fit had no use for.
EdgeExponent = Annotated[FiniteFloat, Field(ge=0, le=20)]
KernelWidth = Annotated[FiniteFloat, Field(ge=1e-100, le=1e100)]


class SpectralRequest(FitRequest):
    variant: VariantName = Field(
        "standard",
        description="Where distances to centers are measured: in the columns, in a learned "
        "projection (FCSR-P), or in a Gaussian kernel's feature space (FCSR-K).",
    )
    guidance: Auto | Annotated[FiniteFloat, Field(ge=1e-15, le=1e9)] = Field(
        "auto",
        description="How much the graph counts against distance to the centers: λ over the rows' "
        "total variance. Near 0 is fuzzy c-means. By default 30, or more for uneven clusters.",
    )
    neighbors: Open | Annotated[int, Field(ge=2, le=200)] = Field(
        "auto", description="The edges from each row. By default the better of 30 and 10."
    )
    sharpness: Open | EdgeExponent = Field(
        "auto", description="How fast an edge weakens with its length. By default 0, 1 or 4."
    )
    sharing: Open | EdgeExponent = Field(
        "auto",
        description="The power of its ends' shared neighbours in an edge. By default 2, 4 or 8.",
    )
    landmarks: Open | Annotated[int, Field(ge=10, le=MOST_NODES)] = Field(
        "auto",
        description="The most nodes in the graph. By default every distinct row up to "
        f"{MOST_EXACT_NODES:,}, and about as many landmarks beyond that.",
    )
    dimensions: Open | Annotated[int, Field(ge=1, le=MOST_DIMENSIONS)] = Field(
        "auto", description="Of the `projected` variant. By default one fewer than the clusters."
    )
    kernel_width: Open | KernelWidth = Field(
        "auto",
        description="σ of the `kernel` variant, in scaled units. By default the rows' root mean "
        "square distance from their mean.",
    )
    embedding: Annotated[Matrix, Field(min_length=2)] | Literal["graph"] | None = Field(
        None,
        description="Your own F in place of the graph's: a row for each row of the data and a "
        "column for each cluster. Rows are scaled to length 1.",
    )

    @model_validator(mode="after")
    def _every_option_has_an_effect(self) -> Self:
        for option, variant in _VARIANT_OF_OPTION.items():
            if getattr(self, option) not in ("auto", None) and self.variant != variant:
                raise ValueError(f'`{option}` needs `variant: "{variant}"`')
        for option in ("neighbors", "sharpness", "sharing", "landmarks"):
            if getattr(self, option) not in ("auto", None) and isinstance(self.embedding, list):
                raise ValueError(f"`{option}` shapes the graph, which `embedding` replaces")
        return self


class Graph(TypedDict):
    """The graph that was chosen. An edge weighs exp(−sharpness·d²/σσ′) · shared^sharing."""

    nodes: int
    neighbors: int
    sharpness: float
    sharing: float
    components: int
    eigenvalues: Annotated[list[float], about("The normalised Laplacian's lowest.")]
    misfit: Annotated[float, about("Mean ‖h − fR‖² to the hard labels. 0 is a clean cut.")]


class SpectralCandidate(TypedDict):
    """One number of clusters, on the graph that suits it best."""

    clusters: int
    eigengap: Annotated[float, about("From its last eigenvalue to the next, in cube roots.")]
    misfit: float
    has_splinters: Annotated[bool, about("Whether a cluster is under a tenth of the average.")]
    score: Annotated[float, about("The highest without splinters wins.")]


class SpectralSelection(TypedDict):
    """How the number of clusters was chosen."""

    clusters: Annotated[int, about("The number chosen.")]
    min: int
    max: int
    rows: Annotated[int, about("How many nodes the graphs had.")]
    clear_structure: Annotated[bool, about("Whether the clusters beat those of random data.")]
    candidates: Annotated[
        list[SpectralCandidate], about("Those with the widest eigengaps, in ascending order.")
    ]
    reason: NotRequired[Annotated[str, about("Why this number, in a sentence.")]]
    alternatives: NotRequired[list[Alternative]]


class SpectralParameters(MethodFields):
    guidance: float
    neighbors: int | None
    sharpness: NotRequired[float | None]
    sharing: NotRequired[float | None]
    landmarks: int | None
    dimensions: int | None
    kernel_width: float | None
    embedding: Literal["graph", "given"]


class SpectralFields(MethodFields):
    graph: Annotated[Graph | None, about("Null when no graph was used.")]
    projection: Annotated[
        list[list[float]] | None,
        about("Of the `projected` variant: a row for each feature, in its own units."),
    ]


class SpectralResult(Result, SpectralFields):
    selection: NotRequired[  # type: ignore[misc]  # It has a search of its own.
        Annotated[SpectralSelection | None, about("When `clusters` was searched.")]
    ]


@with_config(ConfigDict(extra="forbid"))
class KernelCenters(TypedDict):
    """Each center in feature space, as a mix of the anchors' images."""

    anchors: Annotated[Matrix, Field(min_length=1)]
    width: KernelWidth
    mixes: Matrix
    squared_norms: list[Coordinate]


class SpectralModel(ModelDocument):
    algorithm: Literal["spectral"]
    nodes: Matrix = Field(
        min_length=1, description="Scaled training rows, or landmarks. Guard them as the data."
    )
    embedding: Matrix = Field(description="A row for each node.")
    rotation: Matrix
    strength: FiniteFloat = Field(ge=1e-300, description="λ")
    projection: Matrix | None = None
    kernel: KernelCenters | None = None

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        width, clusters = self.encoding.width, self.clusters
        check_shape("nodes", self.nodes, len(self.nodes), width)
        check_shape("embedding", self.embedding, len(self.nodes), clusters)
        check_shape("rotation", self.rotation, clusters, clusters)
        rotation = np.array(self.rotation)
        if np.abs(rotation.T @ rotation - np.eye(clusters)).max() > _ROUNDING:
            raise ValueError("`rotation` must be orthogonal")
        if self.projection is not None:
            dimensions = max([1, *map(len, self.projection)])
            check_shape("projection", self.projection, width, dimensions)
        if self.kernel is not None:
            anchors = len(self.kernel["anchors"])
            check_shape("kernel.anchors", self.kernel["anchors"], anchors, width)
            check_shape("kernel.mixes", self.kernel["mixes"], clusters, anchors)
            if len(self.kernel["squared_norms"]) != clusters:
                raise ValueError(f"`kernel.squared_norms` must have {clusters} numbers")
            if self.projection is not None:
                raise ValueError("a model has a `projection` or a `kernel`, not both")
        return self

    @cached_property
    def fitted(self) -> Model:
        extension = OutOfSampleExtension(np.array(self.nodes), np.array(self.embedding))
        return Model(extension, Guide(self._metric(), np.array(self.rotation), self.strength))

    def _metric(self) -> Metric:
        if kernel := self.kernel:
            mixes, norms = np.array(kernel["mixes"]), np.array(kernel["squared_norms"])
            return KernelMetric(np.array(kernel["anchors"]), kernel["width"], mixes, norms)
        projection = None if self.projection is None else np.array(self.projection)
        return EuclideanMetric(self.centers, projection)

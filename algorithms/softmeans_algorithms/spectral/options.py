"""The options that only this method takes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from softmeans_algorithms.core.arrays import Floats

VariantName: TypeAlias = Literal["standard", "projected", "kernel"]

MOST_CLUSTERS = 500  # Beyond this, single steps of the eigensolver take seconds.


@dataclass(frozen=True)
class SpectralOptions:
    """None leaves a choice to the method."""

    variant: VariantName = "standard"
    guidance: float | None = None  # λ over the rows' total variance, as the variant sees it.
    neighbors: int | None = None
    landmarks: int | None = None
    dimensions: int | None = None
    kernel_width: float | None = None
    embedding: Floats | None = None  # rows × clusters, in place of the graph's.

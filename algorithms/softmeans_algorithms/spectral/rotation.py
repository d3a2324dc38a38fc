"""Turning an embedding so that its axes stand for clusters."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.monitor import Monitor

_MOST_TURNS = 30


class Alignment(NamedTuple):
    rotation: Floats
    masses: Floats  # Of each cluster.
    misfit: float  # The mean of ‖h − fR‖², h being a node's label as a one-hot row.


def unit_rows(matrix: Floats) -> Floats:
    """Each row scaled to length 1; a row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    scaled: Floats = matrix / np.where(lengths > 0, lengths, 1)[:, None]
    return scaled


def nearest_rotation(matrix: Floats) -> Floats:
    """The orthogonal R that maximises tr(RᵀM): ABᵀ, where M = AΣBᵀ."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)


def align(embedding: Floats, masses: Floats, labels: Indices, monitor: Monitor) -> Alignment:
    """From these labels, alternate the best rotation and the best labels until they settle."""
    axes = np.eye(embedding.shape[1])
    weighted = embedding.T * (masses / masses.sum())
    for _ in range(_MOST_TURNS):
        monitor.report("starting")
        rotation = nearest_rotation(weighted @ axes[labels])
        turned = embedding @ rotation
        labels, previous = turned.argmax(axis=1), labels
        if np.array_equal(labels, previous) or monitor.out_of_time:
            break
    agreement = turned[np.arange(len(labels)), labels] @ masses / masses.sum()
    sizes = masses @ axes[labels]
    return Alignment(rotation, sizes, max(0.0, 2 - 2 * float(agreement)))

"""Finds the lowest eigenpairs of a graph's normalised Laplacian.

Thin shapes have tiny eigenvalues, which inversion best tells apart, and narrow bands, which make it
cheap. Other graphs go by Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky,
2006), in which many vectors cost matrix products.
"""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import map_split
from softmeans_algorithms.spectral.neighbors import OutOfTimeError

_MOST_DENSE_NODES = 120
_LEAST_NODES_A_VECTOR = 3

MOST_FACTOR_COST = 4e9  # Multiply-adds in one call that cannot be stopped: about 0.2 s.
_FILTER_COST_A_VECTOR = 1e8  # What a factor must beat, as measured in its own multiply-adds.
_SHIFT = 1e-7
_TOLERANCE = 1e-6
_MOST_RESTARTS = 400

_SPARE_VECTORS, _SPARE_SHARE = 8, 0.2
_PANEL = 32  # Vectors filtered together, which stay in the processor's cache.
# A filter raises the lowest eigenvector e^this times over the unwanted: singles can hold no more.
_LOG_GAIN = 8
_MOST_DEGREE, _MOST_FILTERS = 300, 8
_ERROR = 5e-3  # About the most, of each eigenvalue, as a share of it.
_SINGLE_ROUNDING = 2e-6


class Spectrum(NamedTuple):
    """Ascending eigenvalues, and their vectors unless the components alone give the clusters."""

    values: Floats
    vectors: Floats
    components: Indices  # The connected component of each node.

    @property
    def component_count(self) -> int:
        return int(self.components.max()) + 1


def lowest_eigenpairs(
    graph: sparse.csr_array, count: int, rng: np.random.Generator, monitor: Monitor
) -> Spectrum:
    """Raises OutOfTimeError."""
    size = graph.shape[0]
    component_count, components = csgraph.connected_components(graph, connection="strong")
    if component_count >= count:
        return Spectrum(np.zeros(count), np.empty((size, 0)), components)

    # Each component has an eigenvalue of 0. Lanczos misses repeats, so those are deflated.
    degrees = graph.sum(axis=1)
    known = np.zeros((size, component_count))
    known[np.arange(size), components] = np.sqrt(
        degrees / np.bincount(components, degrees)[components]
    )
    walk = graph.tocoo(copy=True)
    walk.data /= np.sqrt(degrees)[walk.row] * np.sqrt(degrees)[walk.col]

    wanted = count - component_count
    if size <= max(_MOST_DENSE_NODES, _LEAST_NODES_A_VECTOR * count):
        values, vectors = np.linalg.eigh(np.eye(size) - walk.toarray() + 3 * known @ known.T)
        values, vectors = values[:wanted], vectors[:, :wanted]
    else:
        order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
        place = np.argsort(order)
        walk.coords = place[walk.row], place[walk.col]
        values, vectors = _sparse_eigenpairs(walk, known[order], wanted, rng, monitor)
        vectors = vectors[place]
    values = np.append(np.zeros(component_count), np.maximum(values, 0))
    return Spectrum(values, np.hstack([known, vectors]), components)


def _sparse_eigenpairs(
    walk: sparse.coo_array, known: Floats, wanted: int, rng: np.random.Generator, monitor: Monitor
) -> tuple[Floats, Floats]:
    """Lanczos iteration on the inverse, where its banded Cholesky factor is cheap."""
    size, depths = len(known), walk.row - walk.col
    band, below = int(depths.max()), depths >= 0
    if size * band**2 <= min(MOST_FACTOR_COST, _FILTER_COST_A_VECTOR * (wanted + _SPARE_VECTORS)):
        bands = np.zeros((band + 1, size), order="F")
        bands[depths[below], walk.col[below]] = -walk.data[below]
        bands[0] += 1 + _SHIFT
        factor = linalg.cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)

        def solve(vector: Floats) -> Floats:
            _check_time(monitor)
            image = linalg.lapack.dpbtrs(factor, _without(known, vector), lower=True)[0]
            return _without(known, image)

        inverse = LinearOperator((size, size), solve, dtype=np.float64)
        with suppress(ArpackError):
            values, vectors = eigsh(
                inverse, wanted, which="LA", tol=_TOLERANCE, maxiter=_MOST_RESTARTS, rng=rng
            )
            return 1 / values[::-1] - _SHIFT, vectors[:, ::-1]
    return _by_filtering(sparse.eye_array(size, format="csr") - walk, known, wanted, rng, monitor)


def _by_filtering(
    laplacian: sparse.csr_array,
    known: Floats,
    wanted: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """Damp all that lies above a block of vectors' Ritz values, until the wanted ones settle.

    Eigenvalues too small for the last filter to part are as good as 0, and any mix of them serves.
    """
    size, width = len(known), wanted + _SPARE_VECTORS + int(_SPARE_SHARE * wanted)
    vectors, cutoff = rng.standard_normal((size, width), np.float32), 0.5
    basis, image = np.empty((2, size, width))
    panels = [slice(first, first + _PANEL) for first in range(0, width, _PANEL)]

    def filter_panel(mapped: sparse.csr_array, degree: int, panel: slice) -> None:
        previous = np.ascontiguousarray(vectors[:, panel])
        current = mapped @ previous / 2
        for _ in range(degree - 1):
            _check_time(monitor)
            previous, current = current, mapped @ current - previous
        basis[:, panel] = filtered = _without(known, current)
        image[:, panel] = laplacian @ filtered

    for _ in range(_MOST_FILTERS):
        # Eigenvalues from the cutoff up to 2 are mapped onto ±2, where the recurrence is bounded.
        reach = (2 + cutoff) / (2 - cutoff)
        mapped = (2 * reach * sparse.eye_array(size) - (reach + 1) * laplacian).astype("f4")
        degree = min(_MOST_DEGREE, math.ceil(_LOG_GAIN / math.acosh(reach)))
        map_split(partial(filter_panel, mapped, degree), panels, laplacian.nnz * width * degree)
        energies, gram, squares = map_split(
            lambda pair: pair[0].T @ pair[1],
            [(basis, image), (basis, basis), (image, image)],
            size * width**2,
        )
        values, mixes = linalg.eigh(energies, gram)
        damped, cutoff = cutoff, float(np.clip(values[-1], _SHIFT, 1.5))
        if values[wanted - 1] > damped:
            continue  # The first cutoff, a guess, may have cost a wanted vector: start again.
        squared_residuals = (mixes * (squares @ mixes)).sum(axis=0) - values**2
        allowed = _ERROR * values * (cutoff - values) + _SINGLE_ROUNDING**2
        if (squared_residuals <= allowed)[:wanted].all():
            break
        vectors = basis.astype(np.float32) @ mixes.astype(np.float32)
    return values[:wanted], basis @ mixes[:, :wanted]


def _without(known: Floats, vectors: Floats) -> Floats:
    rest: Floats = vectors - known @ (vectors.T @ known).T
    return rest


def _check_time(monitor: Monitor) -> None:
    monitor.report("embedding")
    if monitor.out_of_time:
        raise OutOfTimeError

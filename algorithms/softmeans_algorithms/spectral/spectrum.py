"""The lowest eigenpairs of a graph's normalised Laplacian."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.monitor import Monitor

_MOST_DENSE_NODES = 120
_LEAST_NODES_A_VECTOR = 3
MOST_FACTOR_COST = 4e9  # Multiply-adds in one call that cannot be stopped: about 0.2 s.
_SHIFT = 1e-7
_LEAST_BASIS = 40
# Eigenvalues near 0 lie far apart once inverted, but crowd together otherwise.
_INVERTED_TOLERANCE = 1e-6
_PLAIN_TOLERANCE = 1e-9
MOST_RESTARTS = 400


class OutOfTimeError(Exception):
    """The time limit passed before the eigenvectors were found."""


class Spectrum(NamedTuple):
    """Ascending eigenvalues, and their vectors unless the graph has too many pieces to need any."""

    values: Floats
    vectors: Floats
    pieces: Indices  # The connected component of each node.

    @property
    def piece_count(self) -> int:
        return int(self.pieces.max()) + 1


def lowest_eigenpairs(
    graph: sparse.csr_array, count: int, rng: np.random.Generator, monitor: Monitor
) -> Spectrum:
    """Raises OutOfTimeError, or SciPy's ArpackError where the solver does not converge."""
    size = graph.shape[0]
    piece_count, pieces = csgraph.connected_components(graph, connection="strong")
    if piece_count >= count:
        return Spectrum(np.zeros(count), np.empty((size, 0)), pieces)

    # Each piece has an eigenvalue of exactly 0. Lanczos misses repeats, so those are written down.
    degrees = graph.sum(axis=1)
    known = np.zeros((size, piece_count))
    known[np.arange(size), pieces] = np.sqrt(degrees / np.bincount(pieces, degrees)[pieces])
    walk = graph.tocoo(copy=True)
    walk.data /= np.sqrt(degrees)[walk.row] * np.sqrt(degrees)[walk.col]

    wanted = count - piece_count
    if size <= max(_MOST_DENSE_NODES, _LEAST_NODES_A_VECTOR * count):
        values, vectors = np.linalg.eigh(np.eye(size) - walk.toarray() + 3 * known @ known.T)
        values, vectors = values[:wanted], vectors[:, :wanted]
    else:
        order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
        values, vectors = _sparse_eigenpairs(walk, order, known, wanted, rng, monitor)
    values = np.append(np.zeros(piece_count), np.maximum(values, 0))
    return Spectrum(values, np.hstack([known, vectors]), pieces)


def _sparse_eigenpairs(
    walk: sparse.coo_array,
    order: Indices,
    known: Floats,
    wanted: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """Thin shapes have tiny eigenvalues, which only inversion tells apart, and narrow bands, which
    make it cheap. Graphs in many dimensions have neither."""
    size, place, known = len(order), np.argsort(order), known[order]
    rows, columns = place[walk.row], place[walk.col]
    band = int((rows - columns).max())

    def largest(apply: Callable[[Floats], Floats], **settings: float) -> tuple[Floats, Floats]:
        def multiply(vector: Floats) -> Floats:
            monitor.report("embedding")
            if monitor.out_of_time:
                raise OutOfTimeError
            image = apply(vector - known @ (vector @ known))
            return image - known @ (image @ known)

        operator = LinearOperator((size, size), multiply, dtype=np.float64)
        values, vectors = eigsh(
            operator, wanted, which="LA", maxiter=MOST_RESTARTS, rng=rng, **settings
        )
        return values[::-1], vectors[place, ::-1]

    if size * band**2 <= MOST_FACTOR_COST:
        below = rows >= columns
        bands = np.zeros((band + 1, size), order="F")
        bands[(rows - columns)[below], columns[below]] = -walk.data[below]
        bands[0] += 1 + _SHIFT
        factor = linalg.cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)
        values, vectors = largest(
            lambda vector: linalg.lapack.dpbtrs(factor, vector, lower=True)[0],
            tol=_INVERTED_TOLERANCE,
        )
        return 1 / values - _SHIFT, vectors
    ordered = sparse.csr_array((walk.data, (rows, columns)), walk.shape)
    values, vectors = largest(
        lambda vector: ordered @ vector + vector,
        tol=_PLAIN_TOLERANCE,
        ncv=max(_LEAST_BASIS, 2 * wanted + 1),
    )
    return 2 - values, vectors

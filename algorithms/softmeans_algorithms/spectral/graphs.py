"""Builds kNN graphs and finds the lowest eigenpairs of their normalised Laplacians.

Edges are weighted by local scaling (Zelnik-Manor and Perona, 2004) and by shared nearest neighbours
(Jarvis and Patrick, 1973). All the candidate graphs come from one neighbour search.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.results import FitError, Notice
from softmeans_algorithms.spectral.neighbors import NeighborIndex, Neighbors, OutOfTimeError
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.variants import SpectralOptions

SCALE_RANK = 7
# As exponents. Weaker edges are below an eigensolver's precision, so they are dropped: connected
# components are handled exactly. A node's best edge is always kept, so that none is isolated.
_FAINTEST_EDGE = 18.0
_FAINTEST_BEST_EDGE = 12.0
_LEAST_RELATIVE_SCALE = 1e-12

_MOST_DENSE_NODES = 120
_LEAST_NODES_A_VECTOR = 3
MOST_FACTOR_COST = 4e9  # Multiply-adds in one call that cannot be stopped: about 0.2 s.
_SHIFT = 1e-7
_LEAST_BASIS = 40
# Eigenvalues near 0 lie far apart once inverted, but close together otherwise.
_INVERTED_TOLERANCE = 1e-6
_PLAIN_TOLERANCE = 1e-9
MOST_RESTARTS = 400

_REMEDY = 'Raise neighbors, lower landmarks, or use the "fcm" algorithm.'


class GraphParameters(NamedTuple):
    """An edge to each of `neighbors` nodes weighs exp(−sharpness·d²/σσ′) · shared^sharing."""

    neighbors: int
    sharpness: float
    sharing: float


# No one graph suits all data. The first tolerates noise, the last follows thin, sparse curves.
CANDIDATE_GRAPHS = (
    GraphParameters(30, 0.0, 4.0),
    GraphParameters(30, 1.0, 8.0),
    GraphParameters(10, 4.0, 2.0),
)


def candidate_graphs(
    nodes: int, columns: int, clusters: int, options: SpectralOptions
) -> list[GraphParameters]:
    """The graphs worth trying. By default, a node has fewer neighbours than a cluster has nodes."""
    most = max(2, nodes // clusters - 1)
    # On a line there are no curves to follow, and a sharp graph splits at every chance gap.
    candidates = CANDIDATE_GRAPHS if columns > 1 else CANDIDATE_GRAPHS[:1]
    graphs = (
        GraphParameters(
            min(nodes - 1, options.neighbors or min(most, usual.neighbors)),
            usual.sharpness if options.sharpness is None else options.sharpness,
            usual.sharing if options.sharing is None else options.sharing,
        )
        for usual in candidates
    )
    return list(dict.fromkeys(graphs))


def knn_graph(
    found: Neighbors, masses: Floats, graph_parameters: GraphParameters
) -> sparse.csr_array:
    """The symmetric weights. `found` lists each node first, then its neighbours."""
    size, count = len(masses), graph_parameters.neighbors
    scales = np.sqrt(found.squared[:, min(SCALE_RANK, count)])
    scales = np.maximum(scales, _LEAST_RELATIVE_SCALE * scales.max())
    neighborhoods = np.ascontiguousarray(found.nodes[:, : count + 1])
    ends = neighborhoods[:, 1:]

    exponents = (
        graph_parameters.sharpness
        * found.squared[:, 1 : count + 1]
        / scales[:, None]
        / scales[ends]
    )
    exponents -= graph_parameters.sharing * np.log(_shared_fractions(neighborhoods))
    exponents -= np.maximum(exponents.min(axis=1, keepdims=True) - _FAINTEST_BEST_EDGE, 0)
    kept = exponents < _FAINTEST_EDGE
    weights = np.exp(-exponents) * (masses / masses.max())[:, None]
    starts = np.append(0, kept.sum(axis=1).cumsum())
    outgoing = sparse.csr_array((weights[kept], ends[kept], starts), (size, size))
    return outgoing + outgoing.T


@kernel
def _shared_fractions(neighborhoods: Indices) -> Floats:
    """For each edge, the fraction of nearest neighbours (themselves included) that its ends share.

    An edge that jumps a gap, or hangs on a stray row, shares little.
    """
    size, width = neighborhoods.shape
    fractions = np.empty((size, width - 1))
    last_seen_by = np.full(size, -1)
    for node in range(size):
        for place in range(width):
            last_seen_by[neighborhoods[node, place]] = node
        for place in range(1, width):
            shared = 0
            for other in range(width):
                shared += last_seen_by[neighborhoods[neighborhoods[node, place], other]] == node
            fractions[node, place - 1] = max(shared, 1) / width
    return fractions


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
    """Raises OutOfTimeError, or SciPy's ArpackError where the solver does not converge."""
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
        values, vectors = _sparse_eigenpairs(walk, order, known, wanted, rng, monitor)
    values = np.append(np.zeros(component_count), np.maximum(values, 0))
    return Spectrum(values, np.hstack([known, vectors]), components)


def _sparse_eigenpairs(
    walk: sparse.coo_array,
    order: Indices,
    known: Floats,
    wanted: int,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Floats, Floats]:
    """Lanczos iteration, in shift-invert mode where a banded Cholesky factor is cheap.

    Thin shapes have tiny eigenvalues, which only inversion tells apart, and narrow bands. Graphs
    in many dimensions have neither.
    """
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


class CandidateGraphs:
    """Searches for neighbours once, and collects what the user should know of the graphs."""

    def __init__(
        self,
        nodes: Nodes,
        clusters: int,
        options: SpectralOptions,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        self.notices: list[Notice] = []
        size, columns = nodes.positions.shape
        self._candidates = candidate_graphs(size, columns, clusters, options)
        # A graph must come out the same whichever others are tried: so a start of its own for the
        # solver, and a search of the usual width, which breaks ties alike.
        self._masses, self._seed, self._monitor = nodes.masses, rng.integers(2**63), monitor
        monitor.report("graph")
        widest = min(
            size - 1, max(each.neighbors for each in (*self._candidates, *CANDIDATE_GRAPHS))
        )
        index = NeighborIndex(nodes.positions)
        self._found: Neighbors | None = None
        with suppress(OutOfTimeError):
            self._found = index.nearest_to_all(nodes.positions, widest + 1, monitor, give_up=True)

    def component_count(self) -> int:
        """The number of connected components of the first graph, which is the most connected."""
        if self._found is None:
            return 1
        graph = knn_graph(self._found, self._masses, self._candidates[0])
        return int(connected_components(graph, directed=False, return_labels=False))

    def spectra(self, count: int) -> Iterator[tuple[GraphParameters, Spectrum]]:
        """Each graph's lowest eigenpairs, for as long as there is time."""
        if self._found is None:
            return
        failures = 0
        for graph_parameters in self._candidates:
            self._monitor.report("graph")
            graph = knn_graph(self._found, self._masses, graph_parameters)
            rng = np.random.default_rng(self._seed)
            try:
                yield graph_parameters, lowest_eigenpairs(graph, count, rng, self._monitor)
            except OutOfTimeError:
                return
            except ArpackError:
                failures += 1
                self._note_failures(failures)
            if self._monitor.out_of_time:
                return

    def _note_failures(self, failures: int) -> None:
        if failures == len(self._candidates):
            message = f"The eigenvectors of the neighbour graph did not converge. {_REMEDY}"
            raise FitError("eigensolver_failed", message)
        message = (
            f"The eigenvectors of {failures} of the graphs tried did not converge; the result "
            f"comes from another. If it is poor: {_REMEDY}"
        )
        self.notices = [Notice("graph_skipped", message)]

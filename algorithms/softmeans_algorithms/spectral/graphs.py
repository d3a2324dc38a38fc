"""Builds the kNN graphs whose spectra a fit chooses from.

Edges are weighted by local scaling (Zelnik-Manor and Perona, 2004) and by shared nearest neighbours
(Jarvis and Patrick, 1973). All the candidate graphs come from one neighbour search.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.spectral.eigenpairs import Spectrum, lowest_eigenpairs
from softmeans_algorithms.spectral.neighbors import NeighborIndex, Neighbors, OutOfTimeError
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.variants import SpectralOptions

SCALE_RANK = 7
# As exponents. Weaker edges are below an eigensolver's precision, so they are dropped: connected
# components are handled exactly. A node's best edge is always kept, so that none is isolated.
_FAINTEST_EDGE = 18.0
_FAINTEST_BEST_EDGE = 12.0
_LEAST_RELATIVE_SCALE = 1e-12
_USUAL_NEIGHBORS = 30
# Many nodes that fill this many dimensions around each of them hold no thin curves.
_MANY_NODES, _THICK = 2000, 4


class GraphParameters(NamedTuple):
    """An edge to each of `neighbors` nodes weighs exp(−sharpness·d²/σσ′) · shared^sharing."""

    neighbors: int
    sharpness: float
    sharing: float


# No one graph suits all data. The first tolerates noise, the last follows thin, sparse curves.
CANDIDATE_GRAPHS = (
    GraphParameters(_USUAL_NEIGHBORS, 0.0, 4.0),
    GraphParameters(_USUAL_NEIGHBORS, 1.0, 8.0),
    GraphParameters(10, 4.0, 2.0),
)


def candidate_graphs(
    found: Neighbors, columns: int, clusters: int, options: SpectralOptions
) -> list[GraphParameters]:
    """The graphs worth trying. By default, a node has fewer neighbours than a cluster has nodes."""
    nodes, candidates = len(found.nodes), list(CANDIDATE_GRAPHS)
    most = max(2, nodes // clusters - 1)
    if columns == 1:  # There are no curves to follow, and a sharp graph splits at every chance gap.
        del candidates[1:]
    elif nodes > _MANY_NODES and _is_thick(found):
        del candidates[-1]
    graphs = (
        GraphParameters(
            min(nodes - 1, options.neighbors or min(most, usual.neighbors)),
            usual.sharpness if options.sharpness is None else options.sharpness,
            usual.sharing if options.sharing is None else options.sharing,
        )
        for usual in candidates
    )
    return list(dict.fromkeys(graphs))


def _is_thick(found: Neighbors) -> bool:
    """In d dimensions, the distance to a node's kth neighbour grows as the dth root of k."""
    near, far = found.squared[:, [SCALE_RANK, _USUAL_NEIGHBORS]].T
    return bool(np.median(near - far * (SCALE_RANK / _USUAL_NEIGHBORS) ** (2 / _THICK)) > 0)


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


class CandidateGraphs:
    """Searches for neighbours once, for all the graphs."""

    def __init__(
        self,
        nodes: Nodes,
        clusters: int,
        options: SpectralOptions,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> None:
        size, columns = nodes.positions.shape
        # A graph must come out the same whichever others are tried: so a start of its own for the
        # solver, and a search of the usual width, which breaks ties alike.
        self._masses, self._seed, self._monitor = nodes.masses, rng.integers(2**63), monitor
        monitor.report("graph")
        widest = min(size - 1, max(options.neighbors or 0, _USUAL_NEIGHBORS))
        index = NeighborIndex(nodes.positions)
        self._found: Neighbors | None = None
        with suppress(OutOfTimeError):
            self._found = index.nearest_to_all(nodes.positions, widest + 1, monitor, give_up=True)
            self._candidates = candidate_graphs(self._found, columns, clusters, options)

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
        for graph_parameters in self._candidates:
            self._monitor.report("graph")
            graph = knn_graph(self._found, self._masses, graph_parameters)
            rng = np.random.default_rng(self._seed)
            try:
                yield graph_parameters, lowest_eigenpairs(graph, count, rng, self._monitor)
            except OutOfTimeError:
                return
            if self._monitor.out_of_time:
                return

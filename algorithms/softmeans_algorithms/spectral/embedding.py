"""Chooses the spectral embedding that guides a fit: the best of several graphs', or the user's.

Its rows have length 1 (Ng, Jordan and Weiss, 2001). Orthogonal Procrustes (Schönemann, 1966) turns
it so that its axes stand for clusters, as in the discretisation of Yu and Shi (2003).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.blocks import map_blocks
from softmeans_algorithms.core.fitting import find_start
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.spectral.eigenpairs import Spectrum
from softmeans_algorithms.spectral.graphs import CandidateGraphs, GraphParameters
from softmeans_algorithms.spectral.neighbors import NeighborIndex, squared_distances
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.variants import SpectralOptions

_MOST_TURNS = 30
_FEW_MOVES = 1e-3

# A cluster with less than this share of the average cluster's mass is a splinter.
_SPLINTER = 0.1
# Cutting off a few stray rows, or joining components, always fits the axes well. Such an embedding
# wins only over ones whose misfit is well above its own, and shows that they found no clusters.
_MISFIT_OF_NO_CLUSTERS = 0.1
# A misfit this low ends the search: a sharper graph could lower it only by splitting a thin shape.
_MISFIT_OF_A_CLEAN_CUT = 0.03

_NODES_MEASURED = 1_500


class Alignment(NamedTuple):
    rotation: Floats
    masses: Floats  # Of each cluster.
    misfit: float  # The mean of ‖h − fR‖², h being a node's label as a one-hot row.


def unit_rows(matrix: Floats) -> Floats:
    """Each row scaled to length 1; a row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    scaled: Floats = matrix / np.where(lengths > 0, lengths, 1)[:, None]
    return scaled


def procrustes(matrix: Floats) -> Floats:
    """Orthogonal Procrustes: the R that maximises tr(RᵀM) is ABᵀ, where M = AΣBᵀ."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)


def align(embedding: Floats, masses: Floats, labels: Indices, monitor: Monitor) -> Alignment:
    """From these labels, alternate the best rotation and the best labels until few change."""
    (size, clusters), shares = embedding.shape, masses / masses.sum()
    for _ in range(_MOST_TURNS):
        monitor.report("starting")
        members = sparse.csc_array((shares, labels, np.arange(size + 1)), (clusters, size))
        rotation = procrustes((members @ embedding).T)
        turned = embedding @ rotation
        labels, previous = turned.argmax(axis=1), labels
        if np.mean(labels != previous) < _FEW_MOVES or monitor.out_of_time:
            break
    agreement = turned[np.arange(size), labels] @ shares
    sizes = np.asarray(np.bincount(labels, masses, clusters), np.float64)
    return Alignment(rotation, sizes, max(0.0, 2 - 2 * float(agreement)))


@dataclass(frozen=True)
class Embedding:
    vectors: Floats  # A row of length 1 for each node.
    alignment: Alignment
    restarts: int
    graph_parameters: GraphParameters | None = None
    eigenvalues: Floats | None = None
    components: int = 0
    notices: tuple[Notice, ...] = ()

    @property
    def splinters(self) -> int:
        masses = self.alignment.masses
        return int(np.sum(masses < _SPLINTER * masses.mean()))


def embed(
    nodes: Nodes,
    spectral: SpectralOptions,
    options: FitOptions,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Embedding:
    """Of the graphs tried, the one whose embedding turns most nearly into hard labels."""
    graphs = CandidateGraphs(nodes, options.clusters, spectral, rng, monitor)
    tried = []
    for graph_parameters, spectrum in graphs.spectra(options.clusters):
        tried.append(_of_graph(nodes, graph_parameters, spectrum, options, monitor))
        if _penalised_misfit(tried[-1]) < _MISFIT_OF_A_CLEAN_CUT:
            break
    best = min(tried, key=_penalised_misfit, default=None)
    best = best or _without_graph(nodes, options, monitor)
    return replace(best, notices=(*best.notices, *_splinter_notices(best)))


def embed_vectors(
    nodes: Nodes, vectors: Floats, options: FitOptions, monitor: Monitor
) -> Embedding:
    """Normalise and rotate these vectors, from k-means labels or from the user's centers."""
    vectors = unit_rows(np.ascontiguousarray(vectors))
    space = vectors if options.initial_centers is None else nodes.positions
    labels, restarts = _starting_labels(space, nodes.masses, options, monitor)
    return Embedding(vectors, align(vectors, nodes.masses, labels, monitor), restarts)


def _of_graph(
    nodes: Nodes,
    graph_parameters: GraphParameters,
    spectrum: Spectrum,
    options: FitOptions,
    monitor: Monitor,
) -> Embedding:
    clusters, components, vectors = options.clusters, spectrum.component_count, spectrum.vectors
    if components >= clusters:
        vectors = np.eye(clusters)[merge_components(nodes, spectrum.components, clusters, monitor)]
    found = embed_vectors(nodes, vectors, options, monitor)
    notices = (_components_notice(components, clusters),) if components > clusters else ()
    return replace(
        found,
        graph_parameters=graph_parameters,
        eigenvalues=spectrum.values,
        components=components,
        notices=notices,
    )


def _without_graph(nodes: Nodes, options: FitOptions, monitor: Monitor) -> Embedding:
    labels, _ = _starting_labels(nodes.positions, nodes.masses, options, monitor)
    found = embed_vectors(nodes, np.eye(options.clusters)[labels], options, monitor)
    message = (
        "The time limit came before the graph's eigenvectors, so these clusters are round ones, "
        "from distances alone. Raise time_limit."
    )
    return replace(found, notices=(Notice("graph_unfinished", message),))


def _starting_labels(
    rows: Floats, masses: Floats, options: FitOptions, monitor: Monitor
) -> tuple[Indices, int]:
    start = find_start(Space(Points.from_rows(rows, masses)), options, monitor)
    return NeighborIndex(start.centers).nearest_to_all(rows, 1, monitor).nodes[:, 0], start.restarts


def _penalised_misfit(embedding: Embedding) -> float:
    misfit = embedding.alignment.misfit
    flawed = embedding.components > embedding.vectors.shape[1] or embedding.splinters
    return _MISFIT_OF_NO_CLUSTERS + misfit / 2 if flawed else misfit


def _splinter_notices(embedding: Embedding) -> tuple[Notice, ...]:
    count = embedding.splinters
    message = (
        f"{count} of the clusters {'is' if count == 1 else 'are'} under a tenth of the average "
        "size: a few rows that lie apart. If they are strays, remove them, raise neighbors or ask "
        "for more clusters."
    )
    return (Notice("small_cluster", message),) if count else ()


def _components_notice(components: int, clusters: int) -> Notice:
    return Notice(
        "disconnected_graph",
        f"The rows form {components} separate groups, and the nearest were joined to make "
        f"{clusters} clusters. Ask for more clusters, or raise neighbors.",
    )


def merge_components(nodes: Nodes, components: Indices, clusters: int, monitor: Monitor) -> Indices:
    """Each node's cluster, when the graph has more connected components than there are clusters.

    Components are merged by Ward's cost, taken on the gap between them and not on their means.
    """
    masses = np.bincount(components, nodes.masses / nodes.masses.sum())
    owners = np.arange(len(masses))
    if len(masses) == clusters:
        return components
    gaps = _squared_gaps(nodes.positions, components, monitor)
    np.fill_diagonal(gaps, np.inf)
    costs = gaps / np.add.outer(1 / masses, 1 / masses)
    for _ in range(len(masses) - clusters):
        monitor.report("embedding")
        kept, merged = divmod(int(costs.argmin()), len(masses))
        owners[owners == merged] = kept
        masses[kept] += masses[merged]
        gaps[kept] = gaps[:, kept] = np.minimum(gaps[kept], gaps[merged])
        gaps[merged] = gaps[:, merged] = gaps[kept, kept] = np.inf
        costs[kept] = costs[:, kept] = gaps[kept] / (1 / masses + 1 / masses[kept])
        costs[merged] = costs[:, merged] = np.inf
    return np.unique(owners, return_inverse=True)[1][components]


def _squared_gaps(positions: Floats, components: Indices, monitor: Monitor) -> Floats:
    """The least squared distance between each two components, on evenly spaced nodes."""
    stride = 1 + len(components) // _NODES_MEASURED
    members = [
        np.flatnonzero(components == component)[::stride]
        for component in range(components.max() + 1)
    ]
    starts = np.cumsum([0, *map(len, members[:-1])])
    measured = positions[np.concatenate(members)]

    def to_each_component(block: slice) -> Floats:
        return np.minimum.reduceat(squared_distances(measured[block], measured), starts, axis=1)

    parts = map_blocks(to_each_component, len(measured), measured.size, monitor)
    return np.minimum.reduceat(np.vstack(list(parts)), starts)

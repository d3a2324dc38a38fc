"""The embedding that guides a fit: the best of several graphs', or the user's own."""

from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.fitting import find_start
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.spectral.graph import Recipe
from softmeans_algorithms.spectral.neighbors import NeighborIndex
from softmeans_algorithms.spectral.nodes import Nodes
from softmeans_algorithms.spectral.pieces import join_pieces
from softmeans_algorithms.spectral.rotation import Alignment, align, unit_rows
from softmeans_algorithms.spectral.spectrum import Spectrum
from softmeans_algorithms.spectral.survey import Survey

# A cluster with less than this share of the average cluster's mass is a splinter.
_SPLINTER = 0.1
# Cutting off a few stray rows, or joining pieces, always fits the axes well. Such an embedding
# wins only over ones whose misfit shows that they found no clusters either.
_MISFIT_OF_NO_CLUSTERS = 0.1
# A cut this clean ends the search: a sharper graph could only better it by tearing a thin shape.
_MISFIT_OF_A_CLEAN_CUT = 0.03


@dataclass(frozen=True)
class Embedding:
    vectors: Floats  # A row of length 1 for each node.
    alignment: Alignment
    restarts: int
    recipe: Recipe | None = None
    eigenvalues: Floats | None = None
    pieces: int = 0
    notices: tuple[Notice, ...] = ()

    @property
    def splinters(self) -> int:
        masses = self.alignment.masses
        return int(np.sum(masses < _SPLINTER * masses.mean()))


def embed(
    nodes: Nodes,
    neighbors: int | None,
    options: FitOptions,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Embedding:
    """Of the graphs tried, the one whose embedding turns most nearly into hard labels."""
    survey = Survey(nodes, options.clusters, neighbors, rng, monitor)
    tried = []
    for recipe, spectrum in survey.spectra(options.clusters):
        tried.append(_of_graph(nodes, recipe, spectrum, options, monitor))
        if _doubt(tried[-1]) < _MISFIT_OF_A_CLEAN_CUT:
            break
    best = min(tried, key=_doubt, default=None)
    best = best or _without_graph(nodes, options, monitor)
    return replace(best, notices=(*survey.notices, *best.notices, *_splinter_notices(best)))


def adopt(nodes: Nodes, vectors: Floats, options: FitOptions, monitor: Monitor) -> Embedding:
    """Start from k-means on these vectors, or from the user's centers."""
    vectors = unit_rows(np.ascontiguousarray(vectors))
    space = vectors if options.initial_centers is None else nodes.positions
    labels, restarts = _starting_labels(space, nodes.masses, options, monitor)
    return Embedding(vectors, align(vectors, nodes.masses, labels, monitor), restarts)


def _of_graph(
    nodes: Nodes, recipe: Recipe, spectrum: Spectrum, options: FitOptions, monitor: Monitor
) -> Embedding:
    clusters, pieces, vectors = options.clusters, spectrum.piece_count, spectrum.vectors
    if pieces >= clusters:
        vectors = np.eye(clusters)[join_pieces(nodes, spectrum.pieces, clusters, monitor)]
    found = adopt(nodes, vectors, options, monitor)
    notices = (_pieces_notice(pieces, clusters),) if pieces > clusters else ()
    return replace(
        found, recipe=recipe, eigenvalues=spectrum.values, pieces=pieces, notices=notices
    )


def _without_graph(nodes: Nodes, options: FitOptions, monitor: Monitor) -> Embedding:
    labels, _ = _starting_labels(nodes.positions, nodes.masses, options, monitor)
    found = adopt(nodes, np.eye(options.clusters)[labels], options, monitor)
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


def _doubt(embedding: Embedding) -> float:
    misfit = embedding.alignment.misfit
    flawed = embedding.pieces > embedding.vectors.shape[1] or embedding.splinters
    return _MISFIT_OF_NO_CLUSTERS * (1 + misfit / 10) if flawed else misfit


def _splinter_notices(embedding: Embedding) -> tuple[Notice, ...]:
    count = embedding.splinters
    message = (
        f"{count} of the clusters {'is' if count == 1 else 'are'} under a tenth of the average "
        "size: a few rows that lie apart. If they are strays, remove them, raise neighbors or ask "
        "for more clusters."
    )
    return (Notice("small_cluster", message),) if count else ()


def _pieces_notice(pieces: int, clusters: int) -> Notice:
    return Notice(
        "disconnected_graph",
        f"The rows form {pieces} separate groups, and the nearest were joined to make {clusters} "
        "clusters. Ask for more clusters, or raise neighbors.",
    )

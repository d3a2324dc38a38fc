"""Chooses the number of clusters by the eigengap heuristic (von Luxburg, 2007)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.spectral.eigenpairs import Spectrum
from softmeans_algorithms.spectral.embedding import embed_vectors
from softmeans_algorithms.spectral.graphs import CandidateGraphs
from softmeans_algorithms.spectral.nodes import Nodes, choose_nodes
from softmeans_algorithms.spectral.variants import MOST_CLUSTERS, SpectralOptions

_USUAL_MOST = 20
_FEWEST_NODES_A_CLUSTER = 4
_NODES_A_SMALL_CLUSTER = 40
_FEWEST_TRIED = 6
_RESTARTS = 2
_MISFIT_FLOOR = 0.02
# Random rows, cut in any number of parts, leave more nodes than this on the borders.
MISFIT_OF_CLEAR_CLUSTERS = 0.035


class Candidate(NamedTuple):
    clusters: int
    eigengap: float
    misfit: float
    has_splinters: bool
    score: float
    shares: tuple[float, ...]


@dataclass(frozen=True)
class CountChoice:
    clusters: int
    counts: range
    nodes: int
    clear_structure: bool
    candidates: tuple[Candidate, ...] = ()


def choose_count(
    points: Points,
    counts: range | None,
    options: FitOptions,
    spectral: SpectralOptions,
    monitor: Monitor,
    limit: int = MOST_CLUSTERS,
) -> CountChoice:
    """Without `counts`, it looks as far as the graph suggests, up to `limit`."""
    rng = np.random.default_rng(options.seed)
    fewest, most = (counts[0], counts[-1]) if counts else (2, _USUAL_MOST)
    nodes = choose_nodes(points, most, spectral.landmarks, rng, monitor)
    nodes.require(fewest)
    size = len(nodes.masses)
    room = size - 1 if counts else size // _FEWEST_NODES_A_CLUSTER
    graphs = CandidateGraphs(nodes, max(fewest, min(most, room) // 2), spectral, rng, monitor)
    components = graphs.component_count()
    if counts is None:
        most = min(max(most + components - 1, size // _NODES_A_SMALL_CLUSTER), MOST_CLUSTERS, limit)
    counts = range(fewest, max(fewest, min(most, room)) + 1)

    spectra = [each for _, each in graphs.spectra(counts.stop)] if counts.stop <= size else []
    candidates = _judge(spectra, counts, nodes, replace(options, restarts=_RESTARTS), monitor)
    if not candidates:
        clusters = min(max(components, fewest), counts[-1])
        return CountChoice(clusters, counts, size, components > 1)
    best = max(candidates, key=_rank)
    clear = best.misfit < MISFIT_OF_CLEAR_CLUSTERS
    return CountChoice(best.clusters, counts, size, clear, candidates)


def _judge(
    spectra: list[Spectrum], counts: range, nodes: Nodes, options: FitOptions, monitor: Monitor
) -> tuple[Candidate, ...]:
    """Try the counts of all graphs, widest gap first, until no other could be the best."""
    # Thin shapes have tiny eigenvalues and round ones large. Cube roots let their gaps be compared.
    gaps = [
        (float(np.diff(np.cbrt(spectrum.values))[clusters - 1]), clusters, spectrum)
        for spectrum in spectra
        for clusters in counts
        if clusters >= spectrum.component_count
    ]
    found: dict[int, Candidate] = {}
    for gap, clusters, spectrum in sorted(gaps, key=lambda each: -each[0]):
        beaten = any(_rank(each) >= (True, gap / _MISFIT_FLOOR) for each in found.values())
        if (beaten and len(found) >= _FEWEST_TRIED) or (found and monitor.out_of_time):
            break
        vectors = spectrum.vectors[:, :clusters]
        embedding = embed_vectors(nodes, vectors, replace(options, clusters=clusters), monitor)
        misfit = embedding.alignment.misfit
        shares = tuple((embedding.alignment.masses / embedding.alignment.masses.sum()).tolist())
        score = gap / (misfit + _MISFIT_FLOOR)
        candidate = Candidate(clusters, gap, misfit, embedding.splinters > 0, score, shares)
        found[clusters] = max(found.get(clusters, candidate), candidate, key=_rank)
    return tuple(sorted(found.values()))


def _rank(candidate: Candidate) -> tuple[bool, float]:
    return not candidate.has_splinters, candidate.score

"""A whole fit: nodes, embedding, alternating updates, numbering and assignment."""

from dataclasses import dataclass

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Partition
from softmeans_algorithms.spectral.alternation import Alternation
from softmeans_algorithms.spectral.atlas import Atlas
from softmeans_algorithms.spectral.embedding import Embedding, adopt, embed
from softmeans_algorithms.spectral.model import Model
from softmeans_algorithms.spectral.nodes import Nodes, choose_nodes, distinct_rows
from softmeans_algorithms.spectral.options import SpectralOptions
from softmeans_algorithms.spectral.rotation import unit_rows
from softmeans_algorithms.spectral.variants import VARIANTS, Setting

FUZZIFIER = 2.0
_USUAL_GUIDANCE = 30.0
_GUIDANCE_FOR_IMBALANCE = 10.0
_MOST_GUIDANCE = 1e6


@dataclass(frozen=True)
class SpectralFit:
    partition: Partition
    model: Model
    nodes: Nodes
    embedding: Embedding
    row_embedding: Floats
    guidance: float


def fit(
    points: Points, options: FitOptions, spectral: SpectralOptions, monitor: Monitor
) -> SpectralFit:
    rng = np.random.default_rng(options.seed)
    nodes, embedding = _embed_nodes(points, options, spectral, rng, monitor)
    atlas = Atlas(nodes.positions, embedding.vectors)
    placed = atlas.place(points, monitor)
    if spectral.embedding is not None:
        placed = placed._replace(embedding=unit_rows(spectral.embedding))

    weights = points.row_weights()
    setting = Setting(placed.rows, weights, nodes, options.clusters, spectral, rng, monitor)
    variant = VARIANTS[spectral.variant](setting)
    guidance = spectral.guidance or _guidance_for(embedding.alignment.masses)
    strength = guidance * variant.variance
    alternation = Alternation(placed.rows, weights, placed.embedding, variant, strength, monitor)
    run = alternation.run(embedding.alignment.rotation, options)

    state = alternation.renumbered(run.state, options.numbering(run.state.centers))
    assignment, costs = state.guide.assign(placed, monitor)
    partition = Partition(
        centers=state.centers,
        assignment=assignment,
        fuzzifier=FUZZIFIER,
        objective=float(costs @ weights),
        converged=run.converged,
        iterations=run.iterations,
        restarts=embedding.restarts,
        trace=run.trace,
        notices=(*embedding.notices, *run.notices),
    )
    model = Model(atlas, state.guide)
    return SpectralFit(partition, model, nodes, embedding, placed.embedding, guidance)


def _guidance_for(masses: Floats) -> float:
    """A large cluster lowers its Σ D·u² by turning towards a small one's axis and sharing itself
    between the two. The angle is about the ratio of their masses over the guidance."""
    smallest = masses[masses > 0].min()
    needed = _GUIDANCE_FOR_IMBALANCE * masses.max() / smallest
    return float(np.clip(needed.round(), _USUAL_GUIDANCE, _MOST_GUIDANCE))


def _embed_nodes(
    points: Points,
    options: FitOptions,
    spectral: SpectralOptions,
    rng: np.random.Generator,
    monitor: Monitor,
) -> tuple[Nodes, Embedding]:
    if spectral.embedding is not None:
        nodes, rows = distinct_rows(points, rng, monitor)
        nodes.require(options.clusters)
        return nodes, adopt(nodes, spectral.embedding[rows], options, monitor)
    nodes = choose_nodes(points, options.clusters, spectral.landmarks, rng, monitor)
    nodes.require(options.clusters)
    return nodes, embed(nodes, spectral.neighbors, options, rng, monitor)

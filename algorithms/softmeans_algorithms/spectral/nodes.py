"""The nodes of the graph: the distinct rows while they are few, landmarks beyond that."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import Points, sample_rows
from softmeans_algorithms.spectral.neighbors import NeighborIndex, OutOfTimeError

MOST_NODES = 10_000
# Among more rows than this, 30 neighbours see only the noise within a shape, not the shape.
MOST_EXACT_NODES = 3_000
_FEWEST_LANDMARKS = 2_500
_LANDMARKS_A_CLUSTER = 50
_ROWS_A_LANDMARK = 10
_WIDER_SAMPLE = 8
_HURRIED_NODES, _HURRIED_NODES_A_CLUSTER = 200, 2
_MOST_DONORS = 4_000
_DONORS_A_ROW = 10


class Nodes(NamedTuple):
    positions: Floats
    masses: Floats  # What each counts for: repeats and row weights, added up.
    are_landmarks: bool = False

    def require(self, clusters: int) -> None:
        if len(self.masses) < clusters:
            raise TooFewRowsError(clusters, len(self.masses))


def most_nodes(clusters: int) -> int:
    """How many distinct rows can be the nodes themselves, unless the user says otherwise."""
    return max(MOST_EXACT_NODES, _landmark_count(clusters))


def _landmark_count(clusters: int) -> int:
    return min(MOST_NODES, max(_FEWEST_LANDMARKS, _LANDMARKS_A_CLUSTER * clusters))


def choose_nodes(
    points: Points, clusters: int, landmarks: int | None, rng: np.random.Generator, monitor: Monitor
) -> Nodes:
    """Once time is up they are a few random rows, among which all the rest are quickly placed."""
    count = landmarks or _landmark_count(clusters)
    if not monitor.out_of_time:
        most = landmarks or most_nodes(clusters)
        pool = _more_rows_than(most, points, _ROWS_A_LANDMARK * count, rng, monitor)
        with suppress(OutOfTimeError):
            nodes = _landmarks(pool, count, rng, monitor) if len(pool.masses) > most else pool
            if not monitor.out_of_time:
                return nodes
    few = max(_HURRIED_NODES, _HURRIED_NODES_A_CLUSTER * clusters)
    return _more_rows_than(clusters, points, few, rng, monitor)


def _more_rows_than(
    most: int, points: Points, size: int, rng: np.random.Generator, monitor: Monitor
) -> Nodes:
    """The distinct rows of a sample of this size or more: over `most`, or all that there are."""
    while True:
        pool, _ = distinct_rows(points.sample(size, rng), rng, monitor)
        if len(pool.masses) > most or size >= points.rows:
            return pool
        size *= _WIDER_SAMPLE  # The rows repeat so much that the sample may have missed some.


def distinct_rows(
    points: Points, rng: np.random.Generator, monitor: Monitor
) -> tuple[Nodes, Indices]:
    """One node for each distinct row that has weight, and the first row at each node."""
    monitor.report("graph")
    rows = points.numbers()
    monitor.report("graph")
    weights = points.row_weights()
    counted = np.flatnonzero(weights)
    if points.has_blanks:
        fill_blanks(rows, rng, monitor)
    # Sorting one projection is far faster than sorting whole rows. It confuses only rows that
    # differ by rounding error, and leaves the nodes in an order that owes nothing to the rows'.
    keys = np.einsum("ij,j->i", rows, rng.uniform(1, 2, rows.shape[1]))
    _, first, node_of_row = np.unique(keys[counted], return_index=True, return_inverse=True)
    masses = np.asarray(np.bincount(node_of_row, weights[counted]), np.float64)
    return Nodes(rows[counted[first]], masses), counted[first]


def fill_blanks(rows: Floats, rng: np.random.Generator, monitor: Monitor) -> None:
    """Copy each blank from the nearest row that has it: a mean would land between the shapes."""
    blanks = np.isnan(rows)
    counts = blanks.sum(axis=1)
    fuller = np.flatnonzero(counts <= np.median(counts))
    donors = rows[fuller[sample_rows(len(fuller), _MOST_DONORS, rng)]]
    means = np.nansum(rows, axis=0) / np.maximum(len(rows) - blanks.sum(axis=0), 1)
    index = NeighborIndex(np.where(np.isnan(donors), means, donors))
    gapped = np.flatnonzero(counts)
    if not len(gapped):
        return
    row, column = np.nonzero(blanks[gapped])
    values, count = means[column], min(_DONORS_A_ROW, len(donors))
    with suppress(OutOfTimeError):
        nearest = index.nearest_to_all(rows[gapped], count, monitor, give_up=True).nodes
        for donor in nearest.T[::-1]:
            offered = donors[donor[row], column]
            values = np.where(np.isnan(offered), values, offered)
    rows[gapped[row], column] = values


def _landmarks(pool: Nodes, count: int, rng: np.random.Generator, monitor: Monitor) -> Nodes:
    """Random rows, each moved to the mean of the rows nearest to it.

    One step of Lloyd's k-means evens out the gaps of a random sample. More would also even out its
    density, which is what tells a shape from the noise around it.
    """
    size = len(pool.positions)
    index = NeighborIndex(pool.positions[sample_rows(size, count, rng)])
    nearest = index.nearest_to_all(pool.positions, 1, monitor, give_up=True).nodes[:, 0]
    _, cell, members = np.unique(nearest, return_inverse=True, return_counts=True)
    cells = sparse.csr_array((pool.masses, (cell, np.arange(size))))
    masses = cells.sum(axis=1)
    # The landmarks already lie thicker where the rows do, so each counts as one average row.
    return Nodes(cells @ pool.positions / masses[:, None], masses / members, are_landmarks=True)

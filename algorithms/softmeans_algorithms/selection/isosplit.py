"""Finds groups that the density dips between, by ISO-SPLIT (Magland and Barnett, 2015).

k-means cuts the rows into many small groups. Neighbours are merged unless the density dips along
the line that best separates them. That test is blind to any linear map of the rows, but the first
cut is not, so the search can be repeated in other views of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.fitting import find_start
from softmeans_algorithms.core.modality import CLEAR_DIP, deepest_dip
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.scales import fit_spreads
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.selection.sample import (
    Sample,
    group_means,
    nearest_center,
    principal_axes,
    renumbered,
)

_COMPONENTS = 15
_ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES = 16, 6, 48
_FEWEST_ROWS = 4  # In each group of a pair, for a test.
_BEYOND_THE_MEANS = 0.6  # How far to look for peaks, with the means 1 apart.
_ICA_ITERATIONS = 30


class Border(NamedTuple):
    """Between two groups."""

    depth: float  # Of the dip, in standard errors.
    rows: Indices  # The first group's, then the second's.
    beyond: Flags  # Which of those lie on the second group's side of the dip.


def border(rows: Floats, first: Indices, second: Indices) -> Border:
    both = np.concatenate((first, second))
    if min(len(first), len(second)) < _FEWEST_ROWS:
        return Border(0.0, both, np.arange(len(both)) >= len(first))
    positions = _discriminant_positions(rows, both, len(first))
    depth, place = deepest_dip(positions, -_BEYOND_THE_MEANS, 1 + _BEYOND_THE_MEANS)
    return Border(depth, both, positions > place)


def borders(rows: Floats, labels: Indices, neighbors: Indices) -> list[Border]:
    """Along a spanning tree of the groups, which joins those with the most neighbours in common.

    Groups with none are joined to the nearest.
    """
    gaps = _squared_gaps(group_means(rows, labels))
    pairs = (labels[:, None] * len(gaps) + labels[neighbors]).ravel()
    links = np.bincount(pairs, minlength=gaps.size).reshape(gaps.shape)
    gaps /= gaps.max() or 1
    gaps -= links + links.T
    members = [np.flatnonzero(labels == group) for group in range(len(gaps))]
    joined, found = np.arange(len(gaps)) == 0, []
    while not joined.all():
        a, b = divmod(int(np.where(joined[:, None] > joined, gaps, np.inf).argmin()), len(gaps))
        joined[b] = True
        found.append(border(rows, members[a], members[b]))
    return found


def groups_in_views(sample: Sample, monitor: Monitor, *, any_shape: bool) -> Iterator[Indices]:
    """The groups among the rows as they are, and if asked, in views that undo their slant."""
    rows, neighbors = sample.rows, sample.neighbors.nodes
    leading = _leading(rows)
    yield (labels := isosplit(leading, neighbors, monitor))
    if not any_shape or rows.shape[1] == 1 or monitor.out_of_time:
        return
    yield (independent := isosplit(_independent_components(leading), neighbors, monitor))
    labels = max(labels, independent, key=np.max)
    if labels.any() and not monitor.out_of_time:
        yield isosplit(_leading(_whitened_within(rows, labels)), neighbors, monitor)


def isosplit(rows: Floats, neighbors: Indices, monitor: Monitor) -> Indices:
    """Each row's group. The density clearly dips between every two neighbouring groups."""
    monitor.report("choosing")
    distinct = len(np.unique(rows[:, 0]))
    leaves = min(max(len(rows) // _ROWS_A_LEAF, _FEWEST_LEAVES), _MOST_LEAVES, distinct)
    start = find_start(Space(Points.from_rows(rows)), FitOptions(leaves, restarts=1), monitor)
    labels = _merge_neighbors(rows, renumbered(nearest_center(rows, start.centers)))
    # The cuts have moved since their tests, and a dip that was luck seldom survives that.
    while labels.any():
        weakest = min(borders(rows, labels, neighbors), key=lambda each: each.depth)
        if weakest.depth > CLEAR_DIP:
            break
        labels[weakest.rows] = labels[weakest.rows[0]]
        labels = renumbered(labels)
    return labels


def _merge_neighbors(rows: Floats, labels: Indices) -> Indices:
    """Test the nearest untested pair. Merge it, or else move the cut between the two to the dip."""
    means = group_means(rows, labels)
    members = [np.flatnonzero(labels == group) for group in range(len(means))]
    gaps = _squared_gaps(means)
    untested = np.where(np.eye(len(gaps), dtype=bool), np.inf, gaps)
    while np.isfinite(untested.min()):
        a, b = divmod(int(untested.argmin()), len(means))
        untested[a, b] = untested[b, a] = np.inf
        if (gaps[a] + gaps[b]).min() < gaps[a, b]:  # A third group lies between them.
            continue
        depth, both, beyond = border(rows, members[a], members[b])
        if depth > CLEAR_DIP:
            members[a], members[b] = both[~beyond], both[beyond]
            continue
        members[a], members[b] = np.sort(both), both[:0]
        means[a], means[b] = rows[both].mean(axis=0), np.inf
        for group, line in ((a, ((means - means[a]) ** 2).sum(axis=1)), (b, np.inf)):
            gaps[group] = gaps[:, group] = untested[group] = untested[:, group] = line
        untested[a, a] = np.inf
    for group, own in enumerate(members):
        labels[own] = group
    return renumbered(labels)


def _squared_gaps(means: Floats) -> Floats:
    return np.asarray(((means[:, None] - means) ** 2).sum(axis=2))


def _leading(rows: Floats) -> Floats:
    return np.asarray((rows - rows.mean(axis=0)) @ principal_axes(rows, _COMPONENTS))


def _independent_components(components: Floats) -> Floats:
    """The least Gaussian directions, by FastICA (Hyvärinen, 1999), each on its natural scale."""
    white = components / np.maximum(components.std(axis=0), 1e-300)
    turn = np.eye(white.shape[1])
    for _ in range(_ICA_ITERATIONS):
        bent = np.tanh(2 * white @ turn)
        left, _, right = np.linalg.svd(
            white.T @ bent / len(white) - 2 * turn * (1 - bent**2).mean(0)
        )
        turn = left @ right
    sources = white @ turn
    return np.asarray(sources / np.nan_to_num(fit_spreads(np.sort(sources.T.copy())).spread, nan=1))


def _whitened_within(rows: Floats, labels: Indices) -> Floats:
    """The rows under the metric in which these groups are round, on average."""
    residuals = rows - group_means(rows, labels)[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    return np.asarray(
        rows @ axes / np.sqrt(np.abs(variances) + variances.sum() / len(rows) + 1e-300)
    )


@kernel
def _discriminant_positions(rows: Floats, both: Indices, first_size: int) -> Floats:
    """Where rows fall on Fisher's line between two groups, whose means are at 0 and 1.

    Alternate rows are placed on the line of the others, or in many columns any split would dip.
    """
    columns, positions = rows.shape[1], np.empty(len(both))
    gap, line = np.empty(columns), np.empty(columns)
    for half in range(2):
        means, scatter = np.zeros((2, columns)), np.zeros((columns, columns))
        _add_moments(rows, both[half::2], (first_size + 1 - half) // 2, means, scatter, gap)
        for j in range(columns):
            line[j] = means[1, j] - means[0, j]
        _solve(scatter, line)
        length = 1e-300
        for j in range(columns):
            length += line[j] * (means[1, j] - means[0, j])
        for i in range(1 - half, len(both), 2):
            along = 0.0
            for j in range(columns):
                along += line[j] * (rows[both[i], j] - means[0, j])
            positions[i] = along / length
    return positions


@inlined
def _add_moments(
    rows: Floats, both: Indices, first_size: int, means: Floats, scatter: Floats, gap: Floats
) -> None:
    """The two means, and the pooled scatter about them, shrunk towards a sphere."""
    columns = len(gap)
    for i in range(len(both)):
        group, size = (0, first_size) if i < first_size else (1, len(both) - first_size)
        for j in range(columns):
            means[group, j] += rows[both[i], j] / size
    for i in range(len(both)):
        for j in range(columns):
            gap[j] = rows[both[i], j] - means[int(i >= first_size), j]
        for j in range(columns):
            for k in range(columns):
                scatter[j, k] += gap[j] * gap[k]
    trace = 1e-200
    for j in range(columns):
        trace += scatter[j, j]
    for j in range(columns):
        scatter[j, j] += trace / len(both)


@inlined
def _solve(matrix: Floats, vector: Floats) -> None:
    """Gauss–Jordan in place. The matrix is positive definite, so it needs no pivoting."""
    for a in range(len(vector)):
        for other in range(len(vector)):
            if other != a:
                multiple = matrix[other, a] / matrix[a, a]
                vector[other] -= multiple * vector[a]
                for b in range(a, len(vector)):
                    matrix[other, b] -= multiple * matrix[a, b]
    for a in range(len(vector)):
        vector[a] /= matrix[a, a]

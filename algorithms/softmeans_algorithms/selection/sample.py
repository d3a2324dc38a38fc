"""The rows on which choices are made, as a small dense matrix, and their kNN graph."""

from functools import cached_property

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.spectral.neighbors import NeighborIndex, Neighbors
from softmeans_algorithms.spectral.nodes import fill_blanks

COMPONENTS, MOST_COMPONENTS = 50, 128
_ROWS, _NARROW_ROWS, _NARROW = 2048, 4096, 8
_WIDE_ROWS, _WIDE = 8192, 128  # Embeddings hold many groups, and their fit costs far more anyway.
_MOST_CELLS, _FEWEST_ROWS = 1 << 23, 256
_MOST_LEVELS = 32
_NEIGHBORS = 10
_WALK_STEPS = 5
_POWER_ITERATIONS = 3


class Sample:
    """`exact` has the points' own distances, or those of their leading principal components.

    In `rows`, tied values are also spread out, so that the gaps between the values of flags,
    ratings and categories do not pass for gaps between groups. No cluster should be
    narrower than `tie_variances`, half a step squared, or flags would decide every likelihood.
    """

    def __init__(self, points: Points, least_rows: int, monitor: Monitor) -> None:
        width = points.dimensions + int(np.diff(points.level_starts).clip(0, _MOST_LEVELS).sum())
        size = _NARROW_ROWS if width <= _NARROW else _ROWS
        if width > _WIDE:
            size = min(max(size, points.rows // 5), _WIDE_ROWS)
        size = min(size, max(_MOST_CELLS // width, _FEWEST_ROWS))
        self.points = unweighted_sample(points, max(size, least_rows))
        rng = np.random.default_rng(0)

        dense = self.points.numbers()
        if points.has_blanks:
            fill_blanks(dense, rng, monitor)
        categories = _one_hot(self.points)
        dense = np.hstack([dense, *categories])
        self.basis = _leading_axes(dense) if dense.shape[1] > COMPONENTS else None
        self.exact = dense if self.basis is None else dense @ self.basis
        self.rows, self.tie_variances = self.exact, np.zeros(self.exact.shape[1])
        if self.basis is None:
            down, up = _room_between_ties(dense)
            spread = dense - down + rng.random(dense.shape) * (down + up)
            filled = (_filling_simplex(each, rng) for each in categories)
            self.rows = np.hstack([spread[:, : points.dimensions], *filled])
            self.tie_variances = np.median(down + up, axis=0) ** 2 / 4

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def neighbors(self) -> Neighbors:
        """Each row, then its nearest others."""
        count = min(_NEIGHBORS, max(len(self) // 6, 1))
        return NeighborIndex(self.rows).nearest_to_all(self.rows, count + 1, Monitor())

    def strays(self, fewest: int) -> Flags:
        """Which rows are in no company of that many, even at thrice the table's radius."""
        radii = ((self.rows - np.median(self.rows, axis=0)) ** 2).sum(axis=1)
        reach = self.neighbors.squared[:, : max(fewest, 1)].max(axis=1)
        return np.asarray(reach > 3**2 * (np.quantile(radii, 0.9) or np.inf))

    def purity(self, labels: Indices) -> float:
        """The share of the rows' neighbours that are in their own cluster."""
        return float(np.mean(labels[self.neighbors.nodes[:, 1:]] == labels[:, None]))

    def cohesion(self, labels: Indices) -> float:
        """The chance that a short walk between neighbours stays in its cluster, less that of luck.

        It is a quick form of Markov stability (Delvenne, Yaliraki and Barahona, 2010).
        """
        return float(self.merged_cohesions(labels, np.arange(labels.max() + 1)[None])[0])

    def merged_cohesions(self, labels: Indices, owners: Indices) -> Floats:
        """The cohesion under each line of `owners`, which gives a cluster for each label.

        Each line must divide the clusters of the one before.
        """
        groups, ends = owners.shape[1], labels[self.neighbors.nodes[:, 1:]]
        links = np.bincount((labels[:, None] * groups + ends).ravel()) / ends.size
        first, second = np.divmod(np.flatnonzero(links), groups)
        lines_together = np.zeros(len(first), np.intp)
        for bit in reversed(range(len(owners).bit_length())):  # Bisection, for all links at once.
            more = np.minimum(lines_together + (1 << bit), len(owners))
            together = owners[more - 1, first] == owners[more - 1, second]
            lines_together[together] = more[together]
        purities = np.bincount(lines_together, links[links > 0], len(owners) + 1)[:0:-1].cumsum()
        shares = np.bincount(labels, minlength=groups) / len(labels)
        luck = [(np.bincount(line, shares) ** 2).sum() for line in owners]
        return np.asarray(purities[::-1] ** _WALK_STEPS - luck)


def _leading_axes(rows: Floats) -> Floats:
    """The usual number, and in a large sample all that have half the variance of the first.

    Hundreds of groups lie apart along hundreds of axes, about equally.
    """

    def strong(axes: Floats) -> int:
        projected = rows @ axes
        variances = (projected / (np.abs(projected).max() or 1)).var(axis=0)
        return int(np.count_nonzero(variances > variances[0] / 2))

    axes = principal_axes(rows, COMPONENTS)
    if len(rows) <= _ROWS or strong(axes) < COMPONENTS:
        return axes
    axes = principal_axes(rows, MOST_COMPONENTS)
    return axes[:, : max(strong(axes), COMPONENTS)]


def principal_axes(rows: Floats, count: int) -> Floats:
    """Up to `count` axes along which the rows vary, as columns (Halko and others, 2011)."""
    centered = rows - rows.mean(axis=0)
    centered /= np.abs(centered).max() or 1
    span = np.eye(rows.shape[1]) if rows.shape[1] <= 2 * count else None
    if span is None:
        span = np.random.default_rng(0).standard_normal((rows.shape[1], count + 10))
        for _ in range(_POWER_ITERATIONS):
            span = np.linalg.qr(centered.T @ (centered @ span)).Q
        centered = centered @ span
    variances, axes = np.linalg.eigh(centered.T @ centered)
    varied = max(np.count_nonzero(variances > 1e-12 * variances[-1]), 1)
    return np.asarray(span @ axes[:, ::-1][:, : min(count, varied)])


def group_means(rows: Floats, labels: Indices) -> Floats:
    """Labels run from 0, with none unused."""
    members = np.eye(labels.max() + 1)[labels]
    return np.asarray(members.T @ rows / members.sum(axis=0)[:, None])


def nearest_center(rows: Floats, centers: Floats) -> Indices:
    origin = centers.mean(axis=0)
    offsets = centers - origin
    gaps = (rows - origin) @ (-2 * offsets.T)
    gaps += (offsets**2).sum(axis=1)  # In place: there may be hundreds of centers.
    return np.asarray(gaps.argmin(axis=1))


def renumbered(labels: Indices) -> Indices:
    """The same groups, numbered from 0 with none unused."""
    return np.asarray((np.bincount(labels) > 0).cumsum()[labels] - 1)


def _one_hot(points: Points) -> list[Floats]:
    """Each category's commonest levels, as far apart as a mismatch is. A blank is their mean."""
    blocks = []
    for codes, weight in zip(points.codes, points.code_weights, strict=True):
        filled = codes > BLANK_CODE
        counts = np.bincount(codes[filled], minlength=1)
        levels = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        block = np.where(
            filled[:, None], codes[:, None] == levels, counts[levels] / max(filled.sum(), 1)
        )
        blocks.append(block * np.sqrt(weight / 2))
    return blocks


def _filling_simplex(one_hot: Floats, rng: np.random.Generator) -> Floats:
    """Each row at random in its level's part of a simplex, so that no gap is left between levels.

    The simplex is so large that each part has its mean where that level's rows were.
    """
    (rows, levels), own = one_hot.shape, one_hot.argmax(axis=1)
    if levels == 1:
        return one_hot
    places, each = rng.dirichlet(np.ones(levels), rows), np.arange(rows)
    nearest = places.argmax(axis=1)
    places[each, own], places[each, nearest] = places[each, nearest], places[each, own]
    high = places.max(axis=1).mean()
    low = (1 - high) / (levels - 1)
    moves = (places - low) / (high - low) - np.eye(levels)[own]
    return np.asarray(one_hot + moves * one_hot.max())


def _room_between_ties(rows: Floats) -> tuple[Floats, Floats]:
    """How far down and up each tied cell may move: half-way to the next value, but not into a gap.

    A gap is a step over twice as wide as that on the other side.
    """
    down, up = np.zeros((2, *rows.shape))
    for j in np.flatnonzero((np.diff(np.sort(rows.T)) == 0).any(axis=1)):
        values, places, counts = np.unique(rows[:, j], return_inverse=True, return_counts=True)
        if len(steps := np.diff(values)):
            below, above = np.append(steps[0], steps), np.append(steps, steps[-1])
            down[:, j] = (np.minimum(below, 2 * above) * (counts > 1) / 2)[places]
            up[:, j] = (np.minimum(above, 2 * below) * (counts > 1) / 2)[places]
    return down, up

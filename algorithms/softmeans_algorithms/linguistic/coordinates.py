"""Crisp coordinates between which the plain distance is a distance between fuzzy numbers.

That distance is Δmidpoint² + width_weight · Δradius², averaged over the levels. It is a quadratic
form in the numbers' parts, so a column needs one coordinate for each part that it stores, however
many levels there are: one for numbers, two for intervals, three for triangles. The first is the
number's position, and the second is in proportion to the width of its lowest cut. Weighted means of
coordinates are the coordinates of weighted fuzzy means.
"""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.threads import run_split
from softmeans_algorithms.linguistic.cuts import (
    DEVIATION,
    NO_DEVIATION,
    PARTS,
    Cuts,
    FuzzyCenters,
    FuzzyRows,
    cut,
)

DEFAULT_WIDTH_WEIGHT = 1 / 3
"""Makes the distance between two intervals the mean squared gap between their matching points."""

_NEGLIGIBLE = 1e-12
_ANY = tuple(range(PARTS))
# The kernel reads the first corner, the other corners' leads on it, and the deviation.
_FROM_LEADS = np.eye(PARTS)
_FROM_LEADS[0, :DEVIATION] = 1


class Metric(NamedTuple):
    levels: tuple[float, ...]
    width_weight: float = DEFAULT_WIDTH_WEIGHT


class _Bases(NamedTuple):
    """Linear maps for each column, padded with zeros to PARTS coordinates."""

    from_leads: Floats  # columns × PARTS × PARTS
    from_ends: Floats  # columns × PARTS × ends, the lower ends of all levels coming first
    to_ends: Floats  # columns × ends × PARTS
    used: Flags  # columns × PARTS


@dataclass(frozen=True)
class Embedded:
    """Fuzzy rows, and the same rows as points."""

    rows: FuzzyRows
    metric: Metric
    points: Points
    owners: Indices  # The column that each coordinate belongs to.
    leading: Indices  # Each column's first coordinate: its position.
    _bases: _Bases

    def scaled(self, offset: Floats, factor: Floats) -> "Embedded":
        """Give each column an offset, which moves positions only, and a factor."""
        shifts = np.zeros(len(self.owners))
        shifts[self.leading] = offset
        return replace(
            self,
            rows=self.rows._replace(offset=offset, factor=factor),
            points=self.points._replace(offset=shifts, factor=factor[self.owners]),
        )

    def weighted(self, code_weights: Floats) -> "Embedded":
        """Say what a mismatch in each category adds to a squared distance."""
        rows, points = self.rows._replace(code_weights=code_weights), self.points
        return replace(self, rows=rows, points=points._replace(code_weights=code_weights))

    @property
    def crisp(self) -> Indices:
        """Where a center has its crisp part: the positions, then the categories' shares."""
        return np.append(self.leading, np.arange(self.points.dimensions, self.points.width))

    def positions(self) -> Points:
        return self.points._replace(
            columns=self.leading, offset=self.rows.offset, factor=self.rows.factor
        )

    def widths(self) -> Floats:
        """What a unit of each coordinate adds to the width of its column's lowest cut."""
        to_ends, widths = self._bases.to_ends, np.zeros(self._bases.used.shape)
        widths[:, 1] = to_ends[:, len(self.metric.levels), 1] - to_ends[:, 0, 1]
        return widths[self._bases.used]

    def take(self, rows: Indices) -> "Embedded":
        """A copy of the given rows."""
        return replace(self, rows=self.rows.take(rows), points=self.points.take(rows))

    def coordinates(self, centers: FuzzyCenters) -> Floats:
        """The coordinates of the nearest fuzzy numbers that have the columns' own shapes."""
        padded = self._bases.from_ends @ _by_column(centers.cuts)
        return np.ascontiguousarray(np.hstack([padded[self._bases.used].T, centers.shares]))

    def fuzzy_centers(self, centers: Floats) -> FuzzyCenters:
        numbers, shares = np.hsplit(centers, [self.points.dimensions])
        padded = np.zeros((*self._bases.used.shape, len(centers)))
        padded[self._bases.used] = numbers.T
        ends, levels = (self._bases.to_ends @ padded).transpose(1, 2, 0), len(self.metric.levels)
        return FuzzyCenters(Cuts(ends[:levels], ends[levels:]).nested(), shares)


def embed(rows: FuzzyRows, metric: Metric, centers: Cuts | None = None) -> Embedded:
    """Any column in which `centers` have a shape that the rows lack gets all five coordinates."""
    shapes = [_shape(parts) for parts in rows.parts.tolist()]
    bases = _bases(shapes, metric)
    if centers is not None:
        ends = _by_column(centers)
        lost = np.abs(bases.to_ends @ (bases.from_ends @ ends) - ends).max(axis=(1, 2))
        fits = lost <= _NEGLIGIBLE * np.abs(ends).max(axis=(1, 2))
        bases = _bases([s if ok else _ANY for s, ok in zip(shapes, fits, strict=True)], metric)
    owners, ranks = np.nonzero(bases.used)
    owners, mixes = np.ascontiguousarray(owners), bases.from_leads[bases.used]
    values = np.empty((len(owners), rows.rows))
    run_split(
        lambda first, last: _mix(rows, owners, mixes, values, first, last),
        rows.rows,
        PARTS * values.size,
    )
    points = Points.from_columns(values, has_blanks=rows.has_blanks, weights=rows.weights)._replace(
        codes=rows.codes, level_starts=rows.level_starts, code_weights=rows.code_weights
    )
    embedded = Embedded(rows, metric, points, owners, np.flatnonzero(ranks == 0), bases)
    return embedded.scaled(rows.offset, rows.factor)


class Assigned(NamedTuple):
    points: Points
    centers: Floats
    assignment: Assignment
    objective: float


def assign(rows: FuzzyRows, metric: Metric, centers: FuzzyCenters, fuzzifier: float) -> Assigned:
    """Crisp memberships in given fuzzy centers."""
    data = embed(rows, metric, centers.cuts)
    coordinates = data.coordinates(centers)
    return Assigned(data.points, coordinates, *Space(data.points).assign(coordinates, fuzzifier))


def _by_column(centers: Cuts) -> Floats:
    """Columns × ends × clusters."""
    return np.concatenate(centers).transpose(2, 0, 1)


def _shape(parts: list[int]) -> tuple[int, ...]:
    """For each part, the first that shares its line: (0, 1, 1, 3, NO_DEVIATION) is a triangle."""
    return tuple(line if line == NO_DEVIATION else parts.index(line) for line in parts)


def _bases(shapes: list[tuple[int, ...]], metric: Metric) -> _Bases:
    return _Bases(*map(np.array, zip(*(_basis(shape, metric) for shape in shapes), strict=True)))


@functools.lru_cache(maxsize=256)
def _basis(shape: tuple[int, ...], metric: Metric) -> tuple[Floats, Floats, Floats, Flags]:
    count = len(metric.levels)
    middle_and_radius = np.array([[1, 1], [-1, 1]]) * [[1], [metric.width_weight**0.5]] / 2
    whiten = np.kron(middle_and_radius, np.eye(count)) / count**0.5

    def whitened(numbers: Floats) -> Floats:
        ends: Floats = np.concatenate(cut(numbers[None], metric.levels))[:, 0]
        return np.asarray(whiten @ ends)

    # What is left of each stored part's effect on the cuts, once a plain move is taken out.
    move = whitened(_FROM_LEADS[:1])
    effects = whitened(np.equal.outer(range(PARTS), shape).astype(float))
    axes, lengths, _ = np.linalg.svd(effects - move @ (move.T @ effects), full_matrices=False)
    axes = axes[:, lengths > _NEGLIGIBLE]
    # Turn the axes so that only the first of them changes the width of the lowest cut.
    ends = np.linalg.solve(whiten, axes)
    turn, widening = np.linalg.qr((ends[count] - ends[0])[:, None], mode="complete")
    axes = np.hstack([move, axes @ turn * np.copysign(1, widening.sum())])
    used = np.arange(PARTS) < axes.shape[1]
    axes = np.pad(axes, [(0, 0), (0, PARTS - axes.shape[1])])

    from_leads = axes.T @ whitened(_FROM_LEADS)
    to_ends = np.linalg.solve(whiten, axes)
    # Exact, so that a crisp number is its own coordinate and a large offset leaks into no other.
    from_leads[:, 0], to_ends[:, 0] = np.eye(PARTS)[0], 1
    return from_leads, axes.T @ whiten, to_ends, used


@kernel
def _mix(
    rows: FuzzyRows, owners: Indices, mixes: Floats, values: Floats, first: int, last: int
) -> None:
    for line in range(len(owners)):
        parts, out = rows.parts[owners[line]], values[line, first:last]
        a, b = rows.values[parts[0], first:last], rows.values[parts[1], first:last]
        c, d = rows.values[parts[2], first:last], rows.values[parts[3], first:last]
        of_a, of_b, of_c, of_d, of_deviation = mixes[line]
        for i in range(len(out)):
            out[i] = of_b * (b[i] - a[i]) + of_c * (c[i] - a[i]) + of_d * (d[i] - a[i])
        if parts[DEVIATION] != NO_DEVIATION:
            deviation = rows.values[parts[DEVIATION], first:last]
            for i in range(len(out)):
                out[i] += of_deviation * deviation[i]
        # A loop of its own keeps the compiler from adding the large term before the small ones.
        if of_a:
            for i in range(len(out)):
                out[i] += a[i]

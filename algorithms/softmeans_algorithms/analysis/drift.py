"""Tells whether new rows still look like the fitted ones, from counts alone.

Every comparison is of two shares: of the rows above a mark, blank, at a level or in a cluster. A
share has moved when the gap is both large, by Cohen's h (Cohen, 1988), and beyond chance, by the
G-test (Sokal and Rohlf, 1981). A small shift of a whole column is also looked for by a test for
trend (Armitage, 1955).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softmeans_algorithms.core.arrays import Codes, Flags, Floats, Indices
from softmeans_algorithms.core.compiled import kernel, subroutine
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.sampling import stratified_rows

FEWEST_ROWS = 10
_MOST_ROWS = 4096
_MOST_CELLS = 1 << 18
_ROWS_HOWEVER_WIDE = 512

# A shift of half a standard deviation, or a share that goes from 1% to 9%.
_LEAST_EFFECT = 0.4
_LEAST_GAP = 0.05
_COME_OR_GONE = 0.9
_A_FEW_ROWS = 3  # So few are outliers, and not drift.
_FALSE_ALARMS = 0.01
_MOST_OPTIMISM = 4
_NUDGE = 0.125  # In spreads.

# In spreads from the mean. The two ends stand for the ends of the fitted range.
_MARKS = np.array([-1e300, -2, -1, -0.5, 0, 0.5, 1, 2, 1e300])
# The range is rounded outwards, to about this many steps, so that it gives no cell away.
_STEPS = 128
_TRIMMED_AT = 4
_MOST_TRIMS = 3
_ROUNDING = 1e-12

# A histogram is one line: where its marks lie, how many cells are filled, and how many of those
# are above each mark.
MEAN, SPREAD, LOW, HIGH, FILLED, ABOVE = range(6)
HISTOGRAM_LENGTH = ABOVE + len(_MARKS)


class Counts(NamedTuple):
    histograms: Floats  # Of the watched numbers, and last of the distances.
    levels: Indices  # For each level of each category, as `Points.level_starts` lays them out.
    clusters: Indices  # The noise cluster is the last.


def sampled_rows(rows: int, columns: int) -> Indices:
    return stratified_rows(rows, min(_MOST_ROWS, max(_ROWS_HOWEVER_WIDE, _MOST_CELLS // columns)))


@kernel
def count(
    points: Points,
    labels: Codes,
    distances: NDArray[np.float32],
    limits: Floats,
    rows: Indices,
    watched: Indices,
    fitted: Floats,
) -> Counts:
    """Count the given rows at the marks of the `fitted` histograms, or with none, at their own.

    A distance is taken beside its cluster's outlier limit, so that tight clusters count as much.
    """
    clusters = np.zeros(len(limits) + 1, np.intp)
    for row in rows:
        clusters[labels[row]] += 1
    histograms, cells = np.zeros((len(watched) + 1, HISTOGRAM_LENGTH)), np.empty(len(rows))
    for line in range(len(histograms)):
        filled = 0
        if line < len(watched):
            j = watched[line]
            values, offset, factor = (
                points.values[points.columns[j]],
                points.offset[j],
                points.factor[j],
            )
            for row in rows:
                value = values[row]
                cells[filled] = (value - offset) * factor
                filled += value == value
        else:
            for row in rows:
                distance, limit = distances[row], limits[labels[row]]
                cells[filled] = distance / (distance + limit + 1e-300) if distance < np.inf else 1.0
                filled += 1
        if len(fitted):
            for part in range(FILLED):
                histograms[line, part] = fitted[line, part]
        else:
            _place_marks(cells[:filled], histograms[line])
        _count_above(cells[:filled], histograms[line])

    return Counts(histograms, _count_levels(points, rows), clusters)


@subroutine
def _count_levels(points: Points, rows: Indices) -> Indices:
    levels = np.zeros(points.level_starts[-1], np.intp)
    for j in range(len(points.codes)):
        for row in rows:
            if points.codes[j, row] != BLANK_CODE:
                levels[points.level_starts[j] + points.codes[j, row]] += 1
    return levels


@subroutine
def _place_marks(cells: Floats, histogram: Floats) -> None:
    """Far cells are trimmed if they make most of the spread: one could put every mark too far."""
    lowest, highest = (cells[0], cells[0]) if len(cells) else (0.0, 0.0)
    for i in range(len(cells)):
        lowest, highest = min(lowest, cells[i]), max(highest, cells[i])
    mean, spread = _moments(cells, lowest, highest) if lowest < highest else (0.0, 1.0)
    for _ in range(_MOST_TRIMS):
        floor, ceiling = mean - _TRIMMED_AT * spread, mean + _TRIMMED_AT * spread
        if lowest == highest or (floor <= lowest and highest <= ceiling):
            break
        inner_mean, inner_spread = _moments(cells, floor, ceiling)
        if not _ROUNDING * spread < inner_spread < spread / 2:
            break
        mean, spread = inner_mean, inner_spread
    step = 2 ** np.floor(np.log2(max(highest - lowest, _ROUNDING * abs(highest), 1e-100) / _STEPS))
    # Rounded, so that the order of a sum cannot show; and off the round numbers that cells take.
    grain = 2 ** np.rint(np.log2(max(spread, 1e-100) / _STEPS))
    histogram[MEAN] = grain * (np.rint(mean / grain) + 0.125)
    histogram[SPREAD] = grain * np.rint(spread / grain)
    histogram[LOW] = step * (np.floor(lowest / step) - 1)
    histogram[HIGH] = step * (np.ceil(highest / step) + 1)


@subroutine
def _moments(cells: Floats, floor: float, ceiling: float) -> tuple[float, float]:
    """The mean and standard deviation of the cells within bounds."""
    within = total = squares = 0.0
    for i in range(len(cells)):
        counted = 1.0 if (cells[i] >= floor) & (cells[i] <= ceiling) else 0.0
        within += counted
        total += counted * cells[i]
    mean = total / max(within, 1.0)
    for i in range(len(cells)):
        counted = 1.0 if (cells[i] >= floor) & (cells[i] <= ceiling) else 0.0
        squares += counted * (cells[i] - mean) ** 2
    return mean, math.sqrt(squares / max(within, 1.0))


@subroutine
def _count_above(cells: Floats, histogram: Floats) -> None:
    histogram[FILLED] = len(cells)
    for position in range(len(_MARKS)):
        level, above = mark(histogram, position), 0
        for i in range(len(cells)):
            above += cells[i] > level
        histogram[ABOVE + position] = above


@subroutine
def mark(histogram: Floats, position: int) -> float:
    level: float = histogram[MEAN] + _MARKS[position] * histogram[SPREAD]
    return min(max(level, histogram[LOW]), histogram[HIGH])


class Shares(NamedTuple):
    """How many of how many rows, among the fitted and the new. The four broadcast together."""

    fitted: ArrayLike
    fitted_rows: ArrayLike
    new: ArrayLike
    new_rows: ArrayLike

    def values(self) -> tuple[Floats, Floats]:
        return _share(self.fitted, self.fitted_rows), _share(self.new, self.new_rows)

    def surprise(self) -> Floats:
        """Half the G statistic: by Chernoff's bound, about −ln of the chance of such a gap."""
        fitted, new = self.values()
        both = _share(np.add(self.fitted, self.new), np.add(self.fitted_rows, self.new_rows))
        surprise: Floats = np.multiply(self.fitted_rows, _divergence(fitted, both))
        return surprise + np.multiply(self.new_rows, _divergence(new, both))

    def is_large(self, at_stake: ArrayLike = 1) -> Flags:
        """A small share counts too if it has come or gone, and is most of what is `at_stake`."""
        fitted, new = self.values()
        gap = np.abs(new - fitted)
        effect = 2 * np.abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(fitted)))
        is_wide = (gap >= _LEAST_GAP) & (effect >= _LEAST_EFFECT)
        is_whole = (2 * gap > at_stake) & (gap >= _COME_OR_GONE * np.maximum(fitted, new))
        enough = np.minimum(self.fitted_rows, self.new_rows) >= FEWEST_ROWS
        is_many = np.multiply(gap, self.new_rows).round() > _A_FEW_ROWS
        return np.asarray(enough & is_many & (is_wide | is_whole))

    def moved(self, comparisons: int) -> Flags:
        return self.is_large() & (self.surprise() > _least_surprise(comparisons))


def shares_above(fitted: Floats, new: Floats) -> Shares:
    """Histograms × marks."""
    return Shares(fitted[:, ABOVE:], fitted[:, [FILLED]], new[:, ABOVE:], new[:, [FILLED]])


def nudged(histograms: Floats, directions: Floats) -> Floats:
    """The histograms with their marks a little higher (1) or lower (−1), to count at."""
    moved = histograms.copy()
    moved[:, [MEAN, LOW, HIGH]] += (_NUDGE * directions * histograms[:, SPREAD])[:, None]
    return moved


def optimism(sizes: Floats, leverage: float) -> Floats:
    """How many times farther a new row may lie than a fitted one, which drew its cluster nearer."""
    return (sizes + leverage) / np.maximum(sizes - leverage, (sizes + leverage) / _MOST_OPTIMISM)


def moved_marks(above: Shares, higher: Floats, lower: Floats, comparisons: int) -> Flags:
    """Where the share above a mark has moved. `higher` and `lower` were counted at nudged marks.

    Only the part of a gap that outlasts a nudge counts as large, as in Lévy's metric. Otherwise
    prices that rise by a cent would carry half of the rows over a mark.
    """
    as_fitted = np.multiply(above.values()[0], above.new_rows)
    firm = above._replace(new=as_fitted.clip(higher[:, ABOVE:], lower[:, ABOVE:]))
    is_real = np.maximum(above.surprise(), _trend(above)) > _least_surprise(comparisons)
    # Fitted rows are nearer than chance has it, so of distances only the firm part is evidence.
    # Rows farther out than any fitted one are how a new group shows, so they are tested apart.
    of_distances = firm.surprise()[-1]
    is_real[-1] = of_distances > _least_surprise(comparisons)
    is_real[-1, -1] = of_distances[-1] > _least_surprise(1)
    # In a column that is mostly zero, a change of units moves only the few cells above the mean.
    return firm.is_large(at_stake=above.values()[0][:, _MARKS == 0]) & is_real


def _least_surprise(comparisons: int) -> float:
    """With Bonferroni's correction."""
    return math.log(comparisons / _FALSE_ALARMS)


def _trend(above: Shares) -> Floats:
    """The surprise of a shift in how many marks a row is above: z² / 2, for each histogram.

    Of the pooled and the separate variances the larger is taken, since each understates chance
    when a skewed column has few rows on one side.
    """
    odd = 2 * np.arange(len(_MARKS)) + 1  # The square of a count is a sum of odd numbers.
    means = [shares.sum(axis=1, keepdims=True) for shares in above.values()]
    fitted, new = (
        shares @ odd[:, None] - mean**2 for shares, mean in zip(above.values(), means, strict=True)
    )
    n, m = np.maximum(above.fitted_rows, 1), np.maximum(above.new_rows, 1)
    squared_gap = (means[1] - means[0]) ** 2
    pooled = (n * fitted + m * new + squared_gap * n * m / (n + m)) / (n * m)
    surprise: Floats = squared_gap / (2 * np.maximum(pooled, fitted / n + new / m) + 1e-300)
    return surprise


def _share(part: ArrayLike, whole: ArrayLike) -> Floats:
    return np.asarray(np.clip(np.divide(part, np.maximum(whole, 1)), 0, 1))


def _divergence(p: Floats, q: Floats) -> Floats:
    """Kullback and Leibler's, between two coins."""
    tiny = 1e-300
    heads, tails = np.log((p + tiny) / (q + tiny)), np.log((1 - p + tiny) / (1 - q + tiny))
    return np.asarray(p * heads + (1 - p) * tails)

"""Reads a column's scale from a sample: whether it wants a log, and how wide its groups are.

Everything is measured on the column's bulk, so that a few stray cells decide nothing, and within
its modes, so that groups which differ on the column are not mistaken for its spread or its skew.
The log is chosen by maximum likelihood, as by Box and Cox (1964).
"""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel, subroutine
from softmeans_algorithms.core.modality import mode_edges

# The bulk leaves out this share of the cells at each end, or this many if it can spare them.
_TAIL, _TAIL_CELLS = 0.015, 5
# In log-likelihood: a cell, about what a skewness of 1.2 gives; and in all, to rule out chance.
_LEAST_GAIN, _LEAST_TOTAL_GAIN = 0.15, 6.0
_HEAP = 0.1  # As a share of the cells.
_KNEES = 8  # Each half the last, from twice the bulk's range.
# With so few values a column is a flag, a rating or a code, which has no tail and no groups.
_FEW_VALUES = 10
# In deviations within the modes: from this gap on they are groups. A ring's two sides are at 4.1.
_GROUPS_GAP = 4.5
# In scaled units: with this gap between its groups, no number of other columns drowns a column.
_AMPLE_GAP = 7.0


class Spreads(NamedTuple):
    """An entry for each column."""

    mean: Floats  # Of the cells that are not strays.
    deviation: Floats  # Likewise.
    spread: Floats  # What should count as one unit; equal to the deviation in an ordinary column.
    low: Floats  # The ends of the bulk.
    high: Floats


def signed_log(values: Floats, origin: Floats | float, knee: Floats | float) -> Floats:
    """Linear within a knee of the origin, and logarithmic beyond it on both sides."""
    gaps = values - origin
    logs: Floats = np.copysign(np.log(np.abs(gaps) + knee) - np.log(knee), gaps)
    return logs


def signed_exp(logs: Floats, origin: Floats | float, knee: Floats | float) -> Floats:
    """The inverse of `signed_log`."""
    with np.errstate(over="ignore"):
        values: Floats = origin + np.copysign(np.expm1(np.abs(logs)) * knee, logs)
    return np.nan_to_num(values, nan=np.nan)


def fit_logs(ordered: Floats) -> Floats:
    """The origin and knee of `signed_log` for each ascending line; a knee of 0 where none helps."""
    logs = np.zeros((len(ordered), 2))
    _fit_logs(ordered, logs)
    return logs


def fit_spreads(ordered: Floats) -> Spreads:
    """From ascending lines, blanks last. All is NaN for a line that shows no variation."""
    found = np.full((len(Spreads._fields), len(ordered)), np.nan)
    _fit_spreads(ordered, found)
    return Spreads(*found)


@kernel
def _fit_logs(ordered: Floats, logs: Floats) -> None:
    for j in range(len(ordered)):
        floor = 0  # A heap of cells at the least value, such as zeros, makes no tail of the rest.
        while floor + 1 < ordered.shape[1] and ordered[j, floor + 1] == ordered[j, 0]:
            floor += 1
        cells = _balanced(ordered[j, floor if floor > _HEAP * ordered.shape[1] else 0 :])
        tail = _tail(len(cells))
        bulk = cells[tail : len(cells) - tail]
        if _has_few_values(bulk):
            continue
        reach, step = bulk[-1] - bulk[0], _least_step(bulk)
        plain, logged = np.empty(len(bulk)), np.empty(len(bulk))
        for i in range(len(bulk)):
            plain[i] = logged[i] = (bulk[i] - bulk[0]) / reach
        # Modes that only the log reveals may call for another knee, hence a second round.
        for _ in range(2):
            edges = _modes(logged)
            knee = _likeliest_knee(plain, edges, step / reach, logged)
            logs[j, 0], logs[j, 1] = bulk[0], knee * reach
            if not knee:
                break
            for i in range(len(bulk)):
                logged[i] = np.log(1 + plain[i] / knee)


@subroutine
def _likeliest_knee(plain: Floats, edges: Indices, least: float, logged: Floats) -> float:
    """The knee under which the modes are most nearly Gaussians of one width, or 0."""
    width, knee, best, most = _within(plain, edges), 2.0, 0.0, 0.0
    for _ in range(_KNEES):
        if knee < least:
            break
        for i in range(len(plain)):
            logged[i] = np.log(1 + plain[i] / knee)
        gain = np.log(width / (knee * _within(logged, edges))) - _mean(logged)
        if not gain > most:
            break
        best, most, knee = knee, gain, knee / 2
    return best if most > max(_LEAST_GAIN, _LEAST_TOTAL_GAIN / len(plain)) else 0.0


@kernel
def _fit_spreads(ordered: Floats, found: Floats) -> None:
    for j in range(len(ordered)):
        cells = _balanced(ordered[j])
        first, last = _tail(len(cells)), len(cells) - _tail(len(cells))
        if first == last or cells[first] == cells[last - 1]:
            continue
        low, reach = cells[first], cells[last - 1] - cells[first]
        found[3, j], found[4, j] = low, cells[last - 1]
        for i in range(len(cells)):
            cells[i] = (cells[i] - low) / reach
        bulk = cells[first:last]
        while first > 0 and cells[first - 1] >= -1:
            first -= 1
        while last < len(cells) and cells[last] <= 2:
            last += 1
        spread = np.sqrt(_scatter(cells[first:last]) / (last - first))
        found[0, j], found[1, j] = low + reach * _mean(cells[first:last]), reach * spread

        edges, gap = _modes(bulk), np.inf
        for mode in range(1, len(edges) - 1):
            below, above = bulk[edges[mode - 1] : edges[mode]], bulk[edges[mode] : edges[mode + 1]]
            gap = min(gap, _mean(above) - _mean(below))
        if gap > _GROUPS_GAP * _within(bulk, edges):
            spread = min(spread, max(gap / _AMPLE_GAP, _within(bulk, edges)))
        found[2, j] = reach * spread


@subroutine
def _balanced(ordered: Floats) -> Floats:
    """The filled cells, with a value that most of them share cut down to as many as the rest.

    A rare flag is then as wide as an even one, and is not blown up for being rare.
    """
    filled = len(ordered)
    while filled and np.isnan(ordered[filled - 1]):
        filled -= 1
    shared = 0
    for i in range(filled):
        shared += ordered[i] == ordered[filled // 2]
    surplus = max(2 * shared - filled, 0)
    cells, kept = np.empty(filled - surplus), 0
    for i in range(filled):
        if surplus and ordered[i] == ordered[filled // 2]:
            surplus -= 1
        else:
            cells[kept], kept = ordered[i], kept + 1
    return cells


@subroutine
def _modes(ordered: Floats) -> Indices:
    if not _has_few_values(ordered):
        return mode_edges(ordered)
    edges = np.empty(2, np.intp)
    edges[0], edges[1] = 0, len(ordered)
    return edges


@subroutine
def _has_few_values(ordered: Floats) -> bool:
    distinct = 1
    for i in range(1, len(ordered)):
        distinct += ordered[i] > ordered[i - 1]
    return distinct <= _FEW_VALUES


@inlined
def _tail(cells: int) -> int:
    return max(int(_TAIL * cells), min(_TAIL_CELLS, cells // 12))


@inlined
def _least_step(ordered: Floats) -> float:
    step = np.inf
    for i in range(1, len(ordered)):
        if ordered[i] > ordered[i - 1]:
            step = min(step, ordered[i] - ordered[i - 1])
    return step


@subroutine
def _within(ordered: Floats, edges: Indices) -> float:
    """The deviation about each mode's own mean."""
    scatter = 0.0
    for mode in range(len(edges) - 1):
        scatter += _scatter(ordered[edges[mode] : edges[mode + 1]])
    return float(np.sqrt(scatter / len(ordered)))


@subroutine
def _scatter(values: Floats) -> float:
    mean, scatter = _mean(values), 0.0
    for i in range(len(values)):
        scatter += (values[i] - mean) ** 2
    return scatter


@subroutine
def _mean(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)

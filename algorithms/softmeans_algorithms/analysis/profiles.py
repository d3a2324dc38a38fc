"""Describes each cluster: how its columns differ from the whole, and its most typical rows.

Differences are effect sizes (Cohen, 1988).
"""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.points import BLANK_CODE, Points
from softmeans_algorithms.core.results import Assignment
from softmeans_algorithms.core.threads import run_split

SMALLEST_EFFECT = 0.2
"""The least effect size worth reporting: Cohen's "small"."""

EXAMPLE_ROWS = 3
_ROWS_AT_A_TIME = 1024


class Contrasts(NamedTuple):
    """Weighted means of the numbers, then shares of the levels, laid out as centers are.

    A mean is NaN, and its effect 0, where the cluster has only blanks.
    """

    means: Floats  # clusters × width
    overall: Floats  # width
    # For a number, the gap to the overall mean in standard deviations; for a level, Cohen's h.
    effects: Floats
    filled: Indices  # columns × clusters: how many rows have a value


def contrasts(points: Points, labels: Codes, clusters: int) -> Contrasts:
    """Rows with a negative label take no part."""
    means, effects = np.empty((2, clusters + 1, points.width))
    columns = points.dimensions + len(points.codes)
    filled = np.empty((columns, clusters), np.intp)
    run_split(
        lambda first, last: _contrast(points, labels, first, last, means, effects, filled),
        columns,
        cost=4 * columns * points.rows,
    )
    return Contrasts(means[:-1], means[-1], effects[:-1], filled)


@kernel
def _contrast(
    points: Points,
    labels: Codes,
    first: int,
    last: int,
    means: Floats,
    effects: Floats,
    filled: Indices,
) -> None:
    """Fill in the given columns. The last line of `means` stands for all the clusters together."""
    dimensions = len(points.columns)
    # Separate from the outputs, whose cache lines other threads are writing to.
    masses, rows = np.zeros(len(means)), np.zeros(len(means) - 1, np.intp)
    gaps = np.empty(_ROWS_AT_A_TIME)
    for j in range(first, last):
        if j == first or j >= dimensions or points.has_blanks:
            masses, rows = np.zeros(len(means)), np.zeros(len(means) - 1, np.intp)
            if j < dimensions:
                _count_filled(points, labels, j, rows, masses)
        if j < dimensions:
            _contrast_number(points, labels, j, masses, np.zeros(len(means)), gaps, means, effects)
        else:
            start, end = points.level_starts[j - dimensions : j - dimensions + 2]
            counts = np.zeros((len(means), end - start))
            _count_levels(
                points.codes[j - dimensions], points.weights, labels, rows, masses, counts
            )
            for level in range(end - start):
                position, overall = dimensions + start + level, counts[-1, level] / masses[-1]
                for k in range(len(means)):
                    share = means[k, position] = counts[k, level] / masses[k]
                    effects[k, position] = _cohens_h(share, overall) if masses[k] > 0 else 0.0
        for k in range(len(rows)):
            filled[j, k] = rows[k]


@inlined
def _contrast_number(
    points: Points,
    labels: Codes,
    j: int,
    masses: Floats,
    sums: Floats,
    gaps: Floats,
    means: Floats,
    effects: Floats,
) -> None:
    column, weights, factor = points.values[points.columns[j]], points.weights, points.factor[j]
    # Measured from one of the values, the squares keep their digits under any offset.
    origin = squares = 0.0
    for row in range(len(labels)):
        if labels[row] >= 0 and not np.isnan(column[row]):
            origin = column[row]
            break
    for start in range(0, len(labels), len(gaps)):
        cells, own, given = column[start:], labels[start : start + len(gaps)], weights[start:]
        for i in range(len(own)):  # Apart from the next loop, which cannot be vectorised.
            gap = (cells[i] - origin) * factor
            gap = gap if (own[i] >= 0) & (gap == gap) else 0.0
            gaps[i] = given[i] * gap if len(weights) else gap
            squares += gaps[i] * gap
        for i in range(len(own)):
            sums[np.uintp(max(own[i], 0))] += gaps[i]
    for k in range(len(sums) - 1):
        sums[-1] += sums[k]
    overall = sums[-1] / masses[-1]
    variance = squares / masses[-1] - overall * overall
    for k in range(len(sums)):
        mean = sums[k] / masses[k]
        means[k, j] = mean + (origin - points.offset[j]) * factor
        known = masses[k] > 0 and variance > 0
        effects[k, j] = (mean - overall) / np.sqrt(variance) if known else 0.0


@inlined
def _count_filled(points: Points, labels: Codes, j: int, rows: Indices, masses: Floats) -> None:
    column, weights = points.values[points.columns[j]], points.weights
    for row in range(len(labels)):
        if labels[row] >= 0 and not np.isnan(column[row]):
            rows[np.uintp(labels[row])] += 1
            masses[np.uintp(labels[row])] += weights[row] if len(weights) else 1.0
    for k in range(len(rows)):
        masses[-1] += masses[k]


@inlined
def _count_levels(
    codes: Codes, weights: Floats, labels: Codes, rows: Indices, masses: Floats, counts: Floats
) -> None:
    for row in range(len(labels)):
        if labels[row] >= 0 and codes[row] > BLANK_CODE:
            rows[labels[row]] += 1
            counts[labels[row], codes[row]] += weights[row] if len(weights) else 1.0
    for k in range(len(counts) - 1):
        for level in range(counts.shape[1]):
            counts[-1, level] += counts[k, level]
            masses[k] += counts[k, level]
        masses[-1] += masses[k]


@inlined
def _cohens_h(share: float, overall: float) -> float:
    return float(2 * (np.arcsin(np.sqrt(min(share, 1.0))) - np.arcsin(np.sqrt(min(overall, 1.0)))))


class Members(NamedTuple):
    """A line a cluster. Lists of rows start with the best example and are padded with −1."""

    sizes: Indices
    typical: Indices  # The highest memberships; among memberships of 1, the nearest rows.
    borderline: Indices  # The smallest leads over the next cluster.
    overlap: Floats  # The mean membership of its rows in each cluster; 0 if it has no rows.


def members(assignment: Assignment) -> Members:
    clusters = assignment.memberships.shape[1]
    typical, borderline = np.full((2, clusters, EXAMPLE_ROWS), -1)
    found = Members(np.zeros(clusters, np.intp), typical, borderline, np.zeros((clusters,) * 2))
    _scan_members(assignment, found, np.full((2, clusters, EXAMPLE_ROWS), -np.inf))
    return found


@kernel
def _scan_members(assignment: Assignment, found: Members, scores: Floats) -> None:
    memberships, labels, distances = assignment
    sizes, typical, borderline, overlap = found
    typicality, ambiguity, clusters = scores[0], scores[1], len(sizes)
    for row in range(len(labels)):
        label = labels[row]
        if label < 0:
            continue
        sizes[label] += 1
        for k in range(clusters):
            overlap[label, k] += memberships[row, k]
        own = memberships[row, label]
        score = own if own < 1 else 1 + 1 / (1 + np.float64(distances[row]))
        if score > typicality[label, -1]:
            _insert(typicality, typical, label, score, row)
        # No other membership exceeds 1 − own, which rules out most rows without a look.
        if 1 - 2 * own > ambiguity[label, -1]:
            runner_up = 0.0
            for k in range(clusters):
                runner_up = max(runner_up, 0.0 if k == label else memberships[row, k])
            if runner_up - own > ambiguity[label, -1]:
                _insert(ambiguity, borderline, label, runner_up - own, row)
    for label in range(clusters):
        for k in range(clusters):
            overlap[label, k] /= max(sizes[label], 1)


@inlined
def _insert(scores: Floats, rows: Indices, label: int, score: float, row: int) -> None:
    place = EXAMPLE_ROWS - 1
    while place > 0 and score > scores[label, place - 1]:
        scores[label, place], rows[label, place] = scores[label, place - 1], rows[label, place - 1]
        place -= 1
    scores[label, place], rows[label, place] = score, row

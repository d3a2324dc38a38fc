"""Each cluster's most typical and most borderline rows, and its overlap with the others."""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.compiled import inlined, kernel
from softmeans_algorithms.core.results import Assignment

EXAMPLE_ROWS = 3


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
    _survey(assignment, found, np.full((2, clusters, EXAMPLE_ROWS), -np.inf))
    return found


@kernel
def _survey(assignment: Assignment, found: Members, scores: Floats) -> None:
    memberships, labels, distances = assignment
    sizes, typical, borderline, overlap = found
    typicality, doubt, clusters = scores[0], scores[1], len(sizes)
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
        if 1 - 2 * own > doubt[label, -1]:
            runner_up = 0.0
            for k in range(clusters):
                runner_up = max(runner_up, 0.0 if k == label else memberships[row, k])
            if runner_up - own > doubt[label, -1]:
                _insert(doubt, borderline, label, runner_up - own, row)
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

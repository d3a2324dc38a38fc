"""Lays rows of many columns on a plane, by the simplest view that shows their clusters."""

from typing import Literal, NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Codes, Floats, Indices

# The view follows the centers; the rows' own spread decides what the centers leave open.
_WEIGHT_OF_SPREAD = 0.15
_MOST_COORDINATES = 300
_ROWS_A_WHITENED_COORDINATE = 10
_SHRINKAGE = 1e-3

_JUDGED_ROWS = 1_000
# A less plain view must put this many more of the rows next to one of their own cluster.
_WORTHWHILE = 0.07

_MAPPED_ROWS = 2_000
_NEIGHBORS = 8
_STRANGERS = 8
_EPOCHS = 150


class Projection(NamedTuple):
    kind: Literal["columns", "centers", "discriminant", "neighbors"]
    rows: Indices  # Those that are placed.
    placed: Floats  # rows × 2
    centers: Floats | None = None
    directions: Floats | None = None  # coordinates × 2


def project(rows: Floats, centers: Floats, labels: Codes, *, flat: bool = False) -> Projection:
    """`rows` have mean 0, and `centers` are in the same space. `flat` rules out the neighbours."""
    sizes = np.bincount(labels[labels >= 0], minlength=len(centers))
    every = np.arange(len(rows))
    directions = _principal(rows, centers, sizes)
    best = Projection("centers", every, rows @ directions, centers @ directions, directions)
    agreement = _agreement(best.placed, labels)
    if agreement > 1 - _WORTHWHILE:
        return best

    if rows.shape[1] <= min(_MOST_COORDINATES, len(rows) / _ROWS_A_WHITENED_COORDINATE):
        whitening = _whitening(rows[labels >= 0] - centers[labels[labels >= 0]])
        directions = whitening @ _principal(rows @ whitening, centers @ whitening, sizes)
        if (found := _agreement(rows @ directions, labels)) > agreement + _WORTHWHILE:
            agreement, placed = found, rows @ directions
            best = Projection("discriminant", every, placed, centers @ directions, directions)

    some = every[:: 1 + (len(rows) - 1) // _MAPPED_ROWS]
    if flat or len(some) < 4 * _NEIGHBORS:
        return best
    if _agreement(rows, labels) > agreement + _WORTHWHILE:
        placed = neighbor_map(rows[some], best.placed[some])
        if _agreement(placed, labels[some]) > agreement + _WORTHWHILE:
            return Projection("neighbors", some, placed)
    return best


def _principal(rows: Floats, centers: Floats, sizes: Indices) -> Floats:
    """The two orthonormal directions along which the centers, and then the rows, spread most."""
    spread = np.vstack([centers * np.sqrt(sizes)[:, None], rows * _WEIGHT_OF_SPREAD**0.5])
    widest = np.argsort(-np.square(spread).sum(axis=0), kind="stable")[:_MOST_COORDINATES]
    kept = spread[:, widest]
    vectors = np.linalg.eigh(kept.T @ kept)[1][:, :-3:-1]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), range(vectors.shape[1])])
    directions = np.zeros((rows.shape[1], 2))
    directions[widest, : vectors.shape[1]] = vectors
    return directions


def _whitening(residuals: Floats) -> Floats:
    """Makes the clusters round, so that the centers' plane is Fisher's discriminant plane."""
    variances, vectors = np.linalg.eigh(residuals.T @ residuals)
    whitening: Floats = vectors / np.sqrt(variances.clip(0) + (_SHRINKAGE * variances.mean() or 1))
    return whitening


def _distances(rows: Floats) -> Floats:
    """In each line, the order of the distances to the other rows."""
    rows = (rows / (np.abs(rows).max() or 1)).astype(np.float32)
    distances: Floats = rows @ (-2 * rows.T)
    distances += np.square(rows).sum(axis=1)
    np.fill_diagonal(distances, np.inf)
    return distances


def _agreement(rows: Floats, labels: Codes) -> float:
    """The share of rows whose nearest neighbour is of their own cluster."""
    some = slice(None, None, 1 + (len(rows) - 1) // _JUDGED_ROWS)
    return float(np.mean(labels[some][_distances(rows[some]).argmin(axis=1)] == labels[some]))


def neighbor_map(rows: Floats, start: Floats) -> Floats:
    """Each row is drawn to its nearest neighbours and pushed from random rows, by the forces of
    LargeVis (Tang et al., 2016). Only `start` knows of the clusters."""
    count, rng = len(rows), np.random.default_rng(0)
    neighbors = _distances(rows).argpartition(_NEIGHBORS, axis=1)[:, :_NEIGHBORS].T.copy()
    places = start[:, 0] + 1j * start[:, 1]
    places = places * (5 / (places.std() or 1)) + 0.01 * rng.normal(size=2 * count).view(complex)
    for rate in np.linspace(0.5, 0, _EPOCHS):
        gaps = places[neighbors] - places
        pulls = gaps * (1 / (1 + gaps.real**2 + gaps.imag**2))
        moves = pulls.sum(axis=0)
        np.subtract.at(moves, neighbors.ravel(), pulls.ravel())
        gaps = places - places[rng.integers(count, size=(_STRANGERS, count))]
        squares = gaps.real**2 + gaps.imag**2
        moves += (gaps * (8 / ((0.1 + squares) * (1 + squares)))).sum(axis=0)
        places += rate / 2 * moves
    return np.column_stack([places.real, places.imag])

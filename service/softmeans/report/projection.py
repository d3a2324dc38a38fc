"""Placing rows and centers on a plane."""

from dataclasses import dataclass

import numpy as np

from softmeans.encoding import level_shares, unscaled
from softmeans.schemas.encoding import Encoding
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.points import Points

_MOST_LEVELS = 20
_MOST_COORDINATES = 300
# Two levels then lie as far apart as two numbers that differ by two standard deviations.
_LEVEL_LENGTH = 2**0.5
# The view follows the centers; the rows' own spread settles what the centers leave open.
_WEIGHT_OF_SPREAD = 0.15
_LEADING_COLUMNS = 3
_LEADING_SHARE = 0.15
_JITTER = 0.012


@dataclass(frozen=True)
class Plane:
    rows: Floats  # rows × 2; or rows × 1 for a table of one number
    centers: Floats
    axes: list[list[str]]  # The columns, if any, that dominate each axis.
    shown: float | None  # The share of the rows' variance in view. None if the axes are columns.


def project(
    encoding: Encoding, points: Points, centers: Floats, labels: Codes, stretch: dict[str, float]
) -> Plane:
    """`centers` are scaled, and `stretch` says how much a column counts, if not 1."""
    numbers = points.numbers()
    # A blank is drawn where the row's cluster is.
    numbers = np.where(np.isnan(numbers), centers[labels, : points.dimensions], numbers)
    if len(encoding.features) <= 2 and all(each.type == "number" for each in encoding.features):
        axes = [[name] for name in encoding.names]
        return Plane(
            unscaled(encoding.numeric, numbers), unscaled(encoding.numeric, centers), axes, None
        )

    rows, middles, names = _with_levels(encoding, points, numbers, centers)
    lengths = np.array([stretch.get(name, 1.0) for name in names])
    mean = rows.mean(axis=0)
    rows, middles = (rows - mean) * lengths, (middles - mean) * lengths
    directions = _directions(
        rows, middles, np.bincount(labels[labels >= 0], minlength=len(centers))
    )
    placed = rows @ directions
    shown = float(np.square(placed).sum() / max(np.square(rows).sum(), 1e-300))
    if not any(each.type == "number" for each in encoding.features):
        # Rows with the same levels would hide behind one another.
        placed += np.random.default_rng(0).normal(size=placed.shape) * _JITTER * np.ptp(placed)
    return Plane(placed, middles @ directions, [_leading(names, d) for d in directions.T], shown)


def _with_levels(
    encoding: Encoding, points: Points, numbers: Floats, centers: Floats
) -> tuple[Floats, Floats, list[str]]:
    """Add a coordinate for each common level. Also returns the column behind each coordinate."""
    rows, middles = [numbers], [centers[:, : points.dimensions]]
    names = [feature.name for feature in encoding.numeric]
    blocks = level_shares(encoding, centers).items()
    for codes, (name, shares) in zip(points.codes, blocks, strict=True):
        counts = np.bincount(codes[codes >= 0], minlength=shares.shape[1])
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        rows.append((codes[:, None] == common) * _LEVEL_LENGTH)
        middles.append(shares[:, common] * _LEVEL_LENGTH)
        names += [name] * len(common)
    return np.hstack(rows), np.hstack(middles), names


def _directions(rows: Floats, centers: Floats, sizes: np.ndarray) -> Floats:
    """The two orthonormal directions along which the centers, and then the rows, spread most."""
    spread = np.vstack([centers * np.sqrt(sizes)[:, None], rows * _WEIGHT_OF_SPREAD**0.5])
    widest = np.argsort(-np.square(spread).sum(axis=0), kind="stable")[:_MOST_COORDINATES]
    vectors = np.linalg.eigh(spread[:, widest].T @ spread[:, widest])[1][:, :-3:-1]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), range(vectors.shape[1])])
    directions = np.zeros((rows.shape[1], vectors.shape[1]))
    directions[widest] = vectors
    return directions


def _leading(names: list[str], direction: Floats) -> list[str]:
    shares: dict[str, float] = {}
    for name, share in zip(names, np.square(direction).tolist(), strict=True):
        shares[name] = shares.get(name, 0) + share
    leading = sorted(shares, key=shares.__getitem__, reverse=True)[:_LEADING_COLUMNS]
    return [name for name in leading if shares[name] >= _LEADING_SHARE]

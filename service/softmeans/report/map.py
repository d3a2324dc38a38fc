"""The map: the rows projected on a plane, colored by cluster and shaded by membership."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from softmeans.encoding import level_shares, unscaled
from softmeans.report.plots import INK, MUTED, image_of, new_plot, shaded
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.model import ModelDocument
from softmeans.wording import short
from softmeans.work import DROPPED_LABEL, Clustering
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.points import Points, sample_rows
from softmeans_algorithms.core.results import NOISE_LABEL

_MOST_ROWS = 10_000
_MOST_CELLS = 4_000_000
_FEWEST_ROWS = 100
_DOTS_A_CALL = 800  # Matplotlib holds the GIL while it draws one collection.
_MOST_NUMBERED_CENTERS = 60
# Rows this many times farther out than the bulk are left off, or the rest would be a dot.
_FAR = 2.0

_MOST_LEVELS = 20
_MOST_COORDINATES = 300
# Two levels then lie as far apart as two numbers that differ by two standard deviations.
_LEVEL_LENGTH = 2**0.5
# The view follows the centers; the rows' own spread decides what the centers leave open.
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


class Map(NamedTuple):
    image: str
    rows: int  # How many are drawn.
    beyond: int  # How many of the sample lie outside the frame.
    shown: float | None
    has_outliers: bool


def draw_map(
    clustering: Clustering, model: ModelDocument, points: Points, colors: list[str]
) -> Map:
    encoding, centers = model.encoding, model.centers
    rows = _sample(clustering, len(encoding.features))
    labels = clustering.row_arrays["labels"][rows]
    plane = _project(encoding, points.take(rows), centers, labels, model.emphasis)

    strongest = clustering.row_arrays["memberships"][rows].max(axis=1)
    by_membership = plane.rows.shape[1] == 1
    if by_membership:
        placed = np.column_stack([plane.rows, strongest])
        middles = np.column_stack([plane.centers, np.ones(len(centers))])
    else:
        placed, middles = plane.rows, plane.centers
    certainty = np.where(
        labels == NOISE_LABEL, 0, (strongest * len(colors) - 1) / (len(colors) - 1)
    )
    tints = shaded(to_rgba_array(colors)[labels, :3], certainty)
    outliers = clustering.row_arrays["outliers"][rows]
    inside = _in_frame(placed, middles)

    plot = new_plot(7.4, 5.3, left=0.8 if plane.shown is None else 0.35)
    _draw_rows(plot, placed[inside], tints[inside], outliers[inside])
    _draw_centers(plot, middles, colors)
    _label_axes(plot, plane, by_membership)
    drawn = int(inside.sum())
    return Map(image_of(plot), drawn, len(rows) - drawn, plane.shown, bool(outliers[inside].any()))


def _sample(clustering: Clustering, features: int) -> Indices:
    """Random rows, and some of every cluster, however small it is."""
    result = clustering.summary
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // features))
    drawn = sample_rows(result["rows"], size, np.random.default_rng(0))
    typical = [row for profile in result["profiles"] for row in profile["typical_rows"]][:size]
    rows = np.union1d(drawn, np.array(typical, np.intp))
    kept: Indices = rows[clustering.row_arrays["labels"][rows] != DROPPED_LABEL]
    return kept


def _in_frame(rows: Floats, centers: Floats) -> np.ndarray:
    low, high = np.quantile(rows, [0.01, 0.99], axis=0, method="nearest")
    low, high = np.minimum(low, centers.min(axis=0)), np.maximum(high, centers.max(axis=0))
    margin = np.where(high > low, _FAR * (high - low), np.inf)
    inside: np.ndarray = ((rows >= low - margin) & (rows <= high + margin)).all(axis=1)
    return inside


def _draw_rows(plot: Axes, rows: Floats, tints: Floats, outliers: np.ndarray) -> None:
    area = float(np.clip(650 / np.sqrt(len(rows)), 5, 60))
    dot = partial(
        plot.scatter, s=area, linewidths=area / 70 if area > 12 else 0, edgecolors="white"
    )
    ring = partial(plot.scatter, s=2.4 * area, linewidths=0.3 + area / 80, edgecolors=INK, c="none")
    x, y = rows.T
    for first in range(0, len(rows), _DOTS_A_CALL):
        some = slice(first, first + _DOTS_A_CALL)
        dot(x[some], y[some], c=tints[some], rasterized=True)
        if (far := outliers[some]).any():
            ring(x[some][far], y[some][far], rasterized=True)


def _draw_centers(plot: Axes, centers: Floats, colors: list[str]) -> None:
    if len(centers) > _MOST_NUMBERED_CENTERS:
        plot.scatter(
            centers[:, 0], centers[:, 1], s=14, c=INK, marker="+", linewidths=0.8, rasterized=True
        )
        return
    area, size = (330, 10) if len(centers) <= 12 else (150, 7)
    plot.scatter(
        centers[:, 0], centers[:, 1], s=area, c="white", edgecolors=colors, linewidths=2.2, zorder=3
    )
    for cluster, (x, y) in enumerate(centers.tolist()):
        plot.text(
            x,
            y,
            str(cluster),
            color=INK,
            size=size,
            weight="bold",
            ha="center",
            va="center_baseline",
        )


def _label_axes(plot: Axes, plane: Plane, by_membership: bool) -> None:
    titles = [", ".join(short(name, 72 // len(names)) for name in names) for names in plane.axes]
    if plane.shown is not None:
        titles = [f"led by {title}" if title else "a blend of many columns" for title in titles]
        plot.set_xticks([])
        plot.set_yticks([])
    plot.set_xlabel(titles[0], color=MUTED, labelpad=8)
    plot.set_ylabel("membership" if by_membership else titles[1], color=MUTED, labelpad=8)


def _project(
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

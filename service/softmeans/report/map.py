"""The map: the rows on a plane, colored by cluster and shaded by membership."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from softmeans.report.colors import INK, MUTED, shaded
from softmeans.report.drawing import image_of, new_plot
from softmeans.report.projection import Plane, project
from softmeans.schemas.model import ModelDocument
from softmeans.wording import short
from softmeans.work import DROPPED_LABEL, Outcome
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.points import Points, sample_rows
from softmeans_algorithms.core.results import NOISE_LABEL

_MOST_ROWS = 10_000
_MOST_CELLS = 4_000_000
_FEWEST_ROWS = 100
_DOTS_A_CALL = 800  # Matplotlib holds the GIL while it draws one collection.
_MOST_NUMBERED_CENTERS = 60
# Rows this many times farther out than the bulk are left off, or the rest would be a dot.
_FAR = 2.0


class Map(NamedTuple):
    image: str
    rows: int  # How many are drawn.
    beyond: int  # How many of the sample lie outside the frame.
    shown: float | None
    has_outliers: bool


def draw_map(outcome: Outcome, model: ModelDocument, points: Points, colors: list[str]) -> Map:
    encoding, centers = model.encoding, model.centers
    rows = _sample(outcome, len(encoding.features))
    labels = outcome.row_arrays["labels"][rows]
    plane = project(encoding, points.take(rows), centers, labels, model.emphasis)

    strongest = outcome.row_arrays["memberships"][rows].max(axis=1)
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
    outliers = outcome.row_arrays["outliers"][rows]
    inside = _in_frame(placed, middles)

    plot = new_plot(7.4, 5.3, left=0.8 if plane.shown is None else 0.35)
    _draw_rows(plot, placed[inside], tints[inside], outliers[inside])
    _draw_centers(plot, middles, colors)
    _label_axes(plot, plane, by_membership)
    drawn = int(inside.sum())
    return Map(image_of(plot), drawn, len(rows) - drawn, plane.shown, bool(outliers[inside].any()))


def _sample(outcome: Outcome, features: int) -> Indices:
    """Random rows, and some of every cluster, however small it is."""
    result = outcome.summary
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // features))
    drawn = sample_rows(result["rows"], size, np.random.default_rng(0))
    typical = [row for profile in result["profiles"] for row in profile["typical_rows"]][:size]
    rows = np.union1d(drawn, np.array(typical, np.intp))
    kept: Indices = rows[outcome.row_arrays["labels"][rows] != DROPPED_LABEL]
    return kept


def _in_frame(rows: Floats, centers: Floats) -> np.ndarray:
    low, high = np.quantile(rows, [0.01, 0.99], axis=0, method="nearest")
    low, high = np.minimum(low, centers.min(axis=0)), np.maximum(high, centers.max(axis=0))
    margin = np.where(high > low, _FAR * (high - low), np.inf)
    inside: np.ndarray = ((rows >= low - margin) & (rows <= high + margin)).all(axis=1)
    return inside


def _draw_rows(plot: Axes, rows: Floats, tints: Floats, outliers: np.ndarray) -> None:
    area = float(np.clip(650 / np.sqrt(len(rows)), 5, 60))
    dots: dict[str, Any] = {
        "s": area,
        "linewidths": area / 70 if area > 12 else 0,
        "edgecolors": "white",
    }
    rings: dict[str, Any] = {
        "s": 2.4 * area,
        "linewidths": 0.3 + area / 80,
        "edgecolors": INK,
        "c": "none",
    }
    x, y = rows.T
    for first in range(0, len(rows), _DOTS_A_CALL):
        some = slice(first, first + _DOTS_A_CALL)
        plot.scatter(x[some], y[some], c=tints[some], rasterized=True, **dots)
        if (far := outliers[some]).any():
            plot.scatter(x[some][far], y[some][far], rasterized=True, **rings)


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

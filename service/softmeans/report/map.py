"""The map: the rows on a plane, colored by cluster and shaded by membership."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softmeans.encoding import level_shares
from softmeans.encoding.layout import holds_years
from softmeans.report.axes import (
    NARROWEST,
    Axis,
    Path,
    Plot,
    dots,
    feature_axis,
    spanning,
    with_ticks,
)
from softmeans.report.projection import Projection, project
from softmeans.report.sample import Sample
from softmeans.schemas.model import ModelDocument
from softmeans.tables.table import Table
from softmeans_algorithms.core.arrays import Codes, Flags, Floats

# Rows this many times farther out than the bulk are left off, or the rest would be a dot.
_FAR = 2.0

_MOST_LEVELS = 20
_MOST_LEVEL_COORDINATES = 400
# Two levels then lie as far apart as two numbers that differ by two standard deviations.
_LEVEL_LENGTH = 2**0.5
_LEADING_COLUMNS = 3
_LEADING_SHARE = 0.15
_JITTER = 0.012

_CANDIDATES = 100
_JUDGED_ROWS = 1_000
_NEAR = 0.05  # Of the frame.

# The least width and height of each layout of report.css, in markers.
_FRAMES = {"narrow": (NARROWEST / 24, 300 / 24), "broad": (440 / 27, 440 / 27)}


class Marker(NamedTuple):
    """A cluster's number, moved aside if another is in its way."""

    cluster: int
    target: list[float]
    place: list[float]


class Map(NamedTuple):
    plot: Plot
    markers: dict[str, list[Marker]]  # For each of `_FRAMES`.
    kind: str
    marks_centers: bool  # Or else a row in the midst of each cluster.
    rows: int  # How many are drawn.
    beyond: int  # How many of the sample lie outside the frame.
    has_outliers: bool


def draw_map(
    sample: Sample,
    model: ModelDocument,
    table: Table,
    numbered: list[int],
    label: Callable[[str], str] | None,
) -> Map:
    """Without `label`, the columns' names mean nothing to a reader."""
    features = model.encoding.features
    rows, centers, names = _coordinates(sample, model)
    if len(features) <= 2 and all(each.type in ("number", "date", "datetime") for each in features):
        if len(features) == 1:
            rows = np.column_stack([rows, sample.strongest])
            centers = np.column_stack([centers, np.ones(len(centers))])
        view = Projection("columns", np.arange(len(rows)), rows, centers)
    else:
        emphasis = model.emphasis
        lengths, mean = np.array([emphasis.get(name, 1.0) for name in names]), rows.mean(axis=0)
        lengths /= np.abs(rows - mean).max() or 1
        rows, centers = (rows - mean) * lengths, (centers - mean) * lengths
        # A map of neighbours would make an island of each combination of levels.
        has_levels = any(each.type in ("category", "flag", "tag") for each in features)
        view = project(rows, centers, sample.labels, flat=has_levels)
        if not any(each.type == "number" for each in features):
            # Rows with the same levels would hide behind one another.
            jitter = np.random.default_rng(0).normal(size=view.placed.shape) * _JITTER
            view = view._replace(placed=view.placed + jitter * np.ptp(view.placed))

    # The center of a ring, or of a crescent, is not in it.
    given = None if model.algorithm == "spectral" else view.centers
    if given is None:
        targets = _heartlands(view.placed, sample.labels[view.rows], numbered)
    else:
        targets = {cluster: given[cluster] for cluster in numbered}
    inside = _in_frame(view.placed, targets)
    framed = np.vstack([view.placed[inside], *targets.values()])
    x, y = spanning(framed[:, 0]), spanning(framed[:, 1], upright=True)
    if view.kind == "columns":
        x, y = _column_axes([x, y], model, table, label or str)
    elif view.directions is not None and label:
        titles = (_leading(names, direction, label) for direction in view.directions.T)
        x, y = (axis._replace(title=title) for axis, title in zip((x, y), titles, strict=True))

    places = np.zeros((len(rows), 2))
    places[view.rows] = np.column_stack([x.place(view.placed[:, 0]), y.place(view.placed[:, 1])])
    drawn = view.rows[inside]
    rings = dots(*places[drawn[sample.outliers[drawn]]].T)
    paths = [Path("dot ring", rings), Path("dot hollow", rings)]
    paths += [Path(f"dot {style}", dots(*places[own].T)) for style, own in sample.by_style(drawn)]
    spots = {at: np.array([x.place(each[0]), y.place(each[1])]) for at, each in targets.items()}
    markers = {name: _spread(spots, np.array(size)) for name, size in _FRAMES.items()}
    beyond = len(view.rows) - len(drawn)
    plot = Plot(x, y, paths)
    return Map(plot, markers, view.kind, given is not None, len(drawn), beyond, bool(rings))


def _coordinates(sample: Sample, model: ModelDocument) -> tuple[Floats, Floats, list[str]]:
    """The rows, the centers and each coordinate's column: the numbers, then the common levels."""
    points, encoding = sample.points, model.encoding
    numbers, centers = points.numbers(), model.centers[:, : points.dimensions]
    if points.has_blanks:  # A blank is drawn where the row's cluster is.
        numbers = np.where(np.isnan(numbers), centers[sample.labels], numbers)
    rows, middles = [numbers], [centers]
    names = [feature.source if feature.wraps else feature.name for feature in encoding.numeric]
    most = min(_MOST_LEVELS, 1 + _MOST_LEVEL_COORDINATES // max(len(points.codes), 1))
    blocks = level_shares(encoding, model.centers).items()
    for codes, (name, shares) in zip(points.codes, blocks, strict=True):
        counts = np.bincount(codes[codes >= 0], minlength=shares.shape[1])
        common = np.argsort(-counts, kind="stable")[:most]
        blank = shares[:, common][sample.labels]
        rows.append(np.where(codes[:, None] < 0, blank, codes[:, None] == common) * _LEVEL_LENGTH)
        middles.append(shares[:, common] * _LEVEL_LENGTH)
        names += [name] * len(common)
    return np.hstack(rows), np.hstack(middles), names


def _heartlands(placed: Floats, labels: Codes, clusters: list[int]) -> dict[int, Floats]:
    """For each cluster, of the rows with the fewest strangers near, the one nearest its middle."""
    unit = placed / np.maximum(np.ptp(placed, axis=0), 1e-300)
    spots, step = unit[:, 0] + 1j * unit[:, 1], 1 + len(placed) // _JUDGED_ROWS
    found = {}
    for cluster in clusters:
        if len(own := np.flatnonzero(labels == cluster)[:_CANDIDATES]):
            strangers = spots[::step][labels[::step] != cluster]
            crowds = (np.abs(spots[own, None] - strangers) < _NEAR).sum(axis=1)
            remoteness = np.abs(unit[own] - np.median(unit[own], axis=0)).sum(axis=1)
            found[cluster] = placed[own[np.lexsort((remoteness, crowds))[0]]]
    return found


def _in_frame(rows: Floats, targets: dict[int, Floats]) -> Flags:
    bulk = np.vstack([np.quantile(rows, [0.01, 0.99], axis=0, method="nearest"), *targets.values()])
    low, high = bulk.min(axis=0), bulk.max(axis=0)
    margin = np.where(high > low, _FAR * (high - low), np.inf)
    inside: Flags = np.all((rows >= low - margin) & (rows <= high + margin), axis=1)
    return inside


def _column_axes(
    axes: list[Axis], model: ModelDocument, table: Table, label: Callable[[str], str]
) -> list[Axis]:
    """A single column is drawn against the rows' memberships."""
    named = [
        feature_axis(
            axis._replace(title=label(feature.name)),
            feature,
            years=holds_years(table, feature.name),
        )
        for axis, feature in zip(axes, model.encoding.features, strict=False)
    ]
    shares = ((share, f"{share:.0%}") for share in (1, 0.75, 0.5, 0.25))
    return [*named, with_ticks(Axis(0, 1.04, title="membership", upright=True), shares)][:2]


def _leading(names: list[str], direction: Floats, label: Callable[[str], str]) -> str:
    shares: dict[str, float] = {}
    for name, share in zip(names, np.square(direction).tolist(), strict=True):
        shares[name] = shares.get(name, 0) + share
    least = _LEADING_SHARE * sum(shares.values())
    leading = sorted(shares, key=shares.__getitem__, reverse=True)[:_LEADING_COLUMNS]
    labels = [label(name) for name in leading if shares[name] > least]
    return f"mostly {', '.join(labels)}" if labels else "a blend of many columns"


def _spread(targets: dict[int, Floats], size: Floats) -> list[Marker]:
    """Each marker takes the nearest free place on a spiral round its target."""
    turns = np.arange(600)
    spiral = 0.3 * np.sqrt(turns) * np.exp(2.4j * turns)
    offsets = np.column_stack([spiral.real, spiral.imag])
    taken = np.full((1, 2), np.inf)
    markers = []
    for cluster, target in targets.items():
        places = np.clip(target * size + offsets, 0.3, size - 0.3)
        place = places[(np.linalg.norm(places[:, None] - taken, axis=2) >= 1).all(axis=1).argmax()]
        taken = np.vstack([taken, place])
        markers.append(Marker(cluster, target.tolist(), (place / size).tolist()))
    return markers

"""Making numeric features comparable: fitting a scaling, applying it and undoing it.

A value takes up to three steps: its column's log, its row's scaling, and its column's offset and
factor. The first two copy the numbers. `Points` and `FuzzyRows` take the last as they are read.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from softmeans.encoding.automatic import Units
from softmeans.encoding.gathering import Gathered
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import Scale
from softmeans.schemas.encoding import Feature, Log, Part
from softmeans.tables.statistics import Statistics
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.scales import signed_exp, signed_log
from softmeans_algorithms.core.threads import map_split
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, embed
from softmeans_algorithms.linguistic.cuts import DEVIATION, NO_DEVIATION, FuzzyRows

_QUARTILES = np.array([0.25, 0.5, 0.75])
_SMALLEST_SPREAD = 1e-300
# Beyond this many scaled units from the data, squared distances overflow.
FARTHEST = 1e100
# Outside this span, unscaled distances would overflow or vanish.
_WORKABLE_SPAN = (1e-30, 1e30)
_CELLS_AT_A_TIME = 1 << 18
_COST_OF_A_LOG = 100  # In multiply-adds.


class Scaling(NamedTuple):
    """An offset and a factor for each numeric feature."""

    offset: Floats
    factor: Floats
    notices: tuple[Notice, ...] = ()


def scaled(feature: Feature, values: float | Floats) -> Floats:
    """From a feature's own units to those of the fit."""
    values = np.asarray(values, np.float64)
    if log := feature.log:
        values = signed_log(values, log.origin, log.knee)
    return (values - feature.offset) * feature.factor


def unscaled(numeric: Sequence[Feature], centers: Floats) -> Floats:
    """The numeric coordinates in their own units: a date in days, a level as its position."""
    offset, factor, _ = scaling_of(numeric)
    values: Floats = centers[..., : len(numeric)] / factor + offset
    if logs := {at: feature.log for at, feature in enumerate(numeric) if feature.log}:
        origins, knees = np.array([(log.origin, log.knee) for log in logs.values()]).T
        values[..., list(logs)] = signed_exp(values[..., list(logs)], origins, knees)
    return values


def unit_sizes(numeric: Sequence[Feature], centers: Floats) -> Floats:
    """How much of its own unit one scaled unit of each coordinate is worth, at these centers."""
    sizes = np.ones_like(centers[..., : len(numeric)]) / scaling_of(numeric).factor
    values = unscaled(numeric, centers)
    for at, feature in enumerate(numeric):
        if log := feature.log:
            sizes[..., at] *= np.abs(values[..., at] - log.origin) + log.knee
    return sizes


def logged(gathered: Gathered, logs: Sequence[Log | None]) -> Gathered:
    """A copy in which each numeric feature has taken its log, if any of them has one."""
    if not any(logs):
        return gathered
    values = np.empty((len(gathered.lines), gathered.values.shape[1]))
    firsts = list(accumulate((max(shape) + 1 for shape in gathered.shapes), initial=0))

    def fill(at: int) -> None:
        log, first, deviation = logs[at], firsts[at], gathered.shapes[at][DEVIATION]
        for line in range(first, firsts[at + 1]):
            cells = np.asarray(gathered.values[gathered.lines[line]], np.float64)
            if log is None:
                values[line] = cells
            elif line - first == deviation:  # New rows may be Gaussians where the fit's were not.
                middle = gathered.values[gathered.lines[first]]
                values[line] = cells / (np.abs(middle - log.origin) + log.knee)
            else:
                values[line] = signed_log(cells, log.origin, log.knee)

    map_split(fill, range(len(logs)), _COST_OF_A_LOG * values.size)
    return gathered._replace(values=values, lines=np.arange(len(values)))


def scaling_of(numeric: Sequence[Feature]) -> Scaling:
    offset = np.array([feature.offset for feature in numeric])
    return Scaling(offset, np.array([feature.factor for feature in numeric]))


def fit_scaling(
    scale: Scale,
    names: list[str],
    points: Points,
    statistics: Statistics,
    natural: Units | None,
    fuzzy: Embedded | None,
) -> Scaling:
    """`points` are the unscaled coordinates of the named features, and `statistics` are theirs.

    A fuzzy feature has several coordinates, which are scaled alike. Its spread joins theirs, so
    variation in width counts too.
    """
    _check_scalable(scale, names, statistics.filled[fuzzy.leading] if fuzzy else statistics.filled)
    offset, factor, notices = _fit_coordinates(scale, points, statistics, natural)
    if fuzzy is None:
        _check_reach(names, offset, factor, statistics)
        return Scaling(offset, factor, notices)
    if scale in ("none", "rows", "cosine"):
        factor = factor[fuzzy.leading]
    else:
        spreads = np.hypot.reduceat((statistics.high > statistics.low) / factor, fuzzy.leading)
        factor = 1 / np.where(spreads > 0, spreads, 1)
    offset = offset[fuzzy.leading]
    points = fuzzy.scaled(offset, factor).points
    _check_reach([names[at] for at in fuzzy.owners], points.offset, points.factor, statistics)
    return Scaling(offset, factor, notices)


def sharing_factors(scaling: Scaling, parts: Sequence[Part | None], varied: Flags) -> Scaling:
    """One factor for all the features that a column gives, which keeps their geometry.

    A tag or a position then weighs as a column does, on average, and a cosine and sine as one.
    """
    factor = scaling.factor.copy()
    for (_, wraps), places in _by_column(parts).items():
        if spread := np.hypot.reduce(varied[places] / factor[places]):
            factor[places] = np.sqrt(1 if wraps else len(places)) / spread
    return scaling._replace(factor=factor)


def evened(numeric: Sequence[Feature], stretches: Floats) -> Floats:
    """Stretches of the numeric features, made equal for those that share a factor."""
    stretches = stretches.copy()
    for places in _by_column([feature.part for feature in numeric]).values():
        stretches[places] = stretches[places].mean()
    return stretches


def _by_column(parts: Sequence[Part | None]) -> dict[tuple[str, bool], list[int]]:
    groups: dict[tuple[str, bool], list[int]] = {}
    for at, part in enumerate(parts):
        if part is not None:
            groups.setdefault((part.column, part.period is not None), []).append(at)
    return groups


def _fit_coordinates(
    scale: Scale, points: Points, statistics: Statistics, natural: Units | None
) -> Scaling:
    offset, spread = natural[:2] if natural else (statistics.mean, statistics.deviation)
    if scale == "rows":
        return Scaling(np.zeros(points.dimensions), np.ones(points.dimensions))
    if scale in ("none", "cosine"):
        return _centered(statistics)
    if scale == "range":
        offset, spread = statistics.low, statistics.high - statistics.low
    if scale == "robust":
        quartiles = [_quartiles(points.values[line], points.weights) for line in points.columns]
        lower, offset, upper = np.array(quartiles, np.float64).reshape(-1, 3).T.copy()
        # Where most rows share one value, the rest must still count.
        spread = np.where(upper > lower, upper - lower, spread)
    return Scaling(offset, 1 / np.where(spread > _SMALLEST_SPREAD, spread, 1.0))


def _centered(statistics: Statistics) -> Scaling:
    # Centering changes no distance, and keeps a large offset from costing digits.
    ones = np.ones(len(statistics.mean))
    span = float((statistics.high - statistics.low).max(initial=0))
    if span < _SMALLEST_SPREAD or _WORKABLE_SPAN[0] < span < _WORKABLE_SPAN[1]:
        return Scaling(statistics.mean, ones)
    unit = 10.0 ** np.floor(np.log10(span))
    message = f"Distances and the objective are in units of {unit:g}, to keep them representable."
    return Scaling(statistics.mean, ones / unit, (Notice("rescaled", message),))


def _quartiles(column: Floats, weights: Floats) -> Floats:
    """Ties are averaged, which is the one definition under which a weight of 2 repeats a row."""
    if len(weights):
        order = np.argsort(column)
        values = column[order]
        reached = np.cumsum(weights[order[: np.searchsorted(values, np.nan)]])
        marks = _QUARTILES * reached[-1]
        below, above = reached.searchsorted(marks, "left"), reached.searchsorted(marks, "right")
    else:
        values = np.sort(column)  # Vectorised, and so quicker than np.quantile's selection.
        marks = _QUARTILES * np.searchsorted(values, np.nan)
        below, above = np.ceil(marks).astype(np.intp) - 1, marks.astype(np.intp)
    quartiles: Floats = (values[below] + values[above]) / 2
    return quartiles


def _check_scalable(scale: Scale, names: list[str], filled: Floats) -> None:
    if scale in ("rows", "cosine") and len(names) < 2:
        raise InvalidInputError.at(
            "too_few_columns",
            f'`scale: "{scale}"` compares the numbers within a row, so it needs at least two '
            "number columns. Choose another scale.",
            field="scale",
        )
    if not filled.all():
        name = names[int(filled.argmin())]
        raise InvalidInputError.at(
            "empty_column",
            f"Column {quoted(name)} is blank in every row that has a weight. Leave it out.",
            column=name,
        )


def _check_reach(names: list[str], offset: Floats, factor: Floats, statistics: Statistics) -> None:
    """Refuse columns whose scaled cells are too far out, or all too close, to be squared."""
    reach = np.maximum(statistics.high - offset, offset - statistics.low)
    if (too_far := reach / FARTHEST > 1 / factor).any():
        name = names[too_far.argmax()]
        raise InvalidInputError.at(
            "not_finite",
            f"Column {quoted(name)} has a cell over {FARTHEST:g} times the column's spread. "
            "Correct it, or leave it blank.",
            column=name,
        )
    if 0 < reach.max(initial=0) < _SMALLEST_SPREAD / 2:
        name = names[reach.argmax()]
        raise InvalidInputError.at(
            "not_finite",
            f"The numbers in column {quoted(name)} differ by less than {_SMALLEST_SPREAD:g}. "
            "Send them in a smaller unit.",
            column=name,
        )


def scale_rows(scale: Scale, length: float | None, points: Points) -> Points:
    """A copy in which each row has that length, or under "rows" mean 0 and deviation 1.

    A row of no length or no deviation is all 0. Blanks count as a typical cell of their row.
    """
    if (scale != "rows" and length is None) or not points.dimensions:
        return points
    values = np.asarray(points.values[points.columns], np.float64)
    size = 1.0 if length is None else length / np.sqrt(len(values))
    step = max(1, _CELLS_AT_A_TIME // len(values))
    for first in range(0, points.rows, step):
        block = values[:, first : first + step]
        filled = np.maximum((block == block).sum(axis=0), 1)
        if length is None:
            block -= np.fmin.reduce(block, axis=0)
        block /= np.fmax(np.fmax.reduce(np.abs(block), axis=0), _SMALLEST_SPREAD)
        if length is None:
            block -= np.nansum(block, axis=0) / filled
        deviation = np.sqrt(np.nansum(block * block, axis=0) / filled)
        block /= np.where(deviation > 0, deviation, 1.0) / size
    return points._replace(values=values, columns=np.arange(len(values)))


def scale_fuzzy_rows(scale: Scale, rows: FuzzyRows, metric: Metric) -> FuzzyRows:
    """Likewise, with the positions for the mean and the cells' whole sizes for the rest."""
    if scale not in ("rows", "cosine"):
        return rows
    data = embed(rows, metric)
    gaps = data.points.values
    positions = gaps[data.leading]
    filled = np.maximum((positions == positions).sum(axis=0), 1)
    # Taken from the lowest, so that a flat row's mean is exact.
    lowest = np.fmin.reduce(positions, axis=0)
    mean = lowest + np.nansum(positions - lowest, axis=0) / filled if scale == "rows" else 0.0
    gaps[data.leading] -= mean
    spread = np.hypot.reduce(np.nan_to_num(gaps, copy=False), axis=0) / np.sqrt(filled)
    if scale == "cosine":
        spread *= np.sqrt(len(positions))

    lines = np.unique(rows.parts[rows.parts != NO_DEVIATION])
    values = rows.values[lines]
    values[np.isin(lines, rows.parts[:, :DEVIATION])] -= mean
    values /= np.where(spread > 0, spread, 1)
    parts = np.where(rows.parts == NO_DEVIATION, NO_DEVIATION, lines.searchsorted(rows.parts))
    return rows._replace(values=values, parts=parts)

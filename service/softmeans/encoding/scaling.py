"""Making number columns comparable."""

from typing import NamedTuple

import numpy as np

from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import Scale
from softmeans.tables.statistics import UNWEIGHTED, Statistics
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.results import Notice

_QUARTILES = np.array([0.25, 0.5, 0.75])
_SMALLEST_SPREAD = 1e-300
# Beyond this many scaled units from the data, squared distances overflow.
FARTHEST = 1e100
# Outside this span, unscaled distances would overflow or vanish.
_WORKABLE_SPAN = (1e-30, 1e30)
_CELLS_AT_A_TIME = 1 << 18


class Scaling(NamedTuple):
    """A scaled value is (value − offset) × factor."""

    offset: Floats
    factor: Floats
    notices: tuple[Notice, ...] = ()


def fit_scaling(
    scale: Scale,
    statistics: Statistics,
    values: Floats,
    columns: Indices,
    weights: Floats = UNWEIGHTED,
) -> Scaling:
    """`statistics` are those of the given `columns` of a (columns × rows) matrix."""
    offset, spread = statistics.mean, statistics.deviation
    if scale == "rows":
        return Scaling(np.zeros(len(columns)), np.ones(len(columns)))
    if scale == "none":
        return _unscaled(statistics)
    if scale == "range":
        offset, spread = statistics.low, statistics.high - statistics.low
    if scale == "robust":
        quartiles = np.array([_quartiles(values[column], weights) for column in columns])
        lower, offset, upper = quartiles.reshape(-1, 3).T
        # Where most rows share one value, the rest must still count.
        spread = np.where(upper > lower, upper - lower, spread)
    return Scaling(offset, 1 / np.where(spread > _SMALLEST_SPREAD, spread, 1.0))


def check_reach(names: list[str], offset: Floats, factor: Floats, statistics: Statistics) -> None:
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


def _unscaled(statistics: Statistics) -> Scaling:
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


def standardise_rows(values: Floats, columns: Indices) -> Floats:
    """A copy of the columns in which each row has mean 0 and deviation 1. A flat row is all 0."""
    scaled: Floats = values[columns]
    step = max(1, _CELLS_AT_A_TIME // len(columns))
    for first in range(0, scaled.shape[1], step):
        block = scaled[:, first : first + step]
        filled = np.maximum((block == block).sum(axis=0), 1)
        block -= np.fmin.reduce(block, axis=0)
        block /= np.fmax(np.fmax.reduce(block, axis=0), _SMALLEST_SPREAD)
        block -= np.nansum(block, axis=0) / filled
        deviation = np.sqrt(np.nansum(block * block, axis=0) / filled)
        block /= np.where(deviation > 0, deviation, 1.0)
    return scaled

"""Making fuzzy columns comparable. All the parts of a column are scaled alike."""

import numpy as np

from softmeans.encoding.scaling import Scaling, fit_scaling
from softmeans.schemas.columns import Scale
from softmeans.tables.statistics import Statistics
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, embed
from softmeans_algorithms.linguistic.cuts import DEVIATION, NO_DEVIATION, FuzzyRows


def fit_fuzzy_scaling(scale: Scale, data: Embedded, statistics: Statistics) -> Scaling:
    """A column's spread joins those of its coordinates, so variation in width counts too."""
    points, leading = data.points, data.leading
    offset, factor, notices = fit_scaling(
        scale, statistics, points.values, points.columns, points.weights
    )
    if scale in ("none", "rows"):
        return Scaling(offset[leading], factor[leading], notices)
    spreads = np.hypot.reduceat((statistics.high > statistics.low) / factor, leading)
    return Scaling(offset[leading], 1 / np.where(spreads > 0, spreads, 1), notices)


def standardise_fuzzy_rows(rows: FuzzyRows, metric: Metric) -> FuzzyRows:
    """A copy in which a row's positions have mean 0, and its cells a mean squared size of 1."""
    data = embed(rows, metric)
    gaps = data.points.values
    positions = gaps[data.leading]
    filled = np.maximum((positions == positions).sum(axis=0), 1)
    # Taken from the lowest, so that a flat row's mean is exact.
    lowest = np.fmin.reduce(positions, axis=0)
    mean = lowest + np.nansum(positions - lowest, axis=0) / filled
    gaps[data.leading] -= mean
    spread = np.hypot.reduce(np.nan_to_num(gaps, copy=False), axis=0) / np.sqrt(filled)

    lines = np.unique(rows.parts[rows.parts != NO_DEVIATION])
    values = rows.values[lines]
    values[np.isin(lines, rows.parts[:, :DEVIATION])] -= mean
    values /= np.where(spread > 0, spread, 1)
    parts = np.where(rows.parts == NO_DEVIATION, NO_DEVIATION, lines.searchsorted(rows.parts))
    return rows._replace(values=values, parts=parts)

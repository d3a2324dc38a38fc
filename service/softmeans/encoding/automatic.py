"""What `scale: "auto"` decides from the values: logs, units, and rows too far out to count."""

from typing import NamedTuple

import numpy as np

from softmeans.encoding.gathering import Gathered
from softmeans.encoding.picks import CRISP, Pick
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import ColumnOptions
from softmeans.schemas.encoding import Log
from softmeans.schemas.linguistic import LinguisticRequest
from softmeans.tables.statistics import Statistics
from softmeans.tables.table import Table
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.sampling import unweighted_sample
from softmeans_algorithms.core.scales import fit_logs, fit_spreads

_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 2048, 256, 1 << 19

_SHORTEST_VECTOR = 32
# Neighbouring columns of a vector typically differ in spread by less than this factor...
_LIKE_SPREAD = 1.3
# ...and a column this many times wider than the median one is no part of it.
_WIDEST_IN_A_VECTOR = 8
# Counts start at 0, and their mean is under this share of their maximum. Ratings' is not.
_MEAN_OF_COUNTS = 0.12

# With this many columns, a row may be a profile; and this share of its variance, in its level.
_SHORTEST_PROFILE, _MOSTLY_LEVEL = 4, 0.7

# A stray cell lies beyond its column's bulk by the bulk's width, and by this many scaled units.
_FAR = 6.0


class Units(NamedTuple):
    """For each column its offset, its unit, and the limits beyond which a cell is a stray."""

    offset: Floats
    spread: Floats
    low: Floats
    high: Floats


def choose_logs(
    table: Table,
    options: ColumnOptions,
    picks: list[Pick],
    gathered: Gathered,
    statistics: Statistics,
) -> tuple[list[Log | None], Flags, bool]:
    """Each numeric feature's log, which features form one vector, and whether it is of counts."""
    logs: list[Log | None] = [None] * len(picks)
    vector, counts = np.zeros(len(picks), np.bool_), False
    if options.scale != "auto" and not options.transforms:
        return logs, vector, counts
    shapes = gathered.shapes
    firsts = np.cumsum([0, *(max(shape) + 1 for shape in shapes)])[:-1]
    plain = [
        pick.type == "number" and each == CRISP for pick, each in zip(picks, shapes, strict=True)
    ]
    numbers, points = (
        np.array(plain, np.bool_),
        gathered.points()._replace(columns=gathered.lines[firsts]),
    )
    if options.scale == "auto":
        statistics = Statistics(*(each[firsts] for each in statistics))
        takes_rows = all(plain) and not isinstance(options, LinguisticRequest)
        if counts := takes_rows and _are_counts(statistics):
            logs, vector = [_log_of_counts(points)] * len(picks), numbers
        else:
            numbers &= np.array([pick.part is None for pick in picks], np.bool_)
            vector = _vector_columns(statistics, numbers)
            logs = _natural_logs(points, numbers & ~vector)

    places = {pick.column.name: at for at, pick in enumerate(picks)}
    for name, transform in options.transforms.items():
        table.column(name, "transforms")
        if name not in places:
            continue
        if not plain[at := places[name]] and transform == "log":
            detail = f"`transforms` asks for the log of {quoted(name)}, which is not plain numbers."
            raise InvalidInputError.at("not_a_number", detail, field="transforms", column=name)
        column = points._replace(columns=points.columns[at : at + 1])
        logs[at] = None if transform == "none" else logs[at] or _plain_log(column)
    return logs, vector, counts


def _are_counts(statistics: Statistics) -> bool:
    """Whether the columns count things, as of words: what matters is then a row's proportions."""
    if len(statistics.low) < _SHORTEST_VECTOR or statistics.low.min() < 0:
        return False
    from_zero = np.mean(statistics.low == 0) > 3 / 4
    sparse = np.mean(statistics.mean < _MEAN_OF_COUNTS * statistics.high) > 1 / 2
    one_unit = statistics.high.max() < 1000 * np.median(statistics.high)
    return bool(from_zero and sparse and one_unit)


def _log_of_counts(points: Points) -> Log:
    """One log for all the columns, which bends at a typical count."""
    cells = _sample_lines(points)
    return Log(origin=0, knee=float(np.median(cells[cells > 0])) if (cells > 0).any() else 1)


def _vector_columns(statistics: Statistics, numbers: Flags) -> Flags:
    """Which of the columns of plain numbers make up one vector, such as an embedding or pixels."""
    varied = numbers & (statistics.deviation > 0)
    if varied.sum() >= _SHORTEST_VECTOR:
        deviations = statistics.deviation[varied]
        if np.median(np.abs(np.diff(np.log(deviations)))) < np.log(_LIKE_SPREAD):
            return numbers & (statistics.deviation < _WIDEST_IN_A_VECTOR * np.median(deviations))
    return np.zeros_like(numbers)


def _sample_lines(points: Points) -> Floats:
    """Some rows' unscaled numbers, a line a column."""
    rows = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // max(points.dimensions, 1))
    sample = unweighted_sample(points, min(_SAMPLE_ROWS, rows))
    lines: Floats = sample.values[sample.columns]
    return lines


def _natural_logs(points: Points, candidates: Flags) -> list[Log | None]:
    """For each of the candidate columns, the log that tames its heavy tail, if it has one."""
    found = np.zeros((len(candidates), 2))
    if candidates.any():
        lines = _sample_lines(points._replace(columns=points.columns[candidates]))
        found[candidates] = fit_logs(np.sort(lines))
    return [Log(origin=origin, knee=knee) if knee else None for origin, knee in found.tolist()]


def _plain_log(column: Points) -> Log:
    """An ordinary log for all but the smallest sizes, which lets zeros and negatives through."""
    sizes = np.abs(_sample_lines(column))
    smallest = float(np.quantile(sizes[sizes > 0], 0.01)) if (sizes > 0).any() else 1.0
    return Log(origin=0, knee=max(smallest / 10, 1e-300))


def typical_length(points: Points) -> float:
    """Rows of counts are brought to this length, so that a center reads as a typical row."""
    return float(np.sqrt(np.nansum(_sample_lines(points) ** 2, axis=0)).mean()) or 1.0


def hints(points: Points, logs: list[Log | None], are_counts: bool) -> tuple[Notice, ...]:
    """What a user should know of scaled points whose columns took these logs."""
    if are_counts:
        message = (
            "The columns look like counts, so rows are compared by their proportions and not by "
            'their totals. If totals matter, set `scale` to "standard".'
        )
        return (Notice("read_as_counts", message),)
    if len(logs) < _SHORTEST_PROFILE or not all(logs):
        return ()
    rows = np.nan_to_num(unweighted_sample(points, _FEWEST_SAMPLE_ROWS).numbers())
    if rows.mean(axis=1).var() < _MOSTLY_LEVEL * rows.var(axis=0).mean():
        return ()
    message = (
        "The rows differ mostly in their overall level, so that is what the clusters follow. To "
        'cluster them by the shape of their profiles instead, set `scale: "rows"`.'
    )
    return (Notice("rows_differ_in_level", message),)


def natural_units(points: Points, statistics: Statistics, vector: Flags, parts: Flags) -> Units:
    """An ordinary column gets its mean and standard deviation, and a vector's columns share one.

    `parts` are those of a column that gives several features, which share a factor later.
    """
    offset, spread = statistics.mean.copy(), statistics.deviation.copy()
    low, high = statistics.low.copy(), statistics.high.copy()
    if vector.any():
        spread[vector] = np.hypot.reduce(spread[vector]) / np.sqrt(vector.sum())
    if (vector | parts).all():
        return Units(offset, spread, low, high)

    alone = np.flatnonzero(~(vector | parts))
    found = fit_spreads(np.sort(_sample_lines(points._replace(columns=points.columns[alone]))))
    reach = found.high - found.low
    has_strays = (low[alone] < found.low - reach) | (high[alone] > found.high + reach)
    # Where the sample sees nothing special, all the rows give the same figures more exactly.
    # Beside categories, it is the columns' weights that favour those with groups.
    measured = found.deviation if len(points.codes) else found.spread
    special = has_strays | (measured < found.deviation) | (measured > 1.2 * spread[alone])
    offset[alone] = np.where(has_strays, found.mean, offset[alone])
    spread[alone] = np.where(special, measured, spread[alone])
    unseen = alone[np.isnan(reach)]  # All but a few cells are alike: as a flag, then.
    spread[unseen] = (high[unseen] - low[unseen]) / 2

    margin = np.maximum(reach, max(_FAR, 2 * np.sqrt(len(spread))) * spread[alone])
    low[alone] = np.fmax(low[alone], found.low - margin)
    high[alone] = np.fmin(high[alone], found.high + margin)
    return Units(offset, spread, low, high)


def stray_rows(points: Points, statistics: Statistics, units: Units, share: float) -> Flags | None:
    """The rows with a cell far beyond its column, unless such rows could be a cluster."""
    reaching = np.flatnonzero((statistics.low < units.low) | (statistics.high > units.high))
    if not len(reaching):
        return None
    strays, weights = np.zeros(points.rows, np.bool_), points.row_weights()
    for at in reaching:
        column = points.values[points.columns[at]]
        for beyond in (column < units.low[at], column > units.high[at]):
            if weights[beyond].sum() < share * weights.sum():
                strays |= beyond
    return strays if 0 < weights[strays].sum() < weights.sum() / 4 else None

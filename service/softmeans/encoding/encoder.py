"""From a table to the points that a method fits or scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from softmeans.encoding.blanks import rows_to_keep
from softmeans.encoding.choice import Pick, choose_columns
from softmeans.encoding.conversion import read_levels
from softmeans.encoding.gather import Gathered, gather
from softmeans.encoding.matching import match_columns
from softmeans.encoding.scaling import check_reach, fit_scaling, standardise_rows
from softmeans.encoding.weights import read_weights
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import ColumnOptions, ColumnReport
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.tables.statistics import UNWEIGHTED, Statistics, summarise
from softmeans.tables.table import Table
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Flags, Floats, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice


@dataclass(frozen=True)
class Encoded:
    points: Points
    encoding: Encoding
    kept: Indices | None  # The table's rows that the points hold, unless they hold all.
    columns: list[ColumnReport]
    id_column: str | None
    notices: tuple[Notice, ...]  # Those of reading the table too.
    blanks: Mapping[str, Flags] = field(default_factory=dict)  # Of new rows, still to be settled.


def encode(table: Table, options: ColumnOptions, *, categories: bool, limits: Limits) -> Encoded:
    """Choose, type and scale a table's columns for a fit."""
    choice = choose_columns(table, options, categories=categories)
    picks = [
        pick._replace(levels=read_levels(table, pick.column, limits))
        if pick.type == "category"
        else pick
        for pick in choice.picks
    ]
    gathered = gather(table, picks)
    check_levels(table, options, gathered)
    kept, blank_notices = rows_to_keep(gathered.blanks, options.missing)
    if kept is not None:
        gathered = gathered.only_complete(kept)
    weights = read_weights(table, options.weight_column, kept)

    numeric = [pick.column.name for pick in picks if pick.type != "category"]
    statistics = _statistics(table, gathered, weights)
    check_scalable(numeric, statistics, options)
    scaling = fit_scaling(options.scale, statistics, gathered.values, gathered.columns, weights)
    if options.scale != "rows":
        check_reach(numeric, scaling.offset, scaling.factor, statistics)
    scales = zip(scaling.offset.tolist(), scaling.factor.tolist(), strict=True)
    features = [
        feature_of(pick, *((0.0, 1.0) if pick.type == "category" else next(scales)))
        for pick in picks
    ]
    encoding = Encoding(scale=options.scale, missing=options.missing, features=features)
    notices = (*table.notices, *choice.notices, *gathered.notices, *blank_notices, *scaling.notices)
    points = _points(encoding, gathered, weights)
    return Encoded(points, encoding, kept, choice.columns, choice.id_column, notices)


def apply_encoding(encoding: Encoding, table: Table, absent: Collection[str] = ()) -> Encoded:
    """Encode new rows as a fit encoded its own. Features in `absent` are blank in every row."""
    present = [feature for feature in encoding.features if feature.name not in absent]
    sources = match_columns(table, encoding.names, absent)
    picks = [Pick(sources[each.name], each.type, tuple(each.levels)) for each in present]
    gathered = gather(table, picks)
    notices = (*table.notices, *gathered.notices, *unseen_notices(table, gathered))
    if len(present) < len(encoding.features):
        gathered = gathered.with_absent(encoding, absent)
    points = _points(encoding, gathered, UNWEIGHTED)
    return Encoded(points, encoding, None, [], None, notices, gathered.blanks)


def feature_of(pick: Pick, offset: float, factor: float) -> Feature:
    name, levels = pick.column.name, list(pick.levels)
    return Feature(name=name, type=pick.type, offset=offset, factor=factor, levels=levels)


def _statistics(table: Table, gathered: Gathered, weights: Floats) -> Statistics:
    if gathered.values is table.numbers and not len(weights):
        return Statistics(*(each[gathered.columns] for each in table.statistics))
    return summarise(gathered.values, gathered.columns, np.require(weights, requirements="W"))


def _points(encoding: Encoding, gathered: Gathered, weights: Floats) -> Points:
    numeric = encoding.numeric
    values, columns = gathered.values, gathered.columns
    if encoding.scale == "rows" and numeric:
        values, columns = standardise_rows(values, columns), np.arange(len(columns))
    return Points.from_columns(
        values,
        has_blanks=gathered.has_blank_numbers,
        columns=columns,
        offset=[feature.offset for feature in numeric],
        factor=[feature.factor for feature in numeric],
        codes=gathered.codes,
        level_counts=[len(feature.levels) for feature in encoding.categorical],
        weights=weights,
    )


def check_scalable(names: list[str], statistics: Statistics, options: ColumnOptions) -> None:
    if options.scale == "rows" and len(names) < 2:
        raise InvalidInputError.at(
            "too_few_columns",
            '`scale: "rows"` compares the numbers within a row, so it needs at least two number '
            "columns. Choose another scale.",
            field="scale",
        )
    if not statistics.filled.all():
        name = names[int(statistics.filled.argmin())]
        raise InvalidInputError.at(
            "empty_column",
            f"Column {quoted(name)} is blank in every row that has a weight. Leave it out.",
            column=name,
        )


def check_levels(table: Table, options: ColumnOptions, gathered: Gathered) -> None:
    """Refuse a cell that its column's declared levels do not list."""
    for name, row in gathered.unknown_levels.items():
        raise InvalidInputError.at(
            "unknown_level",
            f"Row {row}, column {quoted(name)}: {quoted(table.cell(name, row))} is not among its "
            f"levels in `column_types`: {listed(options.column_types[name])}. Add it.",
            field="column_types",
            row=row,
            column=name,
        )


def unseen_notices(table: Table, gathered: Gathered) -> list[Notice]:
    return [
        Notice(
            "unseen_levels",
            f"Column {quoted(name)} has levels that the model has not seen, such as "
            f"{quoted(table.cell(name, row))} in row {row}. They count as blanks.",
        )
        for name, row in gathered.unknown_levels.items()
    ]

"""Fitting an `Encoding` to a table, and applying it to new rows.

A fit chooses columns, gathers them, deals with blanks, reads the weights and fits the scaling. New
rows are matched to the stored features, gathered in the same way and given the stored scaling.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from softmeans.encoding.choice import choose_columns, match_columns, pick_feature
from softmeans.encoding.fuzzy_columns import (
    FuzzyChoice,
    check_guessed_scales,
    choose_fuzzy_columns,
    match_fuzzy_columns,
)
from softmeans.encoding.gathering import Gathered, gather, read_weights, rows_to_keep
from softmeans.encoding.kinds import Pick, levels_of
from softmeans.encoding.scaling import (
    Scaling,
    fit_scaling,
    scale_fuzzy_rows,
    scale_rows,
    scaling_of,
)
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import ColumnOptions, ColumnReport
from softmeans.schemas.encoding import Encoding, Feature
from softmeans.schemas.linguistic import (
    Group,
    LinguisticModel,
    LinguisticRequest,
    Terms,
)
from softmeans.tables.statistics import Statistics, summarise
from softmeans.tables.table import Table
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Flags, Indices
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, embed
from softmeans_algorithms.linguistic.cuts import FuzzyRows

_USUAL_ALPHA_LEVELS = 5
# Widths that vary by less than this share of the column's spread differ by rounding alone.
_LEAST_VARIATION = 1e-6


@dataclass(frozen=True)
class FuzzyEncoded:
    """The fuzzy numbers behind the points, and how they were read."""

    data: Embedded
    varies: Flags  # For each coordinate of `data`.
    groups: dict[str, Group]
    column_terms: dict[str, str | Terms]  # With the ready-made scales that were chosen.


@dataclass(frozen=True)
class Encoded:
    points: Points  # Of fuzzy numbers, their positions.
    encoding: Encoding
    kept: Indices | None  # The table's rows that the points hold, unless they hold all.
    columns: list[ColumnReport]
    id_column: str | None
    notices: tuple[Notice, ...]  # Those of reading the table too.
    blanks: Mapping[str, Flags] = field(default_factory=dict)  # Of new rows, none yet dropped.
    fuzzy: FuzzyEncoded | None = None  # For a linguistic request.


def encode(table: Table, options: ColumnOptions, *, categories: bool, limits: Limits) -> Encoded:
    """Choose, read and scale a table's columns for a fit."""
    request = options if isinstance(options, LinguisticRequest) else None
    fuzzy_choice = request and choose_fuzzy_columns(table, request, categories=categories)
    choice = fuzzy_choice or choose_columns(table, options, categories=categories)
    picks = [
        pick._replace(levels=levels_of(table, pick.column, limits))
        if pick.type == "category"
        else pick
        for pick in choice.picks
    ]
    gathered = gather(table, picks)
    _check_levels(table, options, gathered)
    if fuzzy_choice and fuzzy_choice.guessed:
        check_guessed_scales(fuzzy_choice, gathered.fuzzy_rows())

    kept, blank_notices = rows_to_keep(gathered.blanks, options.missing)
    if kept is not None:
        gathered = gathered.only_complete(kept)
    if options.weight_column is not None:
        gathered = gathered._replace(weights=read_weights(table, options.weight_column, kept))

    data = _embedded(gathered.fuzzy_rows(), request) if request else None
    points = data.points if data else scale_rows(options.scale, gathered.points())
    statistics = _statistics(table, points)
    numeric = [pick.column.name for pick in picks if pick.type != "category"]
    scaling = fit_scaling(options.scale, numeric, points, statistics, data)
    points, fuzzy = points._replace(offset=scaling.offset, factor=scaling.factor), None
    if data and fuzzy_choice:
        data = data.scaled(scaling.offset, scaling.factor)
        points, fuzzy = data.positions(), _fuzzy_encoded(data, statistics, fuzzy_choice)

    features = _features(picks, scaling)
    encoding = Encoding(scale=options.scale, missing=options.missing, features=features)
    notices = (*choice.notices, *gathered.notices, *blank_notices, *scaling.notices)
    return Encoded(points, encoding, kept, choice.columns, choice.id_column, notices, fuzzy=fuzzy)


def apply_encoding(encoding: Encoding, table: Table, absent: Collection[str] = ()) -> Encoded:
    """Encode new rows as a fit encoded its own. Features in `absent` are blank in every row."""
    columns = match_columns(table, encoding.names, absent)
    gathered = gather(table, [pick_feature(each, columns, absent) for each in encoding.features])
    offset, factor, _ = scaling_of(encoding.numeric)
    points = scale_rows(encoding.scale, gathered.points(offset, factor))
    notices = (*table.notices, *_new_row_notices(table, gathered))
    return Encoded(points, encoding, None, [], None, notices, gathered.blanks)


def apply_fuzzy_encoding(
    model: LinguisticModel, table: Table, absent: Collection[str]
) -> tuple[FuzzyRows, tuple[Notice, ...], Mapping[str, Flags]]:
    """The same, as fuzzy rows: their coordinates depend on the centers that they will meet."""
    picks, notices = match_fuzzy_columns(model, table, absent)
    gathered = gather(table, picks)
    offset, factor, _ = scaling_of(model.encoding.numeric)
    rows = scale_fuzzy_rows(model.encoding.scale, gathered.fuzzy_rows(), model.metric)
    notices += _new_row_notices(table, gathered)
    return rows._replace(offset=offset, factor=factor), tuple(notices), gathered.blanks


def _embedded(rows: FuzzyRows, request: LinguisticRequest) -> Embedded:
    levels = request.alpha_levels
    if not isinstance(levels, list):
        count = (_USUAL_ALPHA_LEVELS if rows.has_slopes else 2) if levels == "auto" else levels
        levels = [step / (count - 1) for step in range(count)]
    metric = Metric(tuple(levels), request.width_weight)
    return embed(scale_fuzzy_rows(request.scale, rows, metric), metric)


def _statistics(table: Table, points: Points) -> Statistics:
    """Points that read the table in place have the statistics that it has already."""
    if np.may_share_memory(points.values, table.numbers) and not len(points.weights):
        return Statistics(*(each[points.columns] for each in table.statistics))
    return summarise(points.values, points.columns, points.weights)


def _fuzzy_encoded(data: Embedded, statistics: Statistics, choice: FuzzyChoice) -> FuzzyEncoded:
    spreads = np.hypot.reduceat(statistics.deviation, data.leading)[data.owners]
    varies = statistics.deviation > _LEAST_VARIATION * spreads
    return FuzzyEncoded(data, varies, choice.groups, choice.column_terms)


def _features(picks: list[Pick], scaling: Scaling) -> list[Feature]:
    scales, features = zip(scaling.offset.tolist(), scaling.factor.tolist(), strict=True), []
    for pick in picks:
        offset, factor = (0.0, 1.0) if pick.type == "category" else next(scales)
        name, levels = pick.column.name, list(pick.levels)
        features.append(
            Feature(name=name, type=pick.type, offset=offset, factor=factor, levels=levels)
        )
    return features


def _check_levels(table: Table, options: ColumnOptions, gathered: Gathered) -> None:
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


def _new_row_notices(table: Table, gathered: Gathered) -> list[Notice]:
    return gathered.notices + [
        Notice(
            "unseen_levels",
            f"Column {quoted(name)} has levels that the model has not seen, such as "
            f"{quoted(table.cell(name, row))} in row {row}. They count as blanks.",
        )
        for name, row in gathered.unknown_levels.items()
    ]

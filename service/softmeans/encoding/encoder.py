"""Fitting an `Encoding` to a table, and applying it to new rows.

A fit chooses columns, gathers them, deals with blanks, reads the weights and fits the scaling. New
rows are matched to the stored features, gathered in the same way and given the stored scaling.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from softmeans.encoding import automatic
from softmeans.encoding.choice import choose_columns, match_features
from softmeans.encoding.fuzzy_columns import (
    FuzzyChoice,
    check_guessed_scales,
    choose_fuzzy_columns,
    match_fuzzy_columns,
)
from softmeans.encoding.gathering import Blanks, Gathered, gather, read_weights, rows_to_keep
from softmeans.encoding.kinds import completed
from softmeans.encoding.picks import Pick
from softmeans.encoding.scaling import (
    Scaling,
    fit_scaling,
    logged,
    scale_fuzzy_rows,
    scale_rows,
    scaling_of,
    sharing_factors,
)
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.columns import ColumnOptions, ColumnReport
from softmeans.schemas.encoding import Encoding, Feature, Log
from softmeans.schemas.linguistic import (
    Group,
    LinguisticModel,
    LinguisticRequest,
    Terms,
)
from softmeans.tables import Precedent
from softmeans.tables.statistics import Statistics, summarise
from softmeans.tables.table import Table
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Flags, Floats, Indices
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


class SetAside(NamedTuple):
    rows: Flags  # Among the points, those that are too few for a cluster.
    given_weights: Floats  # The points' weights before that.


@dataclass(frozen=True)
class Encoded:
    points: Points  # Of fuzzy numbers, their positions.
    encoding: Encoding
    kept: Indices | None  # The table's rows that the points hold, unless they hold all.
    columns: list[ColumnReport]
    id_column: str | None
    notices: tuple[Notice, ...]  # Those of reading the table too.
    blanks: Blanks = field(default_factory=Blanks)  # Of new rows, none yet dropped.
    fuzzy: FuzzyEncoded | None = None  # For a linguistic request.
    raw: Points | None = None  # The numbers as they were sent, if any took a log.
    set_aside: SetAside | None = None

    @property
    def chosen(self) -> list[str]:
        """The names that, as a request's `features`, give these features."""
        sent = {column.name for column in self.columns}
        features = self.encoding.features
        names = (
            each.name if not each.part or each.part.column not in sent else each.part.column
            for each in features
        )
        return list(dict.fromkeys(names))

    def setting_aside(self, rows: Flags) -> "Encoded":
        """These rows too get no weight: they are labelled, but pull on no center."""
        weighted = self._weighted(np.where(rows, 0.0, self.points.row_weights()))
        before = self.set_aside or SetAside(rows, self.points.weights)
        return replace(weighted, set_aside=before._replace(rows=before.rows | rows))

    def with_all_rows(self) -> "Encoded":
        if self.set_aside is None:
            return self
        return replace(self._weighted(self.set_aside.given_weights), set_aside=None)

    def _weighted(self, weights: Floats) -> "Encoded":
        fuzzy = self.fuzzy
        if fuzzy:
            points = fuzzy.data.points._replace(weights=weights)
            rows = fuzzy.data.rows._replace(weights=weights)
            fuzzy = replace(fuzzy, data=replace(fuzzy.data, points=points, rows=rows))
        return replace(self, points=self.points._replace(weights=weights), fuzzy=fuzzy)

    def without_logs(self) -> "Encoded":
        """The same rows on linear scales, where a mean is the mean that users know."""
        if self.raw is None:
            return self
        spreads = summarise(self.raw.values, self.raw.columns, self.points.weights).deviation
        factor = 1 / np.where(spreads > 1e-300, spreads, 1)
        plain = iter(factor.tolist())
        features = [
            each
            if each.type == "category"
            else each.model_copy(update={"log": None, "offset": 0.0, "factor": next(plain)})
            for each in self.encoding.features
        ]
        points = self.raw._replace(factor=factor, weights=self.points.weights)
        encoding = self.encoding.model_copy(update={"features": features})
        return replace(self, points=points, encoding=encoding, raw=None)


def encode(table: Table, options: ColumnOptions, *, categories: bool, limits: Limits) -> Encoded:
    """Choose, read and scale a table's columns for a fit."""
    request = options if isinstance(options, LinguisticRequest) else None
    fuzzy_choice = request and choose_fuzzy_columns(table, request, categories=categories)
    choice = fuzzy_choice or choose_columns(table, options, categories=categories)
    picks = [each for pick in choice.picks for each in completed(table, pick, limits)]
    gathered = gather(table, picks)
    _check_levels(table, picks, gathered)
    if fuzzy_choice and fuzzy_choice.guessed:
        check_guessed_scales(fuzzy_choice, picks, gathered.fuzzy_rows())

    kept, blank_notices = rows_to_keep(gathered.all_blanks(), options.missing)
    if kept is not None:
        gathered = gathered.take(kept)
    if options.weight_column is not None:
        gathered = gathered._replace(weights=read_weights(table, options.weight_column, kept))

    numeric = [pick for pick in picks if pick.type != "category"]
    raw = gathered.points()
    statistics = _statistics(table, raw)
    logs, vector, are_counts = automatic.choose_logs(table, options, numeric, gathered, statistics)
    gathered = logged(gathered, logs)
    length = 1.0 if options.scale == "cosine" else None
    if are_counts:
        length = automatic.typical_length(gathered.points())

    data = _embedded(gathered.fuzzy_rows(), request) if request else None
    points = data.points if data else scale_rows(options.scale, length, gathered.points())
    if points.values is not raw.values:
        statistics = summarise(points.values, points.columns, points.weights)
    units = strays = None
    if options.scale == "auto" and statistics.filled.all():
        owners = data.owners if data else slice(None)
        parts = np.array([pick.part is not None for pick in numeric], np.bool_)
        units = automatic.natural_units(points, statistics, vector[owners], parts[owners])
        share = options.least_share(points.rows).share
        strays = automatic.stray_rows(points, statistics, units, share)
    names = [pick.column.name for pick in numeric]
    scaling = fit_scaling(options.scale, names, points, statistics, units, data)
    if options.scale not in ("none", "rows", "cosine") and any(pick.part for pick in numeric):
        varied = (statistics.high > statistics.low)[data.leading if data else slice(None)]
        scaling = sharing_factors(scaling, [pick.part for pick in numeric], varied)
    points, fuzzy = points._replace(offset=scaling.offset, factor=scaling.factor), None
    if data and fuzzy_choice:
        data = data.scaled(scaling.offset, scaling.factor)
        points, fuzzy = data.positions(), _fuzzy_encoded(data, statistics, fuzzy_choice)

    encoding = Encoding(
        scale=options.scale,
        missing=options.missing,
        drops_empty_rows=True,
        row_length=length,
        features=_features(picks, logs, scaling),
        reading=dict(table.reading),
    )
    notices = (*choice.notices, *gathered.notices, *blank_notices, *scaling.notices)
    if any(logs):
        _report_logs(choice.columns, encoding)
        notices += automatic.hints(points, logs, are_counts) if options.scale == "auto" else ()
    own = raw if any(logs) and not (data or encoding.row_scale) else None
    encoded = Encoded(
        points, encoding, kept, choice.columns, choice.id_column, notices, Blanks(), fuzzy, own
    )
    return encoded if strays is None else encoded.setting_aside(strays)


def _report_logs(columns: list[ColumnReport], encoding: Encoding) -> None:
    names = {feature.name for feature in encoding.features if feature.log}
    for column in columns:
        column.transform = "log" if column.name in names else None


def precedent_of(encoding: Encoding) -> Precedent:
    """What new rows are read by."""
    levels = {feature.name: feature.levels for feature in encoding.features if feature.levels}
    return Precedent(encoding.reading, levels)


def apply_encoding(encoding: Encoding, table: Table, absent: Collection[str] = ()) -> Encoded:
    """Encode new rows as a fit encoded its own. Features in `absent` are blank in every row."""
    gathered = gather(table, match_features(table, encoding.features, absent))
    offset, factor, _ = scaling_of(encoding.numeric)
    blanks = gathered.all_blanks(empty_rows=encoding.drops_empty_rows and not absent)
    gathered = logged(gathered, [feature.log for feature in encoding.numeric])
    points = scale_rows(encoding.scale, encoding.row_length, gathered.points(offset, factor))
    points = points._replace(code_weights=_code_weights(encoding))
    notices = (*table.notices, *_new_row_notices(table, gathered))
    return Encoded(points, encoding, None, [], None, notices, blanks)


def apply_fuzzy_encoding(
    model: LinguisticModel, table: Table, absent: Collection[str]
) -> tuple[FuzzyRows, tuple[Notice, ...], Blanks]:
    """The same, as fuzzy rows: their coordinates depend on the centers that they will meet."""
    picks, notices = match_fuzzy_columns(model, table, absent)
    gathered = gather(table, picks)
    offset, factor, _ = scaling_of(model.encoding.numeric)
    blanks = gathered.all_blanks(empty_rows=model.encoding.drops_empty_rows and not absent)
    gathered = logged(gathered, [feature.log for feature in model.encoding.numeric])
    rows = scale_fuzzy_rows(model.encoding.scale, gathered.fuzzy_rows(), model.metric)
    notices += _new_row_notices(table, gathered)
    rows = rows._replace(offset=offset, factor=factor, code_weights=_code_weights(model.encoding))
    return rows, tuple(notices), blanks


def _code_weights(encoding: Encoding) -> Floats:
    return np.square([feature.factor for feature in encoding.categorical])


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


def _features(picks: list[Pick], logs: list[Log | None], scaling: Scaling) -> list[Feature]:
    scales, features = zip(logs, scaling.offset.tolist(), scaling.factor.tolist(), strict=True), []
    taken = {pick.name for pick in picks if pick.name == pick.column.name}
    for pick in picks:
        log, offset, factor = (None, 0.0, 1.0) if pick.type == "category" else next(scales)
        name = pick.name
        while name != pick.column.name and name in taken:
            name += "_"
        taken.add(name)
        features.append(
            Feature(
                name=name,
                type=pick.type,
                log=log,
                offset=offset,
                factor=factor,
                levels=list(pick.levels),
                blanks=list(pick.blanks),
                part=pick.part,
            )
        )
    return features


def _check_levels(table: Table, picks: list[Pick], gathered: Gathered) -> None:
    """Refuse a cell that its column's declared levels do not list."""
    for name, row in gathered.unknown_levels.items():
        levels = next(pick.levels for pick in picks if pick.column.name == name)
        raise InvalidInputError.at(
            "unknown_level",
            f"Row {row}, column {quoted(name)}: {quoted(table.cell(name, row))} is not among its "
            f"levels in `column_types`: {listed(levels)}. Add it.",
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

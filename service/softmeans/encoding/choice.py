"""Which columns a fit uses, and where a model's features are among the columns of new rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from softmeans.encoding.compounds import wrong_length
from softmeans.encoding.kinds import pick_column
from softmeans.encoding.picks import Pick
from softmeans.errors import Fault, InvalidInputError
from softmeans.schemas.columns import ColumnOptions, ColumnReport, ColumnType, Periodic
from softmeans.schemas.encoding import Feature
from softmeans.tables import roles
from softmeans.tables.cells.lists import MOST_FUZZY_POINTS
from softmeans.tables.kinds import guess_notices
from softmeans.tables.table import Column, Table
from softmeans.wording import counted, joined, listed, quoted
from softmeans_algorithms.core.results import Notice

_NEEDS_MIXED = "it is a category, which the mixed algorithm would use"


@dataclass(frozen=True)
class Choice:
    picks: list[Pick]  # In the order of `features`, or else of the table.
    columns: list[ColumnReport]
    id_column: str | None
    notices: list[Notice]  # Those of reading the table too.


def choose_columns(table: Table, options: ColumnOptions, *, categories: bool) -> Choice:
    """Apply a request's column options over the roles that were read from the table."""
    options = _with_vectors_spread(table, options)
    ruled_out = _ruled_out(table, options)
    candidates = {
        column.name: pick_column(table, column, options.column_types.get(column.name))
        for column in table.columns
        if column.name not in ruled_out
    }
    passed_over = {
        name: reason
        for name, pick in candidates.items()
        if (reason := _reason_to_pass_over(pick, options, categories))
    }
    if len(passed_over) == len(candidates):
        # With nothing else to go on, 1, 2, 3, … is the data, and so are identical rows.
        for name, pick in candidates.items():
            if pick.column.storage == "numbers" and pick.column.missing < table.rows:
                passed_over.pop(name)
    reasons = ruled_out | passed_over
    picks = [candidates[name] for name in options.features or candidates if name not in reasons]
    if not picks:
        raise _nothing_to_cluster(reasons)
    for pick in picks:
        _check_usable(table, pick, categories)

    guessed = [
        pick.column
        for pick in picks
        if pick.column.guess
        and pick.column.name not in options.column_types
        and not (pick.column.guess == "possible_weights" and options.weight_column)
    ]
    left_out = [Notice("columns_left_out", f"Left out: {_explained(passed_over)}.")]
    return Choice(
        picks,
        [_report(column, options, reasons.get(column.name)) for column in table.columns],
        _id_column(table, options, reasons),
        [*table.notices, *guess_notices(guessed), *(left_out if passed_over else [])],
    )


def _with_vectors_spread(table: Table, options: ColumnOptions) -> ColumnOptions:
    """A request may name a vector, which stands for all of its positions."""
    if not table.vectors:
        return options

    def spread(name: str) -> Collection[str]:
        return [name] if name in table else table.vectors.get(name, [name])

    features = [each for name in options.features or () for each in spread(name)]
    types = options.column_types.items()
    return options.model_copy(
        update={
            "features": list(dict.fromkeys(features)) or None,
            "exclude": [each for name in options.exclude for each in spread(name)],
            "column_types": {each: kind for name, kind in types for each in spread(name)},
        }
    )


def _ruled_out(table: Table, options: ColumnOptions) -> dict[str, str]:
    """The columns that the request itself leaves out, each with the reason."""
    for name in options.column_types:
        table.column(name, "column_types")
    declared_ids = [name for name, kind in options.column_types.items() if kind == "id"]
    reasons: dict[str, str] = {}
    for field, names, reason in (
        ("exclude", options.exclude, "it is in `exclude`"),
        ("column_types", declared_ids, "it is declared an id"),
        ("id_column", [options.id_column], "it is the `id_column`"),
        ("weight_column", [options.weight_column], "it is the `weight_column`"),
    ):
        reasons |= {table.column(name, field).name: reason for name in names if name is not None}
    if options.features is None:
        return reasons
    for name in options.features:
        table.column(name, "features")
        if name in reasons:
            raise InvalidInputError.at(
                "conflicting_columns",
                f"`features` names {quoted(name)}, but {reasons[name]}. Remove it from one.",
                field="features",
                column=name,
            )
    wanted = set(options.features)
    return {name: "it is not in `features`" for name in table.names if name not in wanted} | reasons


def _reason_to_pass_over(pick: Pick, options: ColumnOptions, categories: bool) -> str | None:
    if options.features is not None:
        return None
    column = pick.column
    if column.reason is not None and column.name not in options.column_types:
        # Scaled within its row, a baseline that every profile shares does tell them apart.
        is_baseline = column.reason == roles.ONE_VALUE and pick.type == "number"
        if not (is_baseline and options.scale == "rows"):
            return column.reason
    return _NEEDS_MIXED if pick.type == "category" and not categories else None


def _check_usable(table: Table, pick: Pick, categories: bool) -> None:
    name = pick.column.name
    if pick.column.missing == table.rows:
        raise InvalidInputError.at(
            "empty_column",
            f"Column {quoted(name)} is blank in every row. Leave it out.",
            column=name,
        )
    if pick.type == "category" and not categories:
        raise InvalidInputError.at(
            "not_a_number",
            f"`features` names {quoted(name)}, which is not a number column. Use the mixed "
            "algorithm, or list the column's levels in order in `column_types`.",
            field="features",
            column=name,
        )


def _report(column: Column, options: ColumnOptions, reason: str | None) -> ColumnReport:
    declared = "id" if column.name == options.id_column else options.column_types.get(column.name)
    if declared is None:
        return column._replace(reason=reason).report()
    kind: ColumnType | Literal["periodic"] = "periodic"
    if not isinstance(declared, Periodic):
        kind = "ordered" if isinstance(declared, list) else declared
    return ColumnReport(
        name=column.name,
        type=kind,
        missing=0 if declared == "flag" else column.missing,
        used=reason is None,
        reason=reason,
        note=column.note if kind in ("number", "date", "time", "periodic") else None,
    )


def _id_column(table: Table, options: ColumnOptions, unused: dict[str, str]) -> str | None:
    if options.id_column is not None:
        return options.id_column
    declared = [name for name, kind in options.column_types.items() if kind == "id"]
    found = [each.name for each in table.columns if each.names_rows and each.name in unused]
    return next(iter(declared + found), None)


def _explained(reasons: dict[str, str]) -> str:
    return joined([f"{quoted(name)} ({reason})" for name, reason in reasons.items()])


def _nothing_to_cluster(reasons: dict[str, str]) -> InvalidInputError:
    return InvalidInputError.at(
        "no_usable_columns",
        f"No column is left to cluster on: {_explained(reasons)}. Name columns in `features`, or "
        "say how to read them in `column_types`.",
        field="features",
    )


def match_columns(
    table: Table, names: Sequence[str], absent: Collection[str] = ()
) -> dict[str, Column]:
    """The column for each name not in `absent`. Rows that came without names match by position."""
    needed = [name for name in names if name not in absent]
    columns = {column.name: column for column in table.columns}
    lacking = [name for name in needed if name not in columns]
    if not lacking:
        return {name: columns[name] for name in needed}
    if not table.named:
        for expected in (needed, names):
            if len(expected) == len(table.columns):
                return dict(zip(expected, table.columns, strict=True))
        advice = (
            f"The rows have {counted(len(table.columns), 'unnamed cell')}: name them in `columns`, "
            f"or send exactly {listed(needed)}, in that order."
        )
    else:
        advice = f"Their columns are {listed(table.names)}. Send null where a value is unknown."
    raise InvalidInputError(
        "missing_feature",
        f"The model needs {listed(lacking)}, which the rows lack. {advice}",
        [Fault(f"Column {quoted(name)} is missing.", column=name) for name in lacking[:20]],
    )


def match_features(
    table: Table, features: Sequence[Feature], absent: Collection[str]
) -> list[Pick]:
    """A model's features among new rows, to be read as the fit read them."""
    sources = sources_of(table, features)
    gone = {sources[name] for name in absent}
    columns = match_columns(table, list(dict.fromkeys(sources.values())), gone)
    return [pick_feature(table, each, columns.get(sources[each.name])) for each in features]


def sources_of(table: Table, features: Sequence[Feature]) -> dict[str, str]:
    """The name of the column that each feature comes from. A vector may have been spread."""

    def source(feature: Feature) -> str:
        part = feature.part
        if part is None or feature.type != "number" or part.column in table:
            return feature.name if part is None else part.column
        is_spread = feature.name in table or part.count > MOST_FUZZY_POINTS
        return feature.name if is_spread else part.column

    return {feature.name: source(feature) for feature in features}


def pick_feature(table: Table, feature: Feature, column: Column | None) -> Pick:
    """With no column, the feature is absent on purpose."""
    part, source = feature.part, column or stand_in(feature.name)
    if part and feature.type == "number" and not source.is_numeric:
        part = part.model_copy(update={"column": source.name})  # Unnamed rows call it otherwise.
    elif part and source.vector and len(table.vectors[source.vector]) != part.count:
        raise wrong_length(source.vector, part.count)
    levels, blanks = tuple(feature.levels), tuple(feature.blanks)
    return Pick(source, feature.type, levels, None, column is None, blanks, part)


def stand_in(name: str, missing: int = 0, reason: str | None = None) -> Column:
    """A column for a feature that the table does not hold as one."""
    return Column(name, "fuzzy", missing, "text", reason=reason)

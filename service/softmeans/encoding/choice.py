"""Which columns a fit uses, and where a model's features are among the columns of new rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from softmeans.encoding.kinds import Pick, pick_column
from softmeans.errors import Fault, InvalidInputError
from softmeans.schemas.columns import ColumnOptions, ColumnReport
from softmeans.schemas.encoding import Feature
from softmeans.tables.building import roles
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

    left_out = [Notice("columns_left_out", f"Left out: {_explained(passed_over)}.")]
    return Choice(
        picks,
        [_report(column, options, reasons.get(column.name)) for column in table.columns],
        _id_column(table, options, reasons),
        [*table.notices, *(left_out if passed_over else [])],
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
        is_baseline = column.reason == roles.CONSTANT.reason and pick.type == "number"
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
    return ColumnReport(
        name=column.name,
        type="ordered" if isinstance(declared, list) else declared or column.type,
        missing=column.missing,
        used=reason is None,
        reason=reason,
        note=column.note if declared in (None, "number", "date") else None,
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


def pick_feature(feature: Feature, columns: Mapping[str, Column], absent: Collection[str]) -> Pick:
    """A model's feature among matched columns, to be read as the fit read it."""
    is_absent = feature.name in absent
    column = stand_in(feature.name) if is_absent else columns[feature.name]
    return Pick(column, feature.type, tuple(feature.levels), None, is_absent)


def stand_in(name: str, missing: int = 0, reason: str | None = None) -> Column:
    """A column for a feature that the table does not hold as one."""
    return Column(name, "fuzzy", missing, "text", reason=reason)

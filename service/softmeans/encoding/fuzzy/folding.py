"""A table as the linguistic method sees it: each group of columns folded into one."""

from dataclasses import dataclass, replace

import polars as pl

from softmeans.encoding.choice import Choice, choose_columns
from softmeans.encoding.fuzzy.words import holds_cells
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import ColumnReport
from softmeans.schemas.linguistic import Group, LinguisticRequest
from softmeans.tables.building import roles
from softmeans.tables.building.groups import groups_by_name
from softmeans.tables.notation import Words
from softmeans.tables.table import Column, Table
from softmeans.wording import listed, quoted

_ROWS_FOR_A_FIRST_LOOK = 8


@dataclass(frozen=True)
class Folded:
    choice: Choice  # Its picks are of folded columns; its reports, of the table's own.
    groups: dict[str, Group]  # Those that were picked.


def members(group: Group) -> list[str]:
    return group if isinstance(group, list) else [group["mean"], group["sd"]]


def choose_fuzzy_columns(table: Table, request: LinguisticRequest, words: Words) -> Folded:
    """A request may name a group by its name, or by all of its columns."""
    groups = _groups(table, request)
    owners = {member: name for name, group in groups.items() for member in members(group)}
    for name in request.column_terms:
        table.column(name, "column_terms")

    columns: dict[str, Column] = {}
    for column in table.columns:
        if column.name not in owners:
            is_fuzzy = holds_cells(table, column, request, words)
            columns[column.name] = _as_fuzzy(table, column) if is_fuzzy else column
        elif (name := owners[column.name]) not in columns:
            columns[name] = _folded(table, name, groups[name])
    if not request.column_types and not any(map(_is_usable, columns.values())):
        # Read the words all the same, so that the error says which of them are unknown.
        suspects = [each for each in columns.values() if each.type == "category"]
        suspects = suspects or [each for each in columns.values() if each.type in ("id", "text")]
        columns |= {each.name: _as_fuzzy(table, each) for each in suspects if not each.is_numeric}

    def renamed(names: list[str]) -> list[str]:
        return list(dict.fromkeys(owners.get(name, name) for name in names))

    names = {"features": request.features and renamed(request.features)}
    options = request.model_copy(update=names | {"exclude": renamed(request.exclude)})
    choice = choose_columns(replace(table, columns=(*columns.values(),)), options, categories=False)
    reports = {report.name: report for report in choice.columns}
    unfolded = [
        _member_report(column, reports[owners[column.name]])
        if column.name in owners
        else reports[column.name]
        for column in table.columns
    ]
    picked = {name: group for name, group in groups.items() if reports[name].used}
    return Folded(replace(choice, columns=unfolded), picked)


def _groups(table: Table, request: LinguisticRequest) -> dict[str, Group]:
    """The request's own groups, and those found by name that it does not break up."""
    singled_out = {request.id_column, request.weight_column}
    singled_out |= request.column_types.keys() | request.column_terms.keys()
    lists = [set(request.features or ()), set(request.exclude)]

    def is_whole(names: set[str]) -> bool:
        return not names & singled_out and all(names <= each or not names & each for each in lists)

    taken: set[str] = set()
    for name, group in request.fuzzy_columns.items():
        own = members(group)
        _check_group(table, name, own, is_whole(set(own)) and taken.isdisjoint(own))
        taken.update(own)
    groups = dict(request.fuzzy_columns)
    numbers = [column.name for column in table.columns if column.storage == "numbers"]
    for stem, names in groups_by_name(numbers).items():
        # Letters may as well be a questionnaire's items, so only ascending values make a group.
        is_group = stem in table.fuzzy_groups or not names[0].lower().endswith("a")
        if is_group and is_whole(set(names)) and taken.isdisjoint(names):
            is_free = stem not in table and stem not in groups
            groups[stem if is_free else f"{names[0]}..{names[-1]}"] = list(names)
    return groups


def _check_group(table: Table, name: str, names: list[str], is_whole: bool) -> None:
    words = [each for each in names if table.column(each, "fuzzy_columns").storage != "numbers"]
    if words:
        fault = f"has {listed(words)}, where only number columns can go. Remove or correct them"
    elif name in table and name not in names:
        fault = "has the name of another column. Give it a new one"
    elif not is_whole:
        fault = "shares a column with another group or option. Give each column one use"
    else:
        return
    detail = f"The group {quoted(name)} in `fuzzy_columns` {fault}."
    raise InvalidInputError.at("bad_group", detail, field="fuzzy_columns", column=name)


def _folded(table: Table, name: str, group: Group) -> Column:
    parts = [table.column(member) for member in members(group)]
    missing, role = max(part.missing for part in parts), roles.FUZZY
    if missing == table.rows:
        role = roles.EMPTY
    elif all(part.type == "constant" for part in parts):
        role = roles.CONSTANT
    return Column(name, "fuzzy", missing, "text", reason=role.reason)


def _as_fuzzy(table: Table, column: Column) -> Column:
    name, missing, reason = column.name, column.missing, None
    if column.is_numeric:
        missing = table.text(name).null_count()
    elif column.type == "constant":
        reason = column.reason
    elif column.type == "fuzzy" and _is_constant(table.series(name)):
        reason = roles.CONSTANT.reason
    return Column(name, "fuzzy", missing, "text", reason=reason)


def _is_constant(cells: pl.Series) -> bool:
    first = [cell for cell in cells.head(_ROWS_FOR_A_FIRST_LOOK).to_list() if cell is not None]
    return first[1:] == first[:-1] and cells.drop_nulls().n_unique() == 1


def _is_usable(column: Column) -> bool:
    return column.type == "fuzzy" or (column.is_numeric and column.used)


def _member_report(column: Column, group: ColumnReport) -> ColumnReport:
    own = {"name": column.name, "missing": column.missing, "note": column.note}
    return group.model_copy(update=own)

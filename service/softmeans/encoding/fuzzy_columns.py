"""Which columns hold fuzzy numbers, in a fit and in new rows.

A fuzzy number comes as a group of columns, such as `x_lo` and `x_hi`, or in a single cell. Either
is folded into one stand-in column, which is then chosen or left out like any other.
"""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from softmeans.encoding.choice import (
    Choice,
    choose_columns,
    match_columns,
    pick_feature,
    sources_of,
    stand_in,
)
from softmeans.encoding.fuzzy_cells import check_order
from softmeans.encoding.kinds import members
from softmeans.encoding.picks import FuzzyCells, Pick
from softmeans.encoding.terms import (
    nearest_scale,
    scales_for,
    shared_vocabulary,
    steps_of,
    words_for,
)
from softmeans.errors import InvalidInputError
from softmeans.schemas.columns import ColumnReport
from softmeans.schemas.encoding import Feature
from softmeans.schemas.linguistic import (
    Group,
    LinguisticModel,
    LinguisticRequest,
    Terms,
)
from softmeans.tables import roles
from softmeans.tables.notation import Vocabulary, groups_by_name, looks_fuzzy, parse_cell, plain
from softmeans.tables.table import Column, ColumnNotice, Table
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.cuts import FuzzyRows

_SAMPLED_ROWS = slice(500)
_ROWS_FOR_A_FIRST_LOOK = 8


@dataclass(frozen=True)
class FuzzyChoice(Choice):
    """Its picks are of folded columns; its reports, of the table's own."""

    groups: dict[str, Group]  # Those that were picked.
    column_terms: dict[str, str | Terms]  # The guessed scales too.
    guessed: dict[str, str]  # The ready-made scale of each column whose words nobody defined.


def choose_fuzzy_columns(
    table: Table, request: LinguisticRequest, *, categories: bool
) -> FuzzyChoice:
    """A request may name a group by its name, or by all of its columns."""
    words, groups = shared_vocabulary(request), _groups(table, request)
    owners = {member: name for name, group in groups.items() for member in members(group)}
    for name in request.column_terms:
        table.column(name, "column_terms")

    def renamed(names: list[str]) -> list[str]:
        return list(dict.fromkeys(owners.get(name, name) for name in names))

    names = {"features": request.features and renamed(request.features)}
    options = request.model_copy(update=names | {"exclude": renamed(request.exclude)})
    folded = _folded(table, request, words, groups, owners)
    choice = choose_columns(folded, options, categories=categories)
    if all(pick.type == "category" for pick in choice.picks):
        detail = "Every column left is a category. Use the mixed algorithm, or define the words."
        raise InvalidInputError.at("no_usable_columns", detail, field="features")
    reports = {report.name: report for report in choice.columns}

    fuzzy = [pick.column.name for pick in choice.picks if pick.has_fuzzy_cells]
    parsed = [name for name in fuzzy if name not in groups]
    own = {name: request.column_terms[name] for name in parsed if name in request.column_terms}
    undefined = [name for name in parsed if name not in own and not request.terms]
    guessed = scales_for({name: _words_in(table, table.column(name)) for name in undefined})
    column_terms: dict[str, str | Terms] = {**guessed, **own}
    cells = {name: FuzzyCells(name, words_for(name, column_terms, words)) for name in parsed}
    ascending = {name: _in_order(table, name, groups[name]) for name in fuzzy if name in groups}
    sources: dict[str, Group | FuzzyCells] = {**cells, **ascending}
    return FuzzyChoice(
        [pick._replace(fuzzy=sources.get(pick.column.name)) for pick in choice.picks],
        [
            _unfolded(each, reports[owners.get(each.name, each.name)], owners)
            for each in table.columns
        ],
        choice.id_column,
        _without_case_notices(choice.notices, cells),
        {name: group for name, group in groups.items() if reports[name].used},
        column_terms,
        guessed,
    )


def check_guessed_scales(choice: FuzzyChoice, picks: list[Pick], rows: FuzzyRows) -> None:
    """Beside numbers such as 250, "high" cannot mean 4 out of 5."""
    names = [pick.column.name for pick in picks if pick.type != "category"]
    parts = dict(zip(names, rows.parts.tolist(), strict=True))
    for name, scale in choice.guessed.items():
        lowest, highest = rows.values[parts[name][0]], rows.values[parts[name][3]]
        steps = steps_of(scale)
        if (outside := (lowest < 1) | (highest > steps)).any():
            row = int(outside.argmax())
            raise InvalidInputError.at(
                "unknown_term",
                f"Row {row}, column {quoted(name)} lies outside 1 to {steps}, so its words "
                f"cannot be those of the ready-made scale {quoted(scale)}. Define them in `terms`.",
                field="terms",
                row=row,
                column=name,
            )


def match_fuzzy_columns(
    model: LinguisticModel, table: Table, absent: Collection[str]
) -> tuple[list[Pick], list[Notice]]:
    """What was a group of columns may now come as cells, and the reverse."""
    shared, groups = shared_vocabulary(model), _groups_in_new_rows(model, table, absent)
    sources = sources_of(table, model.encoding.features)
    gone = _flat({sources[name] for name in absent}, groups)
    columns = match_columns(table, _flat(dict.fromkeys(sources.values()), groups), gone)

    def pick(feature: Feature) -> Pick:
        name = feature.name
        if name in absent or feature.part:
            return pick_feature(table, feature, columns.get(sources[name]))
        if name in groups:
            names = [columns[member].name for member in members(groups[name])]
            group: Group = (
                names if isinstance(groups[name], list) else {"mean": names[0], "sd": names[1]}
            )
            return Pick(stand_in(name), "number", fuzzy=_in_order(table, name, group))
        words = words_for(name, model.column_terms, shared)
        if feature.type == "number" and (
            name in model.column_terms or _is_fuzzy(columns[name], words)
        ):
            return Pick(stand_in(name), "number", fuzzy=FuzzyCells(columns[name].name, words))
        return pick_feature(table, feature, columns[name])

    return list(map(pick, model.encoding.features)), _without_case_notices(table.notices, columns)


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


def _groups_in_new_rows(
    model: LinguisticModel, table: Table, absent: Collection[str]
) -> dict[str, Group]:
    """The features that come as several columns."""
    names = model.encoding.names
    if not table.named:
        present = [name for name in names if name not in absent]
        sizes = (len(_flat(each, model.fuzzy_columns)) for each in (names, present))
        return model.fuzzy_columns if len(table.columns) in sizes else {}
    found, groups = groups_by_name(table.names), {}
    for name in names:
        own = model.fuzzy_columns.get(name)
        if own and all(member in table for member in members(own)):
            groups[name] = own
        elif name not in table and (group := list(found.get(name, ())) or own):
            groups[name] = group
    return groups


def _flat(names: Collection[str], groups: Mapping[str, Group]) -> list[str]:
    return [
        each for name in names for each in (members(groups[name]) if name in groups else [name])
    ]


def _in_order(table: Table, name: str, group: Group) -> Group:
    """The group, unless its points descend or its deviation is negative in some row."""
    names = members(group)
    lines = [table.values(member) for member in names]

    def cell(row: int) -> str:
        return f"[{', '.join(f'{line[row]:.15g}' for line in lines)}] in {listed(names)}"

    points, deviation = (lines, None) if isinstance(group, list) else ([], lines[1])
    check_order(name, points, deviation, cell)
    return group


def _folded(
    table: Table,
    request: LinguisticRequest,
    words: Vocabulary,
    groups: Mapping[str, Group],
    owners: Mapping[str, str],
) -> Table:
    columns: dict[str, Column] = {}
    for column in table.columns:
        if column.name not in owners:
            is_fuzzy = _holds_cells(table, column, request, words)
            columns[column.name] = _for_cells(table, column) if is_fuzzy else column
        elif (name := owners[column.name]) not in columns:
            columns[name] = _for_group(table, name, groups[name])
    usable = (
        each.type != "category" and (each.used or each.type == "fuzzy") for each in columns.values()
    )
    if not request.column_types and not any(usable):
        # Read the words all the same, so that the error says which of them are unknown.
        suspects = [each for each in columns.values() if each.type == "category"]
        suspects = suspects or [each for each in columns.values() if each.type in ("id", "text")]
        columns |= {each.name: _for_cells(table, each) for each in suspects if not each.is_numeric}
    return replace(table, columns=(*columns.values(),))


def _unfolded(column: Column, report: ColumnReport, owners: Container[str]) -> ColumnReport:
    if column.name not in owners:
        return report
    own = {"name": column.name, "missing": column.missing, "note": column.note}
    return report.model_copy(update=own)


def _for_group(table: Table, name: str, group: Group) -> Column:
    parts = [table.column(member) for member in members(group)]
    missing, reason = max(part.missing for part in parts), None
    if missing == table.rows:
        reason = roles.ALL_BLANK
    elif all(part.type == "constant" for part in parts):
        reason = roles.ONE_VALUE
    return stand_in(name, missing, reason)


def _for_cells(table: Table, column: Column) -> Column:
    name, missing = column.name, column.missing
    if column.is_numeric:
        return stand_in(name, table.text(name).null_count())
    if column.type == "fuzzy" and _is_constant(table.series(name)):
        return stand_in(name, missing, roles.ONE_VALUE)
    if column.blanks:  # Which words were taken for no answer is still a guess to report.
        return stand_in(name, missing)._replace(
            guess=column.guess, blanks=column.blanks, unanswered=column.unanswered
        )
    return stand_in(name, missing, column.reason if column.type == "constant" else None)


def _is_constant(cells: pl.Series) -> bool:
    first = [cell for cell in cells.head(_ROWS_FOR_A_FIRST_LOOK).to_list() if cell is not None]
    return first[1:] == first[:-1] and cells.drop_nulls().n_unique() == 1


def _holds_cells(
    table: Table, column: Column, request: LinguisticRequest, words: Vocabulary
) -> bool:
    """Whether to read a column cell by cell, as fuzzy numbers and words."""
    declared = request.column_types.get(column.name)
    if declared not in (None, "number"):
        return False
    if column.name in request.column_terms or (column.type == "fuzzy" and not column.is_numeric):
        return True
    if column.is_numeric:
        is_plain = column.type in ("number", "fuzzy", "constant")
        return _has_other_cells(column) and declared is None and is_plain
    if column.type in ("flag", "tags") or (
        column.order and not words and not nearest_scale(column.order)
    ):
        return False
    if declared is None and column.type != "category" and column.name in (request.features or ()):
        return True
    if column.type == "constant":
        return False
    cells = column.levels or table.text(column.name, _SAMPLED_ROWS).drop_nulls().to_list()
    if any(plain(cell) in words for cell in cells):
        return True
    if column.type == "category" and 2 * sum(map(looks_fuzzy, cells)) > len(cells):
        return True  # Bands, such as 18–25.
    return (
        not request.terms
        and nearest_scale(cell for cell in cells if not parse_cell(cell)) is not None
    )


def _is_fuzzy(column: Column, words: Vocabulary) -> bool:
    if column.is_numeric:
        return _has_other_cells(column)
    # Short of any sign of fuzzy cells, a category can only be yes and no, declared a number.
    return (
        bool(words)
        or not column.levels
        or any(looks_fuzzy(level) or level[:1] in "<≤" for level in column.levels)
    )


def _has_other_cells(column: Column) -> bool:
    """Whether a number column has words, intervals or detection limits too."""
    return column.storage == "numbers" and (bool(column.note) or column.guess == "detection_limits")


def _words_in(table: Table, column: Column) -> list[str]:
    """A column's distinct cells that have no digit."""
    if column.levels:
        return [
            each
            for each in column.levels
            if not any(map(str.isdigit, each)) and each not in column.blanks
        ]
    cells = table.texts.get(column.name)
    if cells is None or cells.dtype != pl.String:
        return []
    has_digits = cells.str.contains(r"\d")
    return [] if has_digits.all() else cells.filter(~has_digits).unique().to_list()


def _without_case_notices(notices: Iterable[Notice], worded: Container[str]) -> list[Notice]:
    """Drop any notice that `Low` and `low` differ, in a column where they do not."""
    return [
        each
        for each in notices
        if not (
            isinstance(each, ColumnNotice)
            and each.code == "similar_levels"
            and each.column in worded
        )
    ]

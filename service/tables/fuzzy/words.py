"""Which columns hold words, and what their words mean."""

from collections.abc import Mapping

import polars as pl

from service.errors import InvalidInputError
from service.schemas.linguistic import FuzzyColumns, LinguisticRequest, Terms
from service.tables.fuzzy.cells import Parts, looks_fuzzy, parse_cell, parts_of, plain
from service.tables.fuzzy.scales import SCALES, nearest_scale
from service.tables.table import Column, Table
from service.tables.wording import quoted

_SAMPLED_ROWS = slice(500)


def spelled_out(terms: str | Terms) -> Terms:
    return dict(SCALES[terms]) if isinstance(terms, str) else terms


def _vocabulary(terms: str | Terms | None, field: str) -> dict[str, Parts]:
    """The fuzzy number for each word, by its `plain` spelling."""
    words: dict[str, Parts] = {}
    for word, cell in spelled_out(terms or {}).items():
        if words.setdefault(plain(word), parts_of(cell)) != parts_of(cell):
            detail = f"`{field}` defines {quoted(word)} twice, whatever its letter case. Keep one."
            raise InvalidInputError.at("repeated_term", detail, field=field)
    return words


def shared_vocabulary(options: FuzzyColumns) -> dict[str, Parts]:
    words = _vocabulary(options.terms, "terms")
    for word in words:
        if parse_cell(word) and not looks_fuzzy(word):
            raise InvalidInputError.at(
                "number_as_term",
                f"`terms` defines the number {quoted(word)}, which could occur in any column. "
                "Define it for its own columns, in `column_terms`.",
                field="terms",
            )
    return words


def words_for(
    name: str, column_terms: Mapping[str, str | Terms], shared: dict[str, Parts]
) -> dict[str, Parts]:
    return _vocabulary(column_terms[name], "column_terms") if name in column_terms else shared


def holds_cells(
    table: Table, column: Column, request: LinguisticRequest, words: Mapping[str, Parts]
) -> bool:
    """Whether to read a column cell by cell, as fuzzy numbers and words."""
    declared = request.column_types.get(column.name)
    if declared not in (None, "number"):
        return False
    if column.name in request.column_terms or (column.type == "fuzzy" and not column.is_numeric):
        return True
    if column.is_numeric:
        return has_strays(column) and declared is None and column.type != "id"
    if declared is None and column.name in (request.features or ()):
        return True
    if column.type == "constant":
        return False
    levels = column.levels or table.text(column.name, _SAMPLED_ROWS).drop_nulls().to_list()
    if any(plain(level) in words for level in levels):
        return True
    if column.type == "category" and 2 * sum(map(looks_fuzzy, levels)) > len(levels):
        return True
    worded = [level for level in levels if not any(map(str.isdigit, level))]
    is_mostly_words = 2 * len(worded) >= len(levels) or all(
        parse_cell(level) for level in set(levels).difference(worded)
    )
    return request.terms is None and is_mostly_words and nearest_scale(worded) is not None


def has_strays(column: Column) -> bool:
    """Whether a number column has other cells too, which the table holds as blanks."""
    return column.storage == "numbers" and column.note is not None


def words_in(table: Table, column: Column) -> list[str]:
    """A column's distinct cells that have no digit."""
    if column.levels:
        return [level for level in column.levels if not any(map(str.isdigit, level))]
    cells = table.texts.get(column.name)
    if cells is None or cells.dtype != pl.String:
        return []
    has_digits = cells.str.contains(r"\d")
    return [] if has_digits.all() else cells.filter(~has_digits).unique().to_list()

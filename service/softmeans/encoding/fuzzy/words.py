"""Which columns hold words, and what their words mean."""

from collections.abc import Container, Mapping

import polars as pl

from softmeans.encoding.fuzzy.scales import SCALES, nearest_scale
from softmeans.errors import InvalidInputError
from softmeans.schemas.linguistic import FuzzyColumns, LinguisticRequest, Terms
from softmeans.tables.notation import Term, Words, looks_fuzzy, parse_cell, parts_of, plain
from softmeans.tables.notices import ColumnNotice
from softmeans.tables.table import Column, Table
from softmeans.wording import quoted
from softmeans_algorithms.core.results import Notice

_SAMPLED_ROWS = slice(500)


def spelled_out(terms: str | Terms) -> Terms:
    return dict(SCALES[terms]) if isinstance(terms, str) else terms


def _vocabulary(terms: str | Terms | None, field: str) -> Words:
    words: dict[str, Term] = {}
    for word, cell in spelled_out(terms or {}).items():
        parts = parts_of(cell)
        if words.setdefault(plain(word), Term(word, parts)).parts != parts:
            detail = f"`{field}` defines {quoted(word)} twice, whatever its letter case. Keep one."
            raise InvalidInputError.at("repeated_term", detail, field=field)
    return words


def shared_vocabulary(options: FuzzyColumns) -> Words:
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


def words_for(name: str, column_terms: Mapping[str, str | Terms], shared: Words) -> Words:
    return _vocabulary(column_terms[name], "column_terms") if name in column_terms else shared


def holds_cells(table: Table, column: Column, request: LinguisticRequest, words: Words) -> bool:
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
    cells = column.levels or table.text(column.name, _SAMPLED_ROWS).drop_nulls().to_list()
    if any(plain(cell) in words for cell in cells):
        return True
    if column.type == "category" and 2 * sum(map(looks_fuzzy, cells)) > len(cells):
        return True  # Bands, such as 18–25.
    return (
        not request.terms
        and nearest_scale(cell for cell in cells if not parse_cell(cell)) is not None
    )


def has_strays(column: Column) -> bool:
    """Whether a number column has other cells too, which the table holds as blanks."""
    return column.storage == "numbers" and column.note is not None


def reading_notices(table: Table, worded: Container[str]) -> list[Notice]:
    """The table's notices, less any that `Low` and `low` differ in a column where they do not."""
    return [
        notice
        for notice in table.notices
        if not (
            isinstance(notice, ColumnNotice)
            and notice.code == "similar_levels"
            and notice.column in worded
        )
    ]


def words_in(table: Table, column: Column) -> list[str]:
    """A column's distinct cells that have no digit."""
    if column.levels:
        return [level for level in column.levels if not any(map(str.isdigit, level))]
    cells = table.texts.get(column.name)
    if cells is None or cells.dtype != pl.String:
        return []
    has_digits = cells.str.contains(r"\d")
    return [] if has_digits.all() else cells.filter(~has_digits).unique().to_list()

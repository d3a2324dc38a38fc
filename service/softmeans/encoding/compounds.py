"""Columns whose cells hold several features each: sets of tags, and vectors."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from softmeans.encoding.picks import Pick, Reading, if_any
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.encoding import Part
from softmeans.tables.budget import check_limits
from softmeans.tables.cells.lists import MOST_TAGS, read_vectors, split_tags, tag_separator
from softmeans.tables.table import Table
from softmeans.tables.text import codes_of, count_levels
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Floats


def tag_parts(table: Table, pick: Pick) -> list[Part]:
    """One for each of the commonest tags, in the order of the alphabet."""
    name, text = pick.column.name, table.text(pick.column.name)
    separator, counts, spellings = tag_separator(text), dict[str, int](), dict[str, str]()
    for cell, rows in sorted((count_levels(text, however_many=True) or {}).items()):
        for tag in split_tags(cell, separator):
            tag = spellings.setdefault(tag.casefold(), tag)
            counts[tag] = counts.get(tag, 0) + rows
    if not counts:
        detail = f"Column {quoted(name)} has no tag in any row. Leave it out."
        raise InvalidInputError.at("empty_column", detail, column=name)
    tags = sorted(sorted(counts, key=counts.__getitem__, reverse=True)[:MOST_TAGS])
    return [
        Part(column=name, index=index, count=len(tags), tag=tag, separator=separator)
        for index, tag in enumerate(tags)
    ]


def read_tags(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    """1 where a row has the tag. A cell with only unknown tags counts as having none."""
    text = table.text(pick.column.name)
    cells = list(count_levels(text, however_many=True) or ())
    places = {str(part.tag).casefold(): place for place, part in enumerate(parts)}
    has = np.zeros((len(parts), len(cells) + 1))
    has[:, -1] = np.nan  # The code of a blank is −1.
    unknown = np.zeros(len(cells) + 1, bool)
    for code, cell in enumerate(cells):
        found = [places.get(tag.casefold()) for tag in split_tags(cell, parts[0].separator or ",")]
        has[[place for place in found if place is not None], code] = 1
        unknown[code] = None in found and len(parts) < MOST_TAGS
    codes = codes_of(text, cells)
    row = int(unknown[codes].argmax()) if unknown.any() else None
    return Reading(list(has[:, codes]), if_any(pick.column.name, codes < 0), unknown_row=row)


def vector_parts(table: Table, pick: Pick, limits: Limits) -> list[Part]:
    count = len(_vectors(table, pick.column.name, None))
    check_limits(0, count, limits)
    return [Part(column=pick.column.name, index=index, count=count) for index in range(count)]


def read_vector(table: Table, pick: Pick, parts: Sequence[Part]) -> Reading:
    name = pick.column.name
    if pick.column.missing == table.rows:
        lines = np.full((len(parts), table.rows), np.nan)
    else:
        lines = _vectors(table, name, parts[0].count)[[part.index for part in parts]]
    return Reading(list(lines), if_any(name, np.isnan(lines).any(axis=0)))


def _vectors(table: Table, name: str, count: int | None) -> Floats:
    cells = table.series(name)
    vectors = read_vectors(cells if cells.dtype.is_nested() else table.text(name).cast(pl.String))
    if vectors is None or np.isinf(vectors).any() or count not in (None, len(vectors)):
        raise wrong_length(name, count)
    return vectors


def wrong_length(name: str, count: int | None) -> InvalidInputError:
    length = "of one length" if count is None else f"of {count:,}"
    detail = f"Column {quoted(name)} must hold lists {length} of finite numbers. Correct its cells."
    return InvalidInputError.at("not_a_vector", detail, column=name)

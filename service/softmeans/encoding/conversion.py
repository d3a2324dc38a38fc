"""Reading a column as the type that a request or a model asks for."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.tables.building.build import stray_note
from softmeans.tables.dates import days_from_dates
from softmeans.tables.notices import ColumnNotice
from softmeans.tables.table import Column, Table
from softmeans.tables.text import codes_of, take_census
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.points import BLANK_CODE
from softmeans_algorithms.core.results import Notice

_BOOLEANS = {"false": "0", "true": "1", "no": "0", "yes": "1"}


def is_stored_as(column: Column, feature_type: str) -> bool:
    """Whether the table's `numbers` already hold the column as a feature of this type."""
    if feature_type == "number":
        return column.storage == "numbers"
    return column.storage == "days" and feature_type in ("date", "datetime")


def stray_notices(name: str, note: str | None) -> list[Notice]:
    if note is None:
        return []
    advice = "Correct the data, or declare the column a category in `column_types`."
    return [ColumnNotice("stray_words", f"In column {quoted(name)}, {note}. {advice}", name)]


def read_values(table: Table, column: Column, feature_type: str) -> tuple[Floats, list[Notice]]:
    """Numbers, or days since 1970, from a column that is not stored as such."""
    if column.missing == table.rows:
        return np.full(table.rows, np.nan), []
    text = table.text(column.name)
    if column.type == "fuzzy" and not column.is_numeric:
        raise _fuzzy_cell(column.name, text)
    if feature_type == "number":
        values = text.str.to_lowercase().replace(_BOOLEANS).cast(pl.Float64, strict=False)
        values = values.set(values.is_finite().not_().fill_null(False), None)
    else:
        digits = text.str.replace_all("-", "", literal=True)
        values = days_from_dates(digits.str.to_date("%Y%m%d", strict=False))
    is_stray = values.is_null() & text.is_not_null()
    if not is_stray.any():
        return values.to_numpy(), []
    if is_stray.sum() >= len(values) - values.null_count():
        row = int(is_stray.arg_true()[0])
        wanted = "a number" if feature_type == "number" else "a date such as 2024-01-31"
        raise InvalidInputError.at(
            "not_a_number" if feature_type == "number" else "not_a_date",
            f"Row {row}, column {quoted(column.name)}: {quoted(text[row])} is not {wanted}. "
            "Correct it, or leave it blank.",
            row=row,
            column=column.name,
        )
    return values.to_numpy(), stray_notices(column.name, stray_note(text.set(~is_stray, None)))


def read_levels(table: Table, column: Column, limits: Limits) -> tuple[str, ...]:
    if column.storage == "codes":
        return column.levels
    census = take_census(table.text(column.name), limits.max_levels)
    if census.levels is None:
        raise InvalidInputError.at(
            "too_many_levels",
            f"Column {quoted(column.name)} has {census.distinct:,} levels and the limit is "
            f"{limits.max_levels:,}. Leave it out, or raise SOFTMEANS_MAX_LEVELS.",
            column=column.name,
        )
    return census.levels


def read_codes(table: Table, column: Column, levels: Sequence[str]) -> tuple[Codes, int | None]:
    """Each cell's position in `levels`, and the first row, if any, whose level is not there."""
    if column.storage == "codes" and column.levels == tuple(levels):
        return table.codes[column.slot], None
    text = table.text(column.name)
    codes = codes_of(text, levels)
    unknown = (codes == BLANK_CODE) & text.is_not_null().to_numpy()
    if not unknown.any():
        return codes, None
    # Files differ in how they spell a level: `TRUE` and `true`, `1.50` and `1.5`, `007` and `7`.
    positions = {_plain(level): position for position, level in enumerate(levels)}
    odd = text.filter(unknown)
    spellings = odd.unique().to_list()
    found = np.array([positions.get(_plain(each), BLANK_CODE) for each in spellings])
    codes[unknown] = found[codes_of(odd, spellings)]
    unknown &= codes == BLANK_CODE
    return codes, int(unknown.argmax()) if unknown.any() else None


def _plain(level: str) -> str | float:
    try:
        return float(level) if len(level) < 16 else level.strip().casefold()
    except ValueError:
        return level.strip().casefold()


def _fuzzy_cell(name: str, text: pl.Series) -> InvalidInputError:
    row = int((text.is_not_null() & text.cast(pl.Float64, strict=False).is_null()).arg_true()[0])
    return InvalidInputError.at(
        "nested_cell",
        f"Row {row}, column {quoted(name)}: {quoted(text[row])} is not a single number. Send one "
        "value a cell, `exclude` the column, or use the linguistic algorithm for intervals.",
        row=row,
        column=name,
    )

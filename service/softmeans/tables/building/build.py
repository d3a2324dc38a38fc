"""Turning named columns of cells into a Table."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.tables.building import roles
from softmeans.tables.building.groups import find_fuzzy_groups
from softmeans.tables.checks import check_names
from softmeans.tables.dates import days_from_dates
from softmeans.tables.parallel import map_columns
from softmeans.tables.statistics import Statistics, summarise
from softmeans.tables.table import LARGEST_EXACT_INTEGER, Column, Storage, Table
from softmeans.tables.text import as_text, codes_of, take_census
from softmeans.wording import counted, quoted
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.results import Notice

# The difference of two such numbers is still finite.
LARGEST_NUMBER = 1e307
_OPENS_A_LIST = r"^\[\s*-?\d.*\]$"
_HOLDS_NUMBERS = r'^\[*\s*-?\d|^\{.*"(mean|sd)"'


def table_from_numbers(numbers: Floats, names: Sequence[str], *, named: bool) -> Table:
    """Take over a C-contiguous (columns × rows) matrix."""
    check_names(names)
    statistics = summarise(numbers)
    columns, groups = _number_columns(numbers, statistics, names, (), {}, named)
    no_codes = np.empty((0, numbers.shape[1]), np.int32)
    return Table(tuple(columns), numbers, statistics, no_codes, {}, groups, named)


def table_from_columns(
    cells: Mapping[str, pl.Series | Floats],
    limits: Limits,
    *,
    named: bool,
    strays: Mapping[str, pl.Series],
    written: Mapping[str, pl.Series],
    nested: Collection[str] = (),
    notices: Sequence[Notice] = (),
) -> Table:
    """`nested` columns are JSON text.

    For a column of numbers or dates, `strays` holds the words that were read as blanks, and
    `written` those or more of its cells as they were spelled. Both are null elsewhere.
    """
    check_names(cells)
    rows = len(next(iter(cells.values())))
    numeric = [name for name, column in cells.items() if _is_numeric(column)]
    dates = {name for name in numeric if _is_date(cells[name])}
    numbers = np.empty((len(numeric), rows))
    map_columns(lambda at: _fill(numbers[at], cells[numeric[at]]), range(len(numeric)), rows)
    statistics = summarise(numbers)
    number_columns, groups = _number_columns(numbers, statistics, numeric, dates, strays, named)

    columns = {column.name: column for column in number_columns}
    texts = dict(written)
    codes: list[Codes] = []
    others = [
        series.alias(name)
        for name, series in cells.items()
        if name not in columns and isinstance(series, pl.Series)
    ]
    read = map_columns(lambda each: _text_column(each, each.name in nested, limits), others, rows)
    for column, content in read:
        if isinstance(content, pl.Series):
            columns[column.name], texts[column.name] = column, content
        else:
            columns[column.name] = column._replace(slot=len(codes))
            codes.append(content)
    return Table(
        tuple(columns[name] for name in cells),
        numbers,
        statistics,
        np.array(codes, np.int32).reshape(len(codes), rows),
        texts,
        groups,
        named,
        tuple(notices),
    )


def _is_date(cells: pl.Series | Floats) -> bool:
    return isinstance(cells, pl.Series) and cells.dtype in (pl.Date, pl.Datetime)


def _is_numeric(cells: pl.Series | Floats) -> bool:
    if not isinstance(cells, pl.Series):
        return True
    if cells.dtype.is_integer():
        # Longer integers are keys, and as floats they would lose their last digits.
        ends = (cells.min(), cells.max())
        return not any(isinstance(end, int) and abs(end) > LARGEST_EXACT_INTEGER for end in ends)
    return cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype == pl.Null


def _fill(values: Floats, cells: pl.Series | Floats) -> None:
    if not isinstance(cells, pl.Series):
        values[:] = cells
        return
    if _is_date(cells):
        cells = days_from_dates(cells)
    elif cells.dtype.is_temporal():
        cells = cells.cast(pl.Duration("us")).dt.total_seconds(fractional=True)
    elif cells.dtype != pl.Int64:
        cells = cells.cast(pl.Float64)
    # A chunk at a time, as joining them first would copy the column twice.
    np.concatenate([chunk.to_numpy() for chunk in cells.get_chunks()], out=values)


def _text_column(
    series: pl.Series, is_nested: bool, limits: Limits
) -> tuple[Column, pl.Series | Codes]:
    text = series if _holds_number_lists(series) else as_text(series)
    role, levels = _text_role(series.name, text, is_nested or series.dtype.is_nested(), limits)
    column = Column(series.name, role.type, text.null_count(), "text", -1, role.reason)
    if role is roles.CATEGORY:
        return column._replace(storage="codes", levels=levels), codes_of(text, levels)
    return column._replace(names_rows=role.names_rows), text


def _holds_number_lists(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()


def _text_role(
    name: str, text: pl.Series, is_nested: bool, limits: Limits
) -> tuple[roles.Role, tuple[str, ...]]:
    if _holds_number_lists(text):
        return roles.FUZZY, ()
    if is_nested:
        return roles.FUZZY if text.str.contains(_HOLDS_NUMBERS).any() else roles.NESTED, ()
    census = take_census(text, limits.max_levels)
    if roles.are_mostly_numbers(census.sample) and text.str.contains(_OPENS_A_LIST).any():
        return roles.FUZZY, ()
    return roles.text_role(name, len(text), census), census.levels or ()


def _number_columns(
    numbers: Floats,
    statistics: Statistics,
    names: Sequence[str],
    dates: Collection[str],
    strays: Mapping[str, pl.Series],
    has_header: bool,
) -> tuple[list[Column], dict[str, tuple[str, ...]]]:
    slots = {name: slot for slot, name in enumerate(names) if name not in dates}
    groups = find_fuzzy_groups(numbers, slots)
    grouped = {name for members in groups.values() for name in members}
    rows = numbers.shape[1]
    columns = []
    facts = zip(names, *(each.tolist() for each in statistics[:4]), strict=True)
    for slot, (name, filled, fractions, low, high) in enumerate(facts):
        if low < -LARGEST_NUMBER or high > LARGEST_NUMBER:
            raise _out_of_range(name, numbers[slot])
        storage: Storage = "days" if name in dates else "numbers"
        if name in dates:
            role = roles.date_role(numbers[slot], filled, low, high)
        elif name in grouped and high > low:
            role = roles.FUZZY
        elif name == "x0" and not has_header and roles.first_is_serial(numbers, statistics):
            role = roles.SERIAL
        else:
            # Where pandas or R saved its row labels, the first header cell is empty.
            title = "unnamed" if name == "x0" and has_header and "x1" not in slots else name
            role = roles.number_role(title, numbers[slot], filled, fractions, low, high)
        note = stray_note(strays[name]) if name in strays else None
        missing = rows - int(filled)
        columns.append(
            Column(name, role.type, missing, storage, slot, role.reason, (), role.names_rows, note)
        )
    return columns, groups


def stray_note(strays: pl.Series) -> str:
    """Describe the words that were read as blanks. `strays` is null in every other row."""
    row = int(strays.is_not_null().arg_true()[0])
    others = len(strays) - strays.null_count() - 1
    also = f" and {counted(others, 'other cell')}" if others else ""
    return f"{quoted(strays[row])} in row {row}{also} could not be read, so counted as blank"


def _out_of_range(name: str, values: Floats) -> InvalidInputError:
    row = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
    fault = "infinite" if math.isinf(values[row]) else f"beyond ±{LARGEST_NUMBER:g}"
    return InvalidInputError.at(
        "not_finite",
        f"Row {row}, column {quoted(name)}: the number is {fault}. Correct it, or leave it blank.",
        row=row,
        column=name,
    )

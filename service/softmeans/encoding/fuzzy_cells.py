"""Reading a column of fuzzy cells into lines of numbers, and checking them."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from softmeans.errors import Fault, InvalidInputError
from softmeans.tables.build import LARGEST_NUMBER
from softmeans.tables.notation import CORNERS, Vocabulary, parse_cell, parts_of, plain
from softmeans.tables.ratings import is_no_answer
from softmeans.tables.table import Table
from softmeans.tables.text import as_text
from softmeans.wording import counted, listed, quoted
from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.linguistic.cuts import DEVIATION, PARTS

_BLANK = (math.nan,) * PARTS
_UNREADABLE = (math.nan,) * DEVIATION + (-math.inf,)
_CORNER_POINTS = np.array([CORNERS[max(count, 1)] for count in range(5)]).T
_ROWS_WORTH_VECTORISING = 500
_MOST_FAULTS = 20
_MOST_WORDS_LISTED = 40
_FORMS = 'a number, [low, high], [a, b, c], [a, b, c, d] or {"mean": m, "sd": s}'


def read_cells(table: Table, name: str, words: Vocabulary) -> Floats:
    """A column's parts × rows, NaN where blank."""
    column = table.column(name)
    parts: Floats
    if column.storage == "codes":
        # The code of a blank is −1, which picks the last.
        parts = _parse([*column.levels, None], words).take(table.codes[column.slot], axis=1)
    elif (series := table.series(name)).dtype.is_nested():
        parts = _parse_rest(table, name, _from_lists(series), words)
    elif table.rows >= _ROWS_WORTH_VECTORISING and not any(word[:1] == "[" for word in words):
        parts = _parse_rest(table, name, _from_lists(_split(_text(table, name))), words)
    else:
        parts = _parse(_text(table, name).to_list(), words)

    def cell(row: int) -> str:
        return str(table.cell(name, row))

    unreadable = parts[DEVIATION] == -math.inf
    if unreadable.any():
        is_word = not any(map(str.isdigit, cell(int(unreadable.argmax()))))
        code = "unknown_term" if is_word else "bad_fuzzy_number"
        raise _faulty(code, name, unreadable, lambda row: _why_unreadable(cell(row), words))
    if max(np.fmax.reduce(parts, None), -np.fmin.reduce(parts, None)) > LARGEST_NUMBER:
        too_large = np.fmax.reduce(np.abs(parts)) > LARGEST_NUMBER
        fault = f"has a number beyond ±{LARGEST_NUMBER:g}. Correct it, or leave it blank."
        raise _faulty("not_finite", name, too_large, lambda row: f"{quoted(cell(row))} {fault}")
    check_order(name, parts[:DEVIATION], parts[DEVIATION], lambda row: quoted(cell(row)))
    return parts


def check_order(
    name: str,
    points: Sequence[Floats] | Floats,
    deviation: Floats | None,
    cell: Callable[[int], str],
) -> None:
    """Refuse points that descend, and negative deviations. `cell` shows a row's cell."""
    if deviation is not None and (negative := deviation < 0).any():
        fault = "has a negative sd. Make it 0 or more."
        raise _faulty("bad_fuzzy_number", name, negative, lambda row: f"{cell(row)} {fault}")
    descents = [later < earlier for earlier, later in itertools.pairwise(points)]
    if descents and (reversed_rows := np.logical_or.reduce(descents)).any():
        fault = "is out of order. Put the points in ascending order, or leave the cell blank."
        raise _faulty(
            "points_out_of_order", name, reversed_rows, lambda row: f"{cell(row)} {fault}"
        )


def _text(table: Table, name: str) -> pl.Series:
    """Numbers as they were read, but detection limits as they were written."""
    text = table.text(name, as_read=True)
    if table.column(name).guess != "detection_limits":
        return text
    below = table.texts[name].str.contains("^[<≤]").fill_null(False) & text.is_not_null()
    limits = "<" + as_text(table.series(name).cast(pl.Float64) * 2)
    return limits.zip_with(below, text)


def _parse(cells: list[str | None], words: Vocabulary) -> Floats:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    distinct = np.array([_parse_one(cell, words) for cell in places], np.float64)
    return distinct.T.take([places[cell] for cell in cells], axis=1)


def _parse_one(cell: str | None, words: Vocabulary) -> tuple[float, ...]:
    if cell is None or not cell.replace("null", "").strip("[], "):
        return _BLANK
    term = words.get(plain(cell)) if words else None
    if term:
        return term.parts
    if cell[0] in "<≤" and (limit := parse_cell(cell.lstrip("<≤="))) and limit[0] == limit[3] > 0:
        return parts_of([0.0, limit[0]])
    return parse_cell(cell) or (_BLANK if is_no_answer(cell) else _UNREADABLE)


def _split(text: pl.Series) -> pl.Series:
    """The cells that are bracketed lists, as lists of numbers; null in all else."""
    cell = pl.first()
    inside = cell.str.strip_prefix("[").str.strip_suffix("]")
    point = pl.element().str.strip_chars().cast(pl.Float64, strict=False)
    is_list = cell.str.starts_with("[") & cell.str.ends_with("]")
    lists = pl.when(is_list).then(inside).str.split(",").list.eval(point)
    return text.to_frame().select(lists).to_series()


def _from_lists(lists: pl.Series) -> Floats:
    """The parts of every list of two to four numbers, and NaN in some part of any other cell."""
    parts = np.zeros((PARTS, len(lists)))
    if isinstance(lists.dtype, pl.Array) and 2 <= lists.dtype.size <= 4:
        points = lists.to_numpy()
        for corner, point in enumerate(CORNERS[lists.dtype.size]):
            parts[corner] = points[:, point]
        return parts
    lists = lists.cast(pl.List(pl.Float64))
    counts = lists.list.len().fill_null(0).to_numpy().astype(np.intp)
    points = np.append(lists.explode(empty_as_null=False, keep_nulls=False).to_numpy(), np.nan)
    places = counts.cumsum() - counts + _CORNER_POINTS.take(counts, axis=1, mode="clip")
    points.take(places, out=parts[:DEVIATION], mode="clip")
    parts[DEVIATION, (counts < 2) | (counts > 4)] = np.nan
    return parts


def _parse_rest(table: Table, name: str, parts: Floats, words: Vocabulary) -> Floats:
    rest = np.flatnonzero(np.isnan(parts).any(axis=0))
    if len(rest):
        parts[:, rest] = _parse(_text(table, name).gather(rest).to_list(), words)
    return parts


def _why_unreadable(cell: str, words: Vocabulary) -> str:
    known = listed([term.word for term in words.values()], _MOST_WORDS_LISTED)
    return (
        f"{quoted(cell)} is neither a known word nor a fuzzy number. Known words: "
        f"{known or 'none'}. Define it in `terms`, `exclude` the column, or write {_FORMS}."
    )


def _faulty(code: str, name: str, flags: Flags, fault: Callable[[int], str]) -> InvalidInputError:
    rows = np.flatnonzero(flags)
    faults = [
        Fault(f"Row {row}, column {quoted(name)}: {fault(row)}", row=row, column=name)
        for row in rows[:_MOST_FAULTS].tolist()
    ]
    others = f" The column has {counted(len(rows), 'such cell')}." if len(rows) > 1 else ""
    return InvalidInputError(code, faults[0].detail + others, faults)

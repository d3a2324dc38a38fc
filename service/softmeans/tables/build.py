"""The one typing stage: from a reader's columns to a Table, with a role for each column."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import Budget, check_limits, check_size
from softmeans.tables.cells.columns import Text, Values, read_columns, stray_note, threading_cost
from softmeans.tables.cells.lists import MOST_FUZZY_POINTS, looks_like_vector, read_vectors
from softmeans.tables.cells.sheet import (
    NO_PRECEDENT,
    PANDAS_INDEX,
    Cells,
    Matrix,
    Precedent,
    Sheet,
    Source,
    word_bytes,
)
from softmeans.tables.cells.words import Words
from softmeans.tables.kinds import recognise
from softmeans.tables.notation import find_fuzzy_groups
from softmeans.tables.roles import Numeric, Wordy, left_out
from softmeans.tables.statistics import Statistics, summarise
from softmeans.tables.table import Column, ColumnNotice, Table
from softmeans.tables.text import as_text, codes_of, sample_of, take_census
from softmeans.wording import listed, quoted
from softmeans_algorithms.core.arrays import Codes, Floats
from softmeans_algorithms.core.points import as_columns, precision_for
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.threads import map_split, thread_count

LARGEST_NUMBER = 1e307
"""The difference of two such numbers is still finite."""

_Read = Values | Text
_OF_ONE_FILE = ("sheet", "skip_rows", "skip_footer")
# Working memory. Every column of words has a fixed cost, and a few at a time are tidied and parsed.
_BYTES_A_COLUMN, _BYTES_A_ROW, _BYTES_A_WORD_BYTE = 3 << 10, 40, 2
_BYTES_A_VECTOR_BYTE = 9


def build_table(
    sheet: Sheet | Matrix, options: ReadOptions, budget: Budget, like: Precedent = NO_PRECEDENT
) -> Table:
    """Takes over the sheet's memory."""
    if isinstance(sheet, Matrix):
        numbers, names, named = sheet
        if not options.blanks:
            names, notices = _distinct_names(names)
            read: list[_Read] = list(map(Values, numbers))
            return _table(dict(zip(names, read, strict=True)), numbers, named, notices, budget)
        numbers = numbers.astype(np.float64, copy=False)
        sheet = Sheet(names, list(map(Cells.of_numbers, numbers)), named, room=numbers)

    check_size(sheet.rows, len(sheet.columns), budget.limits)
    rows, vectors = sheet.rows, _spread_vectors(sheet, budget)
    names, notices = _distinct_names(sheet.names)
    budget.borrow(_working_bytes(sheet))
    read, proved = read_columns(names, sheet, options, like)
    unreadable = [getattr(column, "unreadable", None) for column in sheet.columns]
    sheet.columns.clear()
    lines = [each.values for each in read if isinstance(each, Values)]
    if sheet.room is None or vectors:
        numbers = budget.matrix(len(lines), rows)
    else:
        # No line lies before its place, so moving them in order overwrites none.
        numbers = sheet.room.reshape(-1)[: len(lines) * rows].reshape(len(lines), rows)
    for slot, line in enumerate(lines):
        numbers[slot] = line
    slots = iter(numbers)
    read = [
        each._replace(values=next(slots)) if isinstance(each, Values) else each for each in read
    ]
    del lines
    table = _table(
        dict(zip(names, read, strict=True)),
        numbers,
        sheet.named,
        [*sheet.notices, *notices],
        budget,
        {names[at]: name for at, name in vectors.items()},
    )
    columns = list(table.columns)
    for at, kind in enumerate(unreadable):
        if kind:
            reason = f"its type, {quoted(kind)}, cannot be read"
            columns[at] = left_out(columns[at], "text", reason)
    for at in _index_levels(sheet.names):
        if columns[at].type == "number":
            columns[at] = left_out(columns[at], "id", "it is a level of a frame's index")
    given = {name: each for name, each in options.given.items() if name not in _OF_ONE_FILE}
    return replace(table, columns=tuple(columns), reading=given | proved)


def _index_levels(header: Sequence[str]) -> list[int]:
    """Where pandas put an index of several levels that have no names."""
    nameless = next((at for at, name in enumerate(header) if name), 0)
    if nameless > 1 and all(header[nameless:]):
        return list(range(nameless))
    return [at for at, name in enumerate(header) if name.startswith(PANDAS_INDEX)]


def _working_bytes(sheet: Sheet) -> int:
    sizes = sorted(filter(None, map(word_bytes, sheet.columns)), reverse=True)
    busy = sizes[: thread_count() if threading_cost(sheet.rows, 1) else 1]
    parsing = sum(_BYTES_A_ROW * sheet.rows + _BYTES_A_WORD_BYTE * size for size in busy)
    return _BYTES_A_COLUMN * len(sizes) + parsing


def _spread_vectors(sheet: Sheet, budget: Budget) -> dict[int, str]:
    """Give each position of a vector a column. Returns the vector's name for each such column."""
    names: list[str] = []
    columns: list[Source] = []
    vectors: dict[int, str] = {}
    for at, (name, column) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        if (matrix := _vectors_in(column, budget)) is None or len(matrix) <= MOST_FUZZY_POINTS:
            names.append(name)
            columns.append(column)
            continue
        name = name or f"x{at}"
        check_limits(0, len(names) + len(matrix) + len(sheet.names) - at - 1, budget.limits)
        vectors |= dict.fromkeys(range(len(names), len(names) + len(matrix)), name)
        names += [f"{name}_{position}" for position in range(len(matrix))]
        columns += map(Cells.of_numbers, as_columns(matrix.T))
    sheet.names, sheet.columns = names, columns
    return vectors


def _vectors_in(column: Source, budget: Budget) -> Floats | None:
    if isinstance(column, pl.Series):
        is_short = isinstance(column.dtype, pl.Array) and column.dtype.size <= MOST_FUZZY_POINTS
        if is_short or not column.dtype.is_nested():
            return None
        budget.borrow(2 * word_bytes(column))
        return read_vectors(column)
    words = column.words
    if not len(words) or not any(map(looks_like_vector, sample_of(words.head(100), 3))):
        return None
    budget.borrow(_BYTES_A_VECTOR_BYTE * word_bytes(column))
    return read_vectors(Words.tidied(column.text()).among_numbers().cells)


def _distinct_names(header: Sequence[str]) -> tuple[list[str], list[Notice]]:
    """Name a nameless column after its position, and number the repeats of a name."""
    # Arrow's interface ends a name at a NUL.
    header = [name.replace("\0", "") for name in header]
    for name in header:
        # polars would take such a name for a regular expression that selects columns.
        if name.startswith("^") and name.endswith("$"):
            detail = (
                f"A column's name may not both start with ^ and end with $. Rename {quoted(name)}."
            )
            raise InvalidInputError.at("bad_column_name", detail, column=name)
    taken = set(header)
    if len(taken) == len(header) and "" not in taken:
        return header, []
    uses: Counter[str] = Counter()
    names = []
    for position, given in enumerate(header):
        name = stem = given or f"x{position}"
        uses[stem] += 1
        if not given or uses[stem] > 1:
            while name in taken:
                uses[stem] = max(uses[stem], 2) + (name != stem)
                name = f"{stem}_{uses[stem]}"
        taken.add(name)
        names.append(name)
    renamed = [name for name, given in zip(names, header, strict=True) if given and name != given]
    notice = Notice("columns_renamed", f"Repeated names became {listed(renamed)}.")
    return names, [notice] if renamed else []


def _table(
    read: dict[str, _Read],
    numbers: Floats,
    named: bool,
    notices: list[Notice],
    budget: Budget,
    vectors: dict[str, str] | None = None,
) -> Table:
    """`numbers` holds the values of those columns that have any, in order."""
    rows, statistics = numbers.shape[1], summarise(numbers)
    values = {name: each for name, each in read.items() if isinstance(each, Values)}
    seen: dict[str, Numeric | Wordy] = {}
    facts = zip(values.items(), *(each.tolist() for each in statistics[:4]), strict=True)
    for slot, ((name, each), filled, fractions, low, high) in enumerate(facts):
        if low < -LARGEST_NUMBER or high > LARGEST_NUMBER:
            raise _out_of_range(name, each.values)
        note = None if (strays := each.strays) is None else stray_note(strays)
        column = Column(
            name,
            "date" if each.unit == "date" else "number",
            rows - int(filled),
            "days" if each.unit == "date" else "numbers",
            slot,
            note=note,
            guess=each.guess,
            vector=vectors.get(name) if vectors else None,
        )
        seen[name] = Numeric(column, each.values, each.unit, filled, fractions, low, high)

    def survey(name: str) -> Wordy:
        cells, counts, _ = words[name]
        # Lists stay lists, and a few of them spelled out are enough to tell their role.
        text = as_text(cells.drop_nulls().head(500)) if cells.dtype.is_nested() else cells
        census = take_census(text, budget.limits.max_levels, counts)
        return Wordy(Column(name, "text", cells.null_count(), "text"), cells, text, census)

    words = {name: each for name, each in read.items() if isinstance(each, Text)}
    cost = threading_cost(rows, len(words))
    seen |= zip(words, map_split(survey, list(words), cost), strict=True)
    plain = {name: slot for slot, name in enumerate(values) if values[name].unit == "number"}
    groups = find_fuzzy_groups(numbers, plain)
    grouped = {name for members in groups.values() for name in members}
    columns = recognise([seen[name] for name in read], grouped, named)

    coded = [at for at, column in enumerate(columns) if column.levels]
    codes: Codes = budget.matrix(len(coded), rows, precision=np.int32).view(np.int32)

    def encode(slot: int) -> None:
        column = columns[coded[slot]] = columns[coded[slot]]._replace(storage="codes", slot=slot)
        codes[slot] = codes_of(words[column.name].cells, column.levels)

    map_split(encode, range(len(coded)), cost)
    texts = {each.name: words[each.name].cells for each in columns if each.storage == "text"}
    texts |= {name: as_text(cells) for name, cells in texts.items() if cells.dtype == pl.Enum}
    texts |= {name: each.written for name, each in values.items() if each.written is not None}
    places = {name: each.places for name, each in values.items() if each.places is not None}
    notices += [_doubt(name, each) for name, each in read.items() if each.doubt]
    numbers = _in_their_own_precision(numbers, statistics, budget)
    return Table(
        tuple(columns), numbers, statistics, codes, texts, groups, named, tuple(notices), places
    )


def _in_their_own_precision(numbers: Floats, statistics: Statistics, budget: Budget) -> Floats:
    """A large, wide matrix of fractions that are all float32, from whatever file, is kept so."""
    precision = precision_for(np.float32, *numbers.shape)
    if numbers.dtype == precision or 2 * statistics.fractions.sum() < numbers.size:
        return numbers
    with np.errstate(over="ignore"):
        if not all(np.array_equal(each.astype(precision), each, True) for each in numbers):
            return numbers
    singles = budget.matrix(len(numbers), numbers.shape[1], precision=precision)
    singles[:] = numbers
    return singles


def _doubt(name: str, read: _Read) -> Notice:
    code = "ambiguous_number" if isinstance(read, Values) else "similar_levels"
    return ColumnNotice(code, f"In column {quoted(name)}, {read.doubt}.", name)


def _out_of_range(name: str, values: Floats) -> InvalidInputError:
    row = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
    fault = "infinite" if math.isinf(values[row]) else f"beyond ±{LARGEST_NUMBER:g}"
    return InvalidInputError.at(
        "not_finite",
        f"Row {row}, column {quoted(name)}: the number is {fault}. Correct it, or leave it blank.",
        row=row,
        column=name,
    )

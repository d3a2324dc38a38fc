"""CSV and its relatives."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.cells.numbers import Mark
from softmeans.tables.reading.formats.blocks import count_bytes
from softmeans.tables.reading.formats.decoding import as_utf8, encoding_of, undecodable
from softmeans.tables.reading.formats.dialect import Dialect, dialect_of, no_separator
from softmeans.tables.reading.formats.irregular import read_irregular, records_of
from softmeans.tables.reading.formats.regular import decimal_marks, read_regular
from softmeans.tables.reading.grids.grid import MOST_FOOTER_ROWS, sheet_from_grid
from softmeans.tables.reading.grids.layout import HEAD_ROWS, find_layout
from softmeans.tables.reading.refusals import empty_file, not_a_table
from softmeans.tables.reading.sheet import Sheet

_HEAD_CHARACTERS = 1 << 20
_FEWEST_HEAD_LINES = 4
_LONGEST_LINE = 16 << 20
_SAMPLED_ROWS = 40
_SPACED_NUMBERS = re.compile(r"[0-9.]  +[-0-9]")


def read(path: Path, options: ReadOptions, limits: Limits) -> Sheet:
    encoding, notices = encoding_of(path, options)
    try:
        with as_utf8(path, encoding) as plain:
            sheet = _read_utf8(plain, options, limits)
    except UnicodeError:
        raise undecodable(encoding) from None
    return replace(sheet, notices=(*notices, *sheet.notices))


def _read_utf8(path: Path, options: ReadOptions, limits: Limits) -> Sheet:
    top = options.skip_rows or 0
    lines = _head_lines(path, top)
    if not "".join(lines).strip():
        raise empty_file()
    line_count = count_bytes(path, "\n") + 1
    # Lines that are no rows get the benefit of the doubt here; the rows are counted again later.
    check_limits(
        line_count - top - HEAD_ROWS - (options.skip_footer or MOST_FOOTER_ROWS), 0, limits
    )

    dialect = dialect_of(lines[top:] or lines, options)
    if dialect.separator in "\t " and not options.separator:
        dialect = _allowing_for_alignment(dialect, lines[top:])
    head = [cells for _, cells in records_of(lines, dialect)]
    check_limits(0, max(map(len, head)) - 1, limits)  # A trailing separator adds an empty cell.
    if options.pad_rows:
        widest = max(map(len, head))
        head = [cells + [""] * (widest - len(cells)) for cells in head]
    layout = find_layout(head, options, row_names=dialect.separator in "\t ")

    width = len(layout.header)
    sample = [cells for cells in head[layout.first_row :] if len(cells) == width][:_SAMPLED_ROWS]
    marks = decimal_marks(sample)
    first_line = _line_of(layout.first_row, lines, dialect)
    cells = None
    if _suits_polars(lines, dialect) and _is_dense(path, line_count - first_line, width):
        cells = read_regular(path, dialect, lines[:first_line], sample, layout.header, marks)
    if cells is None:
        cells = read_irregular(path, dialect, first_line, width, options, limits)
    usual_mark: Mark = "," if dialect.separator == ";" else "."
    return sheet_from_grid(cells, layout, options, marks=marks, usual_mark=usual_mark)


def _suits_polars(lines: list[str], dialect: Dialect) -> bool:
    """It knows no lone CR, reads a quote after padding as text, and takes `x^` for zlib data."""
    if dialect.merges or dialect.escape or lines[0].startswith("x^"):
        return False
    text = "".join(lines)
    padded_quote = f"{re.escape(dialect.separator)} +{dialect.quote}"
    if f" {dialect.quote}" in text and re.search(padded_quote, text):
        return False
    return text.count("\r") == text.count("\r\n")


def _is_dense(path: Path, lines: int, width: int) -> bool:
    """Every cell takes a byte. Otherwise, short rows would be padded into a huge frame."""
    return (lines - HEAD_ROWS) * width <= path.stat().st_size


def _head_lines(path: Path, skipped: int) -> list[str]:
    lines: list[str] = []
    characters = 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        while len(lines) < skipped + HEAD_ROWS and (line := file.readline(_LONGEST_LINE)):
            if len(line) == _LONGEST_LINE:
                raise not_a_table(f"text with a line of over {_LONGEST_LINE:,} characters")
            lines.append(line)
            characters += len(line) if len(lines) > skipped else 0
            if characters > _HEAD_CHARACTERS and len(lines) >= skipped + _FEWEST_HEAD_LINES:
                break
    return lines


def _allowing_for_alignment(dialect: Dialect, lines: list[str]) -> Dialect:
    """Tabs that only line columns up come doubled, or mixed with runs of spaces."""
    rows = [cells for _, cells in records_of(lines[len(lines) // 4 :], dialect) if any(cells)]
    if dialect.separator == " ":
        lengths = Counter(len(cells) for cells in rows if not cells[0].startswith("#"))
        if 2 * max(lengths.values(), default=0) <= lengths.total() > 2:
            raise no_separator()
        # Or there is one column, whose name happens to have a space in it.
        return dialect if any(len(cells) > 1 for cells in rows[1:]) else Dialect(",")
    if rows and all(any(map(_SPACED_NUMBERS.search, cells)) for cells in rows):
        return dialect._replace(separator=" ")
    filled = {len(cells) - cells.count("") for cells in rows}
    return dialect._replace(merges=len(filled) == 1 < len(set(map(len, rows))))


def _line_of(record: int, lines: list[str], dialect: Dialect) -> int:
    """How many lines come before a record. A quoted cell may span several."""
    return max(
        (last_line for last_line, _ in islice(records_of(lines, dialect), record)), default=0
    )

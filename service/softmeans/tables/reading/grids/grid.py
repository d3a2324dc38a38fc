"""From the cells under a header, in a text file or a workbook, to a Sheet."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.reading.cells.columns import parse_columns
from softmeans.tables.reading.cells.numbers import Mark
from softmeans.tables.reading.cells.spellings import kind_of
from softmeans.tables.reading.grids.layout import Layout
from softmeans.tables.reading.names import distinct_names
from softmeans.tables.reading.sheet import Sheet
from softmeans.wording import counted, quoted
from softmeans_algorithms.core.results import Notice

MOST_FOOTER_ROWS = 20

NOTE_START = re.compile(r"(?i)(sources?|notes?|quelle|generated|exported)\b|[*#©]+ |```|\(\d+ rows")
_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|totale|sum|summe|gesamt|average|mean|итого|合计|总计|合計|합계):?"
)
_FEWEST_SUMMED = 5
_TWO_NUMBERS = r"^\s*-?[0-9][0-9.,]*\s+-?[0-9][0-9.,]*\s*$"


def sheet_from_grid(
    cells: pl.DataFrame,
    layout: Layout,
    options: ReadOptions,
    *,
    marks: Collection[Mark] = (),
    usual_mark: Mark = ".",
) -> Sheet:
    """`cells` has a column for each of the header's cells, and null where a cell is empty."""
    kept = {
        at: column
        for at, (name, column) in enumerate(zip(layout.header, cells, strict=True))
        if name or column.null_count() < len(column)
    }
    header = [layout.header[at] for at in kept]
    names, renaming = distinct_names(header)
    frame = pl.DataFrame(dict(zip(names, kept.values(), strict=True)))
    notices = [*layout.notices, *renaming]

    frame, footer = _without_footer(frame, options.skip_footer)
    frame, repeats = _without_repeated_headers(frame, header)
    frame, gaps = _without_empty_rows(frame)
    parse = partial(parse_columns, options=options, marks=marks, usual_mark=usual_mark)
    sheet = parse(frame)
    if options.skip_footer is None and not footer and _ends_with_sums(sheet.frame):
        sheet, footer = parse(frame[:-1]), [_footer_notice(1, "sums of the rows above")]
    _refuse_shifted_rows(sheet)
    notices += [*repeats, *gaps, *footer, *sheet.notices]
    return replace(sheet, named=any(header), notices=tuple(notices))


def empty_rows(frame: pl.DataFrame) -> pl.Series | None:
    """Which rows are empty, or None if none is."""
    if not frame.width or not all(column.has_nulls() for column in frame):
        return None
    empty = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return empty if empty.any() else None


def _refuse_shifted_rows(sheet: Sheet) -> None:
    """Two numbers in one cell, and none in the row's last, mean that a separator was lost."""
    *earlier, last = sheet.frame.columns or [""]
    for name in filter(sheet.strays.__contains__, earlier):
        cells = sheet.strays[name]
        shifted = cells.str.contains(_TWO_NUMBERS) & sheet.frame[last].is_null()
        if shifted.any():
            row = int(shifted.arg_true()[0])
            raise InvalidInputError.at(
                "ragged_rows",
                f"Row {row}, column {quoted(name)}: {quoted(cells[row])} is two numbers, and the "
                "row's last cell is blank, so the cells between seem shifted. Add the lost "
                "separator or, if none is lost, list the cell in the upload option `blank`.",
                row=row,
                column=name,
            )


def _without_footer(frame: pl.DataFrame, told: int | None) -> tuple[pl.DataFrame, list[Notice]]:
    empty = empty_rows(frame)
    filled = range(frame.height) if empty is None else (~empty).arg_true()
    dropped = told or 0
    label = ""
    while told is None and dropped < min(MOST_FOOTER_ROWS, len(filled) - 1):
        above = [int(filled[at]) for at in range(len(filled) - dropped)[-MOST_FOOTER_ROWS:]]
        if not (found := _footer_label(frame, above)):
            break
        label, dropped = found, dropped + 1
    end = int(filled[-dropped - 1]) + 1 if dropped < len(filled) else 0
    return frame[:end], [_footer_notice(dropped, quoted(label))] if label else []


def _footer_label(frame: pl.DataFrame, rows: Sequence[int]) -> str | None:
    """The text that shows the last of these rows to be a total or a note, if any."""
    cells = frame.row(rows[-1])
    at, label = _first_filled(cells)
    if not isinstance(label, str) or kind_of(label) != "word":
        return None
    is_alone = cells.count(None) == frame.width - 1 and frame.width > 1
    if not is_alone and not _TOTAL.fullmatch(label.strip()):
        return None
    earlier = [frame.row(row) for row in rows[:-1]]
    if not is_alone:
        # A label that recurs is a level.
        return label if (frame.to_series(at) == label).sum() == 1 else None
    last_full = max(
        (row for row, each in zip(rows, earlier, strict=False) if each.count(None) < len(each) - 1),
        default=rows[-1],
    )
    follows_gap = rows[-1] - last_full > sum(row > last_full for row in rows)
    under_numbers = 2 * sum(kind_of(str(each[at])) == "number" for each in earlier) > len(earlier)
    return label if follows_gap or under_numbers or NOTE_START.match(label) else None


def _first_filled(cells: Sequence[Any]) -> tuple[int, Any]:
    return next((at, cell) for at, cell in enumerate(cells) if cell is not None)


def _ends_with_sums(frame: pl.DataFrame) -> bool:
    """A totals row may be labelled in any language, or not at all."""
    if frame.height <= _FEWEST_SUMMED:
        return False
    last = frame.row(-1)
    numeric = [
        (column, total)
        for column, total in zip(frame, last, strict=True)
        if column.dtype.is_numeric() and total
    ]
    if len(numeric) == frame.width and frame.height <= MOST_FOOTER_ROWS:
        return False  # With no label and few rows, it may be chance.
    sums = 0
    for seen, (column, total) in enumerate(numeric):
        # A column with a single other entry, such as a rare flag, proves nothing.
        sums += abs(column.sum() - 2 * total) <= 1e-6 * abs(total) and (column != 0).sum() > 3
        if 2 * (seen + 1 - sums) > len(numeric):
            return False
    return sums >= 2 or (sums == 1 and None in last)


def _footer_notice(count: int, what: str) -> Notice:
    return Notice(
        "rows_skipped",
        f"Passed over {counted(count, 'row')} at the end ({what}). The upload option "
        "`skip_footer` overrides this.",
    )


def _without_repeated_headers(
    frame: pl.DataFrame, header: Sequence[str]
) -> tuple[pl.DataFrame, list[Notice]]:
    """Tables saved one below another become one, less the later headers and their titles."""
    named = [(column, name) for column, name in zip(frame, header, strict=True) if name]
    if len(named) < 2 or any(column.dtype != pl.String for column, _ in named):
        return frame, []
    if all(kind_of(name) == "number" for _, name in named):
        return frame, []
    repeats = pl.repeat(True, frame.height, eager=True)
    for column, name in named:
        repeats &= (column.str.strip_chars("\ufeff ") == name).fill_null(False)
        if not repeats.any():
            return frame, []
    alone = frame.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series()
    titles = alone & repeats.shift(-1, fill_value=False)
    message = (
        f"The header comes again {counted(int(repeats.sum()), 'time')}; the tables were joined."
    )
    return frame.filter(~repeats & ~titles), [Notice("rows_skipped", message)]


def _without_empty_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[Notice]]:
    empty = empty_rows(frame)
    if empty is None:
        return frame, []
    message = f"Passed over {counted(int(empty.sum()), 'empty row')} inside the table."
    return frame.filter(~empty), [Notice("rows_skipped", message)]

"""The rows under a header that are no data: totals, notes, empty rows and the header again."""

import re
from collections.abc import Sequence

import numpy as np

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.cells.numbers import read_numbers, settle
from softmeans.tables.cells.sheet import Cells, Sheet
from softmeans.tables.cells.spellings import look_of
from softmeans.tables.readers.layout import Layout
from softmeans.wording import counted, quoted
from softmeans_algorithms.core.arrays import Flags, Floats
from softmeans_algorithms.core.results import Notice

MOST_FOOTER_ROWS = 20
NOTE_START = re.compile(r"(?i)(sources?|notes?|quelle|generated|exported)\b|[*#©]+ |```|\(\d+ rows")

_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub)?totals?|totale|sum|summe|gesamt|итого|合计|总计|合計|합계"
    r"|(?P<mean>average|mean|mittelwert|moyenne|promedio)):?"
)
_FEWEST_SUMMED = 5
_TWO_NUMBERS = r"^\s*-?[0-9][0-9.,]*\s+-?[0-9][0-9.,]*\s*$"


def sheet_from_grid(grid: Sequence[Cells], layout: Layout, options: ReadOptions) -> Sheet:
    """`grid` has a column for each of the header's cells."""
    kept = [at for at, name in enumerate(layout.header) if name or not grid[at].blanks().all()]
    header, columns = [layout.header[at] for at in kept], [grid[at] for at in kept]
    notices = list(layout.notices)
    if columns and columns[0].rows:
        columns, footer = _without_footer(columns, options.skip_footer)
        columns, repeats = _without_repeated_headers(columns, header)
        notices += [*repeats, *footer]
        if (empty := _empty_rows(columns)).any():
            columns = [column.take(~empty) for column in columns]
            gaps = counted(int(empty.sum()), "empty row")
            notices.append(Notice("rows_skipped", f"Passed over {gaps} inside the table."))
        _refuse_shifted_rows(columns, header, options)
    return Sheet(header, [*columns], any(header), notices)


def _empty_rows(columns: Sequence[Cells]) -> Flags:
    empty = columns[0].blanks()
    for column in columns[1:]:
        if not empty.any():
            break
        empty &= column.blanks()
    return empty


def _without_footer(columns: list[Cells], told: int | None) -> tuple[list[Cells], list[Notice]]:
    filled = np.flatnonzero(~_empty_rows(columns))
    count, notices = told or 0, list[Notice]()
    if told is None and len(filled) > 1:
        count, notices = _footer(columns, filled[-2 * MOST_FOOTER_ROWS :].tolist())
    end = int(filled[-count - 1]) + 1 if count < len(filled) else 0
    return columns if end == columns[0].rows else [c.take(slice(end)) for c in columns], notices


def _footer(columns: Sequence[Cells], rows: list[int]) -> tuple[int, list[Notice]]:
    """How many of these last filled rows are notes or totals."""
    labels: list[str] = []
    while len(labels) < min(MOST_FOOTER_ROWS, len(rows) - 1):
        if not (label := _footer_label(columns, rows[: len(rows) - len(labels)])):
            break
        labels.append(label)
    end, notices = rows[-len(labels) - 1] + 1, []
    for count, label in enumerate(labels):
        total = _TOTAL.fullmatch(label)
        if total and not _adds_up(columns, rows[-count - 1], end, is_mean=bool(total["mean"])):
            message = (
                f"The row {quoted(label)} was kept, since it does not sum up the rows above. If it "
                f"is no data, set the upload option `skip_footer` to {len(labels)}."
            )
            labels, notices = labels[:count], [Notice("total_kept", message)]
            break
    what = quoted(labels[-1]) if labels else None
    if not what and not notices and _ends_with_sums(columns, rows[-1]):
        what = "sums of the rows above"
    if what:
        message = (
            f"Passed over {counted(len(labels) or 1, 'row')} at the end ({what}). The upload "
            "option `skip_footer` overrides this."
        )
        notices.append(Notice("rows_skipped", message))
    return len(labels) or bool(what), notices


def _footer_label(columns: Sequence[Cells], rows: Sequence[int]) -> str | None:
    """The text that shows the last of these rows to be a note, or calls it a total."""
    cells = ((column, column.cell(rows[-1])) for column in columns)
    filled = ((column, cell) for column, cell in cells if cell is not None)
    column, label = next(filled)
    if not isinstance(label, str) or look_of(label := label.strip()) != "word":
        return None
    if next(filled, None) or len(columns) == 1:
        # A label that recurs is a level.
        return label if _TOTAL.fullmatch(label) and (column.words == label).sum() <= 1 else None
    earlier = rows[-MOST_FOOTER_ROWS:-1]
    is_full = (sum(each.cell(row) is not None for each in columns) > 1 for row in earlier[::-1])
    last_full = next((row for row, full in zip(earlier[::-1], is_full) if full), rows[-1])  # noqa: B905
    follows_gap = rows[-1] - last_full > sum(row > last_full for row in rows)
    numbers = sum(look_of(str(column.cell(row))) == "number" for row in earlier)
    return label if follows_gap or 2 * numbers > len(earlier) or NOTE_START.match(label) else None


def _numbers_down_to(column: Cells, row: int) -> Floats | None:
    """A column's numbers, if it has one other than 0 in this row."""
    cell = column.cell(row)
    if not cell or (isinstance(cell, str) and look_of(cell) != "number"):
        return None
    cells = column.scanned() if len(column.words) else column
    values = settle(cells, read_numbers(cells), None, (), ".")[0]
    return values if abs(values[row]) > 0 and not np.isinf(values).any() else None


def _adds_up(columns: Sequence[Cells], row: int, end: int, *, is_mean: bool) -> bool:
    """Whether a row labelled as a total is one. Its rates and shares need not add up."""
    found = [each for column in columns if (each := _numbers_down_to(column, row)) is not None]
    for values in found:
        above, total = values[:end][~np.isnan(values[:end])], values[row]
        rounding = 0.5 * 10.0 ** -len(f"{total:.15g}".partition(".")[2])
        if is_mean:
            candidates = [above.sum() / max(len(above), 1)]
        else:
            candidates = [above.sum(), above.sum() / 2]  # Subtotals count everything twice.
        slack = rounding * (is_mean or bool((above % 1).any())) + 2e-3 * abs(total)
        if any(abs(candidate - total) <= slack for candidate in candidates):
            return True
    return not found


def _ends_with_sums(columns: Sequence[Cells], row: int) -> bool:
    """A totals row may be labelled in any language, or not at all."""
    if row < _FEWEST_SUMMED:
        return False
    sums = misses = 0
    for column in sorted(columns, key=lambda column: len(column.words)):
        if (values := _numbers_down_to(column, row)) is None:
            continue
        is_sum = abs(np.nansum(values[:row]) - values[row]) <= 1e-6 * abs(values[row])
        # A column with a single other entry, such as a rare flag, proves nothing.
        if is_sum and np.count_nonzero(np.abs(values) > 0) > 3:
            sums += 1
        elif (misses := misses + 1) > sums + min(len(columns) // 2, _FEWEST_SUMMED):
            return False
    if misses > sums or (sums + misses == len(columns) and row < MOST_FOOTER_ROWS):
        return False  # With no label and few rows, it may be chance.
    return sums >= 2 or (sums == 1 and any(column.cell(row) is None for column in columns))


def _without_repeated_headers(
    columns: list[Cells], header: Sequence[str]
) -> tuple[list[Cells], list[Notice]]:
    """Tables saved one below another become one, less the later headers and their titles."""
    named = [(c, name) for c, name in zip(columns, header, strict=True) if name[:1].isalpha()]
    if len(named) < 2 or not all(len(column.words) for column, _ in named):
        return columns, []
    repeats = np.ones(columns[0].rows, bool)
    for column, name in sorted(named, key=lambda each: len(each[0].words)):
        same = (column.words.str.strip_chars("\ufeff ") == name).fill_null(False).to_numpy()
        repeats &= np.isin(np.arange(len(repeats)), column.word_rows[same], kind="table")
        if not repeats.any():
            return columns, []
    alone = sum(~column.blanks() for column in columns) == 1
    titles = alone & np.append(repeats[1:], False)
    times = counted(int(repeats.sum()), "time")
    notice = Notice("rows_skipped", f"The header comes again {times}; the tables were joined.")
    return [column.take(~repeats & ~titles) for column in columns], [notice]


def _refuse_shifted_rows(
    columns: Sequence[Cells], header: Sequence[str], options: ReadOptions
) -> None:
    """Two numbers in one cell, and none in the row's last, mean that a separator was lost."""
    mixed = [
        at for at, column in enumerate(columns[:-1]) if 0 < 2 * len(column.words) < column.rows
    ]
    if not mixed or not (ends_blank := columns[-1].blanks()).any():
        return
    for at in mixed:
        column, name = columns[at], header[at] or f"x{at}"
        pairs = column.words.str.contains(_TWO_NUMBERS).fill_null(False).to_numpy()
        for row in column.word_rows[pairs & ends_blank[column.word_rows]].tolist():
            cell = str(column.cell(row)).strip()
            if cell not in options.blanks and not re.fullmatch(r"-?\d{1,3} \d{3}([.,]\d+)?", cell):
                raise InvalidInputError.at(
                    "ragged_rows",
                    f"Row {row}, column {quoted(name)}: {quoted(cell)} is two numbers, and the "
                    "row's last cell is blank, so the cells between seem shifted. Add the lost "
                    "separator or, if none is lost, list the cell in the upload option `blank`.",
                    row=row,
                    column=name,
                )

"""The careful way through a text file, a row at a time: slower, but it can say what is wrong."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.checks import check_limits
from softmeans.tables.reading.cells.spellings import kind_of
from softmeans.tables.reading.formats.dialect import Dialect
from softmeans.tables.reading.grids.grid import MOST_FOOTER_ROWS, NOTE_START
from softmeans.tables.reading.refusals import check_unpacked
from softmeans.wording import counted

_BATCH_CELLS = 200_000
_BYTES_A_CELL = 16
_TABS = re.compile("\t+")
# No decoded text holds this. It follows the last line, where only an unclosed quote can swallow it.
_END = "\ud800"


def records_of(lines: Iterable[str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, with the number of its last line."""
    if dialect.separator == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    elif dialect.merges:
        lines = (_TABS.sub("\t", line.strip("\t\r\n")) + "\n" for line in lines)
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
    )
    last_line = 0
    try:
        for cells in reader:
            last_line = reader.line_num
            yield last_line, cells
    except csv.Error:
        raise _unclosed_quote(last_line + 1) from None


def read_irregular(
    path: Path, dialect: Dialect, skipped: int, width: int, options: ReadOptions, limits: Limits
) -> pl.DataFrame:
    """Every cell as text, or null where it is empty."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    batches = [pl.DataFrame(schema=schema)]
    count = 0
    with path.open(encoding="utf-8-sig") as file:
        # Blanking the skipped lines, rather than dropping them, keeps the line numbers.
        lines = chain(("\n" for _ in islice(file, skipped)), file, [_END])
        rows = _whole_rows(records_of(lines, dialect), width, options)
        while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
            count += len(batch)
            check_limits(count - (options.skip_footer or MOST_FOOTER_ROWS), 0, limits)
            check_unpacked(count * width * _BYTES_A_CELL, path.stat().st_size, limits)
            batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
    cells = pl.concat(batches)
    return cells.select(pl.when(pl.all().str.strip_chars() != "").then(pl.all()))


def _whole_rows(
    records: Iterator[tuple[int, list[str]]], width: int, options: ReadOptions
) -> Iterator[list[str]]:
    """Rows of `width` cells. Blank lines, comments and closing notes are passed over."""
    # Misfits are held back until it is known whether more data follow.
    held: list[tuple[int, list[str], bool]] = []
    line, follows_gap = 0, False
    for last_line, cells in records:
        line, first_line = last_line, line + 1
        if cells == [_END]:
            yield from _footer(held, width, options.skip_footer)
            return
        if cells and cells[-1].endswith(_END):
            raise _unclosed_quote(first_line)
        if len(cells) > width and not "".join(cells[width:]).strip():
            cells = cells[:width]
        elif options.pad_rows and cells:
            cells += [""] * (width - len(cells))
        if len(cells) == width and not held:
            follows_gap = False
            yield cells
        elif not "".join(cells).strip().strip("\x1a"):  # DOS programs end a file with Ctrl-Z.
            follows_gap = True
        elif not cells[0].startswith("#") or len(cells) == width:
            held.append((first_line, cells, follows_gap))
            if len(held) > (options.skip_footer or MOST_FOOTER_ROWS):
                raise _ragged(*held[0][:2], width, is_last=False)


def _footer(
    held: list[tuple[int, list[str], bool]], width: int, told: int | None
) -> Iterator[list[str]]:
    """Closing notes as rows with one cell filled, to be dropped along with any totals."""
    if held and (told is None or len(held) > told):
        line, cells, follows_gap = held[0]
        is_note = kind_of(cells[0]) == "word" and (follows_gap or NOTE_START.match(cells[0]))
        if told is not None or not is_note or any(len(each) == width > 2 for _, each, _ in held):
            raise _ragged(line, cells, width, is_last=len(held) == 1)
        yield [""] * width
    for _, cells, _ in held:
        yield [" ".join(cells), *[""] * (width - 1)]


def _ragged(line: int, cells: list[str], width: int, *, is_last: bool) -> InvalidInputError:
    if len(cells) > width:
        advice = "Put quotes round any cell that holds the separator, or set the upload option "
        advice += "`separator`."
    elif is_last:
        advice = "The file looks truncated: send it again. If the line is a note, set the upload "
        advice += "option `skip_footer` to 1."
    else:
        advice = "Correct it or, if rows leave out their last blank cells, set the upload option "
        advice += "`pad_rows`."
    return InvalidInputError.at(
        "ragged_rows",
        f"Line {line:,} has {counted(len(cells), 'cell')} where the table has {width:,}. {advice}",
        field="file",
    )


def _unclosed_quote(line: int) -> InvalidInputError:
    return InvalidInputError.at(
        "unclosed_quote",
        f"A cell that starts on line {line:,} does not end: its closing quote is missing, the file "
        f"is truncated, or it has over {csv.field_size_limit():,} characters. Correct that line.",
        field="file",
    )

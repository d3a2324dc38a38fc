"""CSV and its relatives, a block of lines at a time.

A block whose rows are all plainly whole is cut at its separators, or by Arrow if it has quotes. Any
other is left to the `csv` module, which is slower but can pass over comments and say what is wrong.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import Budget, check_limits, empty_file, not_a_table
from softmeans.tables.cells.scanning import Spans, spans_of
from softmeans.tables.cells.sheet import Cells, Sheet, cells_of, joined, text_spans, word_bytes
from softmeans.tables.cells.spellings import look_of
from softmeans.tables.readers.dialects import Dialect, dialect_of, records_of, unclosed_quote
from softmeans.tables.readers.layout import HEAD_ROWS, Layout, find_layout
from softmeans.tables.readers.trimming import MOST_FOOTER_ROWS, NOTE_START, sheet_from_grid
from softmeans.wording import counted
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.threads import map_split, thread_count

_HEAD_CHARACTERS = 1 << 20
_FEWEST_HEAD_LINES = 4
_LONGEST_LINE = 16 << 20
_BLOCK_BYTES = 1 << 20
# Each column of each block has a fixed cost.
_BLOCK_BYTES_A_COLUMN = 1 << 12
_BLOCKS_A_THREAD = 16  # Between two looks at the budget.
_WORKING_BYTES_A_BYTE = 8  # Of a block, while it is split.
_LF, _CR = b"\n\r"
# No decoded text holds this. It follows the last line, where only an unclosed quote can swallow it.
_END = "\ud800"


class _Block(NamedTuple):
    content: np.ndarray
    lines: int
    lines_above: int
    first_row: int  # If no line of the blocks above is passed over.
    quotes: int
    is_last: bool


def read(path: Path, options: ReadOptions, budget: Budget) -> Sheet:
    top = options.skip_rows or 0
    lines = _head_lines(path, top)
    if not "".join(lines).strip():
        raise empty_file()
    dialect = dialect_of(lines[top:] or lines, options.separator, is_ragged=bool(options.pad_rows))
    ends, head = map(list, zip(*records_of(lines, dialect), strict=True))
    widest = max(map(len, head))
    check_limits(0, widest - 1, budget.limits)  # A trailing separator adds an empty cell.
    if options.pad_rows:
        head = [cells + [""] * (widest - len(cells)) for cells in head]
    layout = find_layout(head, options, row_names=dialect.separator in "\t ")
    if options.pad_rows and not any(layout.header):
        with path.open(encoding="utf-8-sig") as file:
            widest = max(len(cells) for _, cells in records_of(file, dialect))
        check_limits(0, widest, budget.limits)
        layout = layout._replace(header=[""] * widest)

    above = lines[: ends[layout.first_row - 1] if layout.first_row else 0]
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = len("".join(above).encode()) + 3 * (content[:3].tobytes() == b"\xef\xbb\xbf")
    size = max(_BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * len(layout.header))
    blocks, rows = _blocks(content[start:], len(above), size, dialect, layout, options)
    check_limits(rows - HEAD_ROWS - (options.skip_footer or MOST_FOOTER_ROWS), 0, budget.limits)
    if options.pad_rows:
        budget.packed_size = len(content)
    width = len(layout.header)
    numeric = sum(look_of(cell) != "word" for cell in head[-1][: min(width, HEAD_ROWS)])
    room = budget.matrix(width, rows, min(width, numeric + max(width - HEAD_ROWS, 0)))
    budget.spend(width * rows)
    at_once = min(thread_count() * size, len(content))
    budget.borrow(width * rows + _WORKING_BYTES_A_BYTE * at_once)
    try:
        columns = _columns(blocks, room, dialect, options, budget)
    except InvalidInputError:
        if len(blocks) < 2 or not any(block.quotes for block in blocks):
            raise
        # A stray quote, as in 5" pipe, may have put a block's edge inside a cell.
        whole = _Block(content[start:], rows, len(above), 0, 1, True)
        columns = _columns([whole], room, dialect, options, budget)
    sheet = sheet_from_grid(columns, layout, options)
    sheet.room, sheet.usual_mark = room, "," if dialect.separator == ";" else "."
    return sheet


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


def _blocks(
    content: np.ndarray,
    line: int,
    size: int,
    dialect: Dialect,
    layout: Layout,
    options: ReadOptions,
) -> tuple[list[_Block], int]:
    """Runs of lines that end outside quotes, and the most rows that they can hold."""
    text, quote = memoryview(content), ord(dialect.quote)  # type: ignore[arg-type]
    line_end = re.compile(rb"\n|\r(?![\r\n])|\Z")
    edges = [0]
    while edges[-1] + 2 * size < len(text):  # The last is long enough for any footer.
        edges.append(next(line_end.finditer(text, edges[-1] + size)).end())

    def tally(span: tuple[int, int]) -> tuple[int, int]:
        piece = content[slice(*span)]
        lines = np.count_nonzero(feeds := piece == _LF)
        if (returns := piece == _CR).any():
            lines += np.count_nonzero(returns[:-1] > feeds[1:]) + returns[-1]
        return int(lines), int(np.count_nonzero(piece == quote))

    spans = list(zip(edges, [*edges[1:], len(text)], strict=True))
    blocks, start, lines, quotes, rows = [], 0, 0, 0, 0
    for (_, end), found in zip(spans, map_split(tally, spans, len(text)), strict=True):
        lines, quotes, is_last = lines + found[0], quotes + found[1], end == len(text)
        if is_last or not (quotes % 2 or (quotes and dialect.escape)):
            lines += is_last and end > start and text[-1] not in (_LF, _CR)
            blocks.append(_Block(content[start:end], lines, line, rows, quotes, is_last))
            # Every cell takes a byte, except in a footer.
            dense = (end - start) // len(layout.header) + (options.skip_footer or HEAD_ROWS) + 2
            rows += lines if options.pad_rows else min(lines, dense)
            start, line, lines, quotes = end, line + lines, 0, 0
    return blocks, rows


def _columns(
    blocks: Sequence[_Block], room: Floats, dialect: Dialect, options: ReadOptions, budget: Budget
) -> list[Cells]:
    parts: list[list[Cells]] = []
    step = _BLOCKS_A_THREAD * thread_count()
    for first in range(0, len(blocks), step):
        wave = blocks[first : first + step]
        cost = 10 * sum(len(block.content) for block in wave)
        read = map_split(partial(_read_block, room, dialect, options), wave, cost)
        parts += chain.from_iterable(read)
        budget.spend(sum(word_bytes(cells) for block in read for row in block for cells in row))
    if not parts:
        return [Cells.of_numbers(line[:0]) for line in room]
    return [
        joined(column, line) for column, line in zip(zip(*parts, strict=True), room, strict=True)
    ]


def _read_block(
    room: Floats, dialect: Dialect, options: ReadOptions, block: _Block
) -> list[list[Cells]]:
    """Batches of columns, with their numbers in the room."""
    batches, row = [], block.first_row
    if plain := _split_plainly(block, len(room), dialect):
        return [cells_of(plain, room, row)]
    whole = _split_by_arrow(block, len(room), dialect)
    for texts in [whole] if whole else _split_with_care(block, len(room), dialect, options):
        batches.append([cells_of(text, room[at : at + 1], row)[0] for at, text in enumerate(texts)])
        row += texts[0].rows
    return batches


def _split_plainly(block: _Block, width: int, dialect: Dialect) -> Spans | None:
    content, separator = block.content, dialect.separator
    if block.quotes or dialect != Dialect(separator) or separator == " " or width == 1:
        return None
    is_edge = np.ones(len(content) + 1, bool)  # One lies before the first cell.
    np.bitwise_or(content == _LF, content == ord(separator), out=is_edge[1:])
    edges = np.flatnonzero(is_edge)
    edges -= 1
    # A lone CR, or a last line without its end, counts as a line but ends none here.
    if (
        not block.lines
        or len(edges) != block.lines * width + 1
        or (content[edges[width::width]] != _LF).any()
    ):
        return None
    return Spans(content, edges, width, gap=1)


def _split_by_arrow(block: _Block, width: int, dialect: Dialect) -> list[Spans] | None:
    text, (separator, quote, escape, merges) = memoryview(block.content), dialect  # type: ignore[arg-type]
    # Arrow takes an unclosed quote for a cell, and a quote after padding for text.
    if merges or escape or block.quotes % 2 or not len(text):
        return None
    if block.quotes and separator != " " and _has_padded_quote(bytes(text), dialect):
        return None
    if separator == " " and (block.content == ord("\t")).any():
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote, newlines_in_values=bool(block.quotes)
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except (pa.ArrowException, OverflowError):
        return None
    if not table.num_rows or (separator == " " and any(each.null_count for each in table.columns)):
        return None
    return [spans_of(each.chunk(0)) for each in table.combine_chunks().columns]


def _has_padded_quote(text: bytes, dialect: Dialect) -> bool:
    padded = f"(?:^|[\r\n{re.escape(dialect.separator)}]) +{dialect.quote}"
    return f" {dialect.quote}".encode() in text and bool(re.search(padded.encode(), text))


def _split_with_care(
    block: _Block, width: int, dialect: Dialect, options: ReadOptions
) -> Iterator[list[Spans]]:
    with io.TextIOWrapper(pa.BufferReader(pa.py_buffer(block.content)), "utf-8") as file:
        records = records_of(chain(file, [_END]), dialect, block.lines_above)
        rows = _whole_rows(records, block, width, options)
        while batch := list(islice(rows, max(_BLOCK_BYTES // 4 // width, HEAD_ROWS))):
            yield [
                text_spans(pl.Series("", cells, pl.String)) for cells in zip(*batch, strict=True)
            ]


def _whole_rows(
    records: Iterable[tuple[int, list[str]]], block: _Block, width: int, options: ReadOptions
) -> Iterator[list[str]]:
    """Rows of `width` cells. Blank lines, comments and closing notes are passed over."""
    # Misfits are held back until it is known whether more data follow.
    held: list[tuple[int, list[str], bool]] = []
    line, follows_gap = block.lines_above, False
    most_held = (options.skip_footer or MOST_FOOTER_ROWS) if block.is_last else 0
    for last_line, cells in records:
        line, first_line = last_line, line + 1
        if cells == [_END]:
            yield from _footer(held, width, options.skip_footer)
            return
        if cells and cells[-1].endswith(_END):
            raise unclosed_quote(first_line)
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
            if len(held) > most_held:
                raise _ragged(*held[0][:2], width, is_last=False)


def _footer(
    held: list[tuple[int, list[str], bool]], width: int, told: int | None
) -> Iterator[list[str]]:
    """Closing notes as rows with one cell filled, to be dropped along with any totals."""
    if held and (told is None or len(held) > told):
        line, cells, follows_gap = held[0]
        is_note = look_of(cells[0]) == "word" and (follows_gap or NOTE_START.match(cells[0]))
        if told is not None or not is_note or any(len(each) == width > 2 for _, each, _ in held):
            raise _ragged(line, cells, width, is_last=len(held) == 1)
        if follows_gap:
            yield [""] * width
    for _, cells, _ in held:
        yield [" ".join(cells), *[""] * (width - 1)]


def _ragged(line: int, cells: list[str], width: int, *, is_last: bool) -> InvalidInputError:
    advice = "If rows differ in length on purpose, set the upload option `pad_rows`."
    if len(cells) > width:
        advice = f"{advice} Otherwise put quotes round any cell that holds the separator."
    elif is_last:
        advice = (
            "The file looks truncated: send it again. If the line is a note, set `skip_footer` "
            f"to 1. {advice}"
        )
    return InvalidInputError.at(
        "ragged_rows",
        f"Line {line:,} has {counted(len(cells), 'cell')} where the table has {width:,}. {advice}",
        field="file",
    )

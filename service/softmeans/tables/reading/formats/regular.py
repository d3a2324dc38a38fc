"""The fast way through a text file: polars, trusted only where every row is plainly whole."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from softmeans.tables.reading.cells.columns import MAY_NAME_ROWS
from softmeans.tables.reading.cells.numbers import Mark
from softmeans.tables.reading.cells.spellings import NUMBER_BLANKS
from softmeans.tables.reading.formats.blocks import count_bytes
from softmeans.tables.reading.formats.dialect import Dialect
from softmeans.tables.reading.grids.grid import empty_rows

_PLAIN = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
_NOT_PLAIN = re.compile(rf"^(?!{_PLAIN}$).+", re.MULTILINE)
# Numbers whose mark cannot be parting thousands.
_DECIMALS: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"\n-?(?![1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}\n)[0-9]*[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?\n"
    )
    for mark in (".", ",")
}
_SHORTEST_CODE = 3


class _Plain(NamedTuple):
    """A column that polars can read as numbers unaided."""

    dtype: type[pl.DataType]
    blank: str  # How it spells a blank, besides leaving the cell empty.


def decimal_marks(sample: Sequence[Sequence[str]]) -> set[Mark]:
    """The marks that some number of the sample can only have as its decimal mark."""
    cells = "\n".join(chain([""], *sample, [""]))
    return {mark for mark, pattern in _DECIMALS.items() if mark in cells and pattern.search(cells)}


def read_regular(
    path: Path,
    dialect: Dialect,
    above: Sequence[str],
    sample: Sequence[Sequence[str]],
    header: Sequence[str],
    marks: set[Mark],
) -> pl.DataFrame | None:
    """Plain numbers as numbers and all else as text; or None if the file needs more care."""
    if not sample:
        return None
    columns = zip(header, zip(*sample, strict=True), strict=True)
    found = (_plain_numbers(name, cells, has_points=marks == {"."}) for name, cells in columns)
    plain = {at: each for at, each in enumerate(found) if each}
    fractional = {at: each for at, each in plain.items() if each.dtype == pl.Float64}

    # What belies the sample, such as `1.250` among whole numbers, is read again as text.
    attempts = [plain, fractional, {}]
    for typed in (each for at, each in enumerate(attempts) if each not in attempts[:at]):
        frame = _parse(path, dialect, len(above), len(header), typed)
        if frame is None:
            continue
        # `NA,NA` is a row, though `,` is none.
        if not any(each.blank for each in typed.values()) or empty_rows(frame) is None:
            return frame if _rows_are_whole(frame, path, dialect, above) else None
    return None


def _plain_numbers(name: str, cells: Sequence[str], *, has_points: bool) -> _Plain | None:
    text = "\n".join(cells)
    blank, *others = set(_NOT_PLAIN.findall(text)) or {""}
    numbers = [cell for cell in cells if cell and cell != blank]
    if others or blank.lower() not in NUMBER_BLANKS or not numbers:
        return None
    if not all(cell.removeprefix("-").isdecimal() for cell in numbers):
        is_sure = (has_points or "." not in text) and not MAY_NAME_ROWS.search(name)
        return _Plain(pl.Float64, blank) if is_sure else None
    # Whole numbers of one length may be postcodes, with the zero-padded ones still to come.
    lengths = set(map(len, numbers))
    return _Plain(pl.Int64, blank) if len(lengths) > 1 or min(lengths) < _SHORTEST_CODE else None


def _parse(
    path: Path, dialect: Dialect, skipped: int, width: int, typed: Mapping[int, _Plain]
) -> pl.DataFrame | None:
    try:
        frame = pl.read_csv(
            path,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            skip_lines=skipped,
            schema={str(at): typed[at].dtype if at in typed else pl.String for at in range(width)},
            null_values={str(at): each.blank for at, each in typed.items() if each.blank} or None,
            glob=False,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None
    return frame if frame.height else None


def _rows_are_whole(
    frame: pl.DataFrame, path: Path, dialect: Dialect, above: Sequence[str]
) -> bool:
    """polars pads a short row with blanks, which would hide a lost separator or a cut-off file."""
    if dialect.separator == " ":
        return not any(column.has_nulls() for column in frame)
    if not frame.to_series(-1).has_nulls():
        return True
    inside_cells = sum(
        column.str.count_matches(dialect.separator, literal=True).sum()
        for column in frame
        if column.dtype == pl.String
    )
    between = count_bytes(path, dialect.separator) - "".join(above).count(dialect.separator)
    lacking = frame.height * (frame.width - 1) - (between - inside_cells)
    if not lacking:
        return True
    empty = empty_rows(frame)
    return empty is not None and bool(lacking == empty.sum() * (frame.width - 1))

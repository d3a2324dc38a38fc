"""The fast way through a text file: polars, trusted only where every row is plainly whole."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from service.tables.reading.columns import MAY_NAME_ROWS
from service.tables.reading.grid import empty_rows
from service.tables.reading.numbers import Mark
from service.tables.reading.spellings import NUMBER_BLANKS
from service.tables.reading.text import Dialect, count_bytes

_PLAIN = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
_NOT_PLAIN = re.compile(rf"^(?!{_PLAIN}$).+", re.MULTILINE)
# Numbers whose mark cannot be parting thousands.
_DECIMALS: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"\n-?(?![1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}\n)[0-9]*[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?\n"
    )
    for mark in (".", ",")
}
# polars takes a file that starts like zlib data, as `x^2,y` does, to be compressed.
_LOOKS_COMPRESSED = "x^"
_LARGEST_EXACT = 1e15
_SHORTEST_CODE = 3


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
    """Plain numbers as floats and all else as text; or None if the file needs more care."""
    looks_compressed = above and above[0].startswith(_LOOKS_COMPRESSED)
    if not sample or looks_compressed or dialect.merges or dialect.escape:
        return None
    has_points = marks == {"."}
    columns = list(zip(*sample, strict=True))
    found = (_blank_of_numbers(cells, has_points=has_points) for cells in columns)
    plain = {
        at: blank
        for at, blank in enumerate(found)
        if blank is not None and not MAY_NAME_ROWS.search(header[at])
    }

    frame = _parse(path, dialect, len(above), len(columns), plain)
    trusted = {
        at: blank
        for at, blank in plain.items()
        if frame is not None
        and (
            "." in "".join(columns[at])
            or not _belies_sample(frame.to_series(at), has_points=has_points)
        )
    }
    if frame is not None and any(plain.values()) and empty_rows(frame) is not None:
        trusted = {at: blank for at, blank in trusted.items() if not blank}  # `NA,NA` is a row.
    if trusted != plain:
        frame = _parse(path, dialect, len(above), len(columns), trusted)
    return frame if frame is not None and _rows_are_whole(frame, path, dialect, above) else None


def _blank_of_numbers(cells: Sequence[str], *, has_points: bool) -> str | None:
    """How a column of plain numbers spells a blank, or None if it is any other column."""
    text = "\n".join(cells)
    blank, *others = set(_NOT_PLAIN.findall(text)) or {""}
    lengths = {len(cell) for cell in cells if cell and cell != blank}
    if others or blank.lower() not in NUMBER_BLANKS or not lengths:
        return None
    if "." in text:
        return blank if has_points else None
    # Whole numbers of one length may be postcodes, with the zero-padded ones still to come.
    return blank if len(lengths) > 1 or lengths.pop() < _SHORTEST_CODE else None


def _belies_sample(values: pl.Series, *, has_points: bool) -> bool:
    """Whether a column that began as whole numbers goes on to long keys, or perhaps to `1.250`."""
    numbers = values.to_numpy()
    if (abs(numbers) >= _LARGEST_EXACT).any():
        return True
    return not has_points and bool((numbers > numbers // 1).any())


def _parse(
    path: Path, dialect: Dialect, skipped: int, width: int, plain: Mapping[int, str]
) -> pl.DataFrame | None:
    try:
        frame = pl.read_csv(
            path,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            skip_lines=skipped,
            schema={str(at): pl.Float64 if at in plain else pl.String for at in range(width)},
            null_values={str(at): blank for at, blank in plain.items() if blank} or None,
            glob=False,
        )
    except (pl.exceptions.PolarsError, OSError):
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

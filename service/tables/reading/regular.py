"""The fast way through a text file: polars, trusted only where every row is plainly whole."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from service.tables.reading.numbers import POINT_OR_THOUSANDS
from service.tables.reading.text import Dialect, count_bytes

_PLAIN_CELLS = re.compile(
    r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)?\n)+",
)
_SAMPLED_ROWS = 40
# polars takes a file that starts like zlib data, as `x^2,y` does, to be compressed.
_LOOKS_COMPRESSED = "x^"
_LARGEST_EXACT = 1e15
_SHORTEST_CODE = 3


def shows_decimal_point(sample: Sequence[Sequence[str]]) -> bool:
    """Whether some number can only have a decimal point."""
    return any(
        "." in cell
        and _PLAIN_CELLS.fullmatch(cell + "\n")
        and not POINT_OR_THOUSANDS.fullmatch(cell)
        for row in sample[:_SAMPLED_ROWS]
        for cell in row
    )


def read_regular(
    path: Path, dialect: Dialect, above: Sequence[str], sample: Sequence[Sequence[str]], width: int
) -> pl.DataFrame | None:
    """Plain numbers as floats and all else as text; or None if the file needs more care."""
    start = above[0] if above else ""
    is_simple = (
        not dialect.merges and not dialect.escape and not start.startswith(_LOOKS_COMPRESSED)
    )
    if not sample or not is_simple:
        return None
    has_points = shows_decimal_point(sample)
    columns = list(zip(*sample[:_SAMPLED_ROWS], strict=True))
    plain = [_is_plain(cells, has_points=has_points) for cells in columns]
    frame = _parse(path, dialect, len(above), plain)
    if frame is not None:
        whole = [at for at, cells in enumerate(columns) if plain[at] and "." not in "".join(cells)]
        doubted = {at for at in whole if _belies_sample(frame.to_series(at), has_points=has_points)}
        if doubted:
            plain = [is_plain and at not in doubted for at, is_plain in enumerate(plain)]
            frame = _parse(path, dialect, len(above), plain)
    elif any(plain):
        frame = _parse(path, dialect, len(above), [False] * width)
    return frame if frame is not None and _rows_are_whole(frame, path, dialect, above) else None


def _is_plain(cells: Sequence[str], *, has_points: bool) -> bool:
    text = "\n".join(cells) + "\n"
    if not _PLAIN_CELLS.fullmatch(text) or text.isspace():
        return False
    if "." in text:
        return has_points
    # Whole numbers of one length may be postcodes, with the zero-padded ones still to come.
    lengths = set(map(len, cells)) - {0}
    return len(lengths) > 1 or lengths.pop() < _SHORTEST_CODE


def _belies_sample(values: pl.Series, *, has_points: bool) -> bool:
    """Whether a column that began as whole numbers goes on to long keys, or perhaps to `1.250`."""
    numbers = values.to_numpy()
    if (abs(numbers) >= _LARGEST_EXACT).any():
        return True
    return not has_points and bool((numbers > numbers // 1).any())


def _parse(path: Path, dialect: Dialect, skipped: int, plain: list[bool]) -> pl.DataFrame | None:
    try:
        frame = pl.read_csv(
            path,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            skip_lines=skipped,
            schema={str(at): pl.Float64 if each else pl.String for at, each in enumerate(plain)},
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
    empty_lines = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return bool(lacking == empty_lines * (frame.width - 1))

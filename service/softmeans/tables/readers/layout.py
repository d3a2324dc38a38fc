"""Finding a table's header and first row among the titles and notes above it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from softmeans.errors import InvalidInputError
from softmeans.schemas.upload import ReadOptions
from softmeans.tables.budget import empty_file
from softmeans.tables.cells.spellings import Look, look_of
from softmeans.wording import counted, quoted
from softmeans_algorithms.core.results import Notice

HEAD_ROWS = 200
"""How many rows, after `skip_rows`, it takes to find the layout."""

_COMPARED_COLUMNS = 300
_TYPICAL_ROWS = 8
_LOOK_AHEAD = 12
_YEARS = range(1700, 2200)
_SHORTEST_GRID = 4
_NO_UNIT = ("-", "–", "—", "---")


class Layout(NamedTuple):
    header: list[str]  # One cell for each column; empty where the file names none.
    first_row: int  # Where the data start, counting every row of the file from 0.
    notices: tuple[Notice, ...]


class Row(NamedTuple):
    at: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Typical:
    """Judged by some rows from well below the top."""

    def __init__(self, rows: Sequence[Row], *, row_names: bool) -> None:
        lower = rows[len(rows) // 2 :] if len(rows) > 3 else rows[-2:][len(rows) == 2 :]
        # A tie goes to the wider rows, as notes are narrow.
        lengths = Counter(len(row.cells) for row in lower)
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        self.rows = [row.cells for row in lower if len(row.cells) == self.width][-_TYPICAL_ROWS:]
        columns = list(zip(*self.rows, strict=True))
        self.used = sum(map(any, columns))
        self.has_row_names = row_names and len(set(columns[0])) == len(self.rows) > 1
        self.kinds: dict[int, Look] = {}
        self._unitless = {at for at, cells in enumerate(columns) if not any(map(_has_unit, cells))}
        for position, cells in enumerate(columns[:_COMPARED_COLUMNS]):
            kinds = [kind for kind in map(look_of, set(cells)) if kind != "blank"]
            typed = [kind for kind in kinds if kind != "word"]
            if typed and 2 * len(typed) >= len(kinds):
                self.kinds[position] = max(typed, key=typed.count)

    def fits(self, row: Row) -> bool:
        return len(row.cells) >= self.width and not any(row.cells[self.width :])

    def is_full(self, row: Row) -> bool:
        # A frame's index has no name, so an empty first cell counts.
        return 2 * (row.filled + (not row.cells[0])) > self.used

    def compare(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells suit their typed column, and how many do not."""
        pairs = [(self._kind_at(at, row.cells[at]), kind) for at, kind in self.kinds.items()]
        suited = sum(found == kind or {found, kind} == {"number", "list"} for found, kind in pairs)
        return suited, sum(found != "blank" for found, _ in pairs) - suited

    def _kind_at(self, position: int, cell: str) -> Look:
        """Over bare numbers, `5 min` or `25%` is a name."""
        kind = look_of(cell)
        return (
            "word" if kind == "number" and position in self._unitless and _has_unit(cell) else kind
        )


def _has_unit(cell: str) -> bool:
    ends = cell[:1].isalpha() or cell[-1:].isalpha() or cell.endswith("%")
    return ends and any(map(str.isdigit, cell))


def find_layout(
    head: Sequence[Sequence[str]], options: ReadOptions, *, row_names: bool = False
) -> Layout:
    """`head` holds the first rows of a file, empty ones included.

    With `row_names`, a header that is one cell short lacks its first, as R writes it.
    """
    top = options.skip_rows or 0
    every = (Row(at, list(map(str.strip, row))) for at, row in enumerate(head[top:], top))
    rows = [row for row in every if any(row.cells)]
    if not rows:
        raise _nothing_left(top) if top else empty_file()
    body = Typical(rows, row_names=row_names)
    start = 0 if options.skip_rows is not None else _table_start(rows, body, options.header)
    above, (first, *below) = rows[:start], rows[start:]
    for row in above:
        if row.filled > 1 and not body.fits(row) and {*map(look_of, row.cells)} == {"number"}:
            raise _misfit_header(row, body)
    notices = [_skipped(above, "above the table", "skip_rows")] if above else []

    header = _as_header(first, body)
    has_header = options.header
    if has_header is None:
        has_header, doubt = _is_header(header or first, below, body)
        notices += [doubt] if doubt else []
    if not has_header:
        if above and options.header is None:
            _refuse_misfit_header(above[-1], first, body)
        return Layout([""] * body.width, first.at, tuple(notices))
    if header is None:
        raise _misfit_header(first, body)

    units = [] if options.header else _unit_rows(below, body)
    notices += [_skipped(units, "between the header and the data", "header")] if units else []
    groups = above[-1] if above and above[-1].at == first.at - 1 else None
    return Layout(_names(header, groups, body), [first, *units][-1].at + 1, tuple(notices))


def _table_start(rows: Sequence[Row], body: Typical, has_header: bool | None) -> int:
    """The position of the header or, failing one, of the first data row."""
    headers: list[tuple[int, Row]] = []
    for position, row in enumerate(rows):
        if body.fits(row) and _is_data(rows, position, body):
            break
        header = _as_header(row, body)
        if header and body.is_full(header):
            if headers and row.at > headers[-1][1].at + 1 and not body.compare(header)[0]:
                headers.clear()
            headers.append((position, header))
            if not body.kinds and not row.cells[0].startswith("#"):
                break
    else:
        position = 0
    if not headers:
        return position
    # Of group names, column names and units, the column names differ most from one another.
    best, header = max(headers, key=lambda each: _header_rank(each[1], body))
    is_weak = 2 * len(set(header.cells)) <= body.used + 1  # Group names, perhaps over years.
    if is_weak and _heads_with_numbers(rows[position].cells, body.rows):
        return position
    return best


def _header_rank(row: Row, body: Typical) -> tuple[bool, bool, int]:
    suited, _ = body.compare(row)
    return not suited, not row.cells[0].startswith("#"), len(set(row.cells) - {""})


def _is_data(rows: Sequence[Row], position: int, body: Typical) -> bool:
    suited, unsuited = body.compare(rows[position])
    if unsuited or not suited:
        return False
    # `Rows exported, 150` suits its columns too, but a header follows it.
    for before, row in zip(rows[position:], rows[position + 1 :][:_LOOK_AHEAD], strict=False):
        if before.filled > 2:
            break
        stands_apart = row.filled > 2 or row.at > before.at + 1 or before.cells[0].endswith(":")
        if stands_apart and body.fits(row) and body.compare(row) == (0, len(body.kinds)):
            return False
    return True


def _as_header(row: Row, body: Typical) -> Row | None:
    """A row with one cell for each column, if it can be given that."""
    cells = row.cells[1:] if row.cells[0] == "#" and len(row.cells) > body.width else row.cells
    if len(cells) == body.width - 1:
        if not any(each[-1] for each in body.rows):
            cells = [*cells, ""]
        elif len(cells) > 1 and body.has_row_names:
            cells = ["", *cells]
    return Row(row.at, cells[: body.width]) if body.fits(Row(row.at, cells)) else None


def _is_header(row: Row, below: Sequence[Row], body: Typical) -> tuple[bool, Notice | None]:
    if not body.fits(row) or not below:
        return not body.fits(row) or "number" not in map(look_of, row.cells), None
    suited, unsuited = body.compare(row)
    if not suited and (unsuited or not _recurs(row, below, body)):
        return True, None
    if unsuited or _heads_with_numbers(row.cells, body.rows):
        return True, Notice(
            "header_guessed",
            "The first row holds numbers, but was read as column names. If it is data, set the "
            "upload option `header` to false.",
        )
    return False, Notice(
        "no_header",
        "The first row was read as data, and the columns are called x0, x1, … If it holds their "
        "names, set the upload option `header` to true.",
    )


def _heads_with_numbers(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a row's numbers run in order, as years or wavelengths do, unlike those below."""
    heads = _numbers(row)
    steps = _steps(heads)
    others = [_numbers(each) for each in body if list(each) != list(row)]
    if not steps or not others or not (min(steps) > 0 or max(steps) < 0):
        return False
    cells = [number for each in others for number in each]
    if all(map(_is_year, heads)):
        return not all(map(_is_year, cells))
    if len(heads) >= _SHORTEST_GRID and len(steps) == 1:
        return all(len(_steps(each)) > 1 for each in others)
    counts = heads[:2] == [0, 1] or heads == [1, 2, 3]
    return (
        (len(heads) >= _SHORTEST_GRID or counts)
        and not any(mark in cell for cell in row for mark in ".,")
        and 2 * sum(not number.is_integer() for number in cells) > len(cells)
    )


def _numbers(row: Sequence[str]) -> list[float]:
    plain = (cell.replace(",", ".") for cell in row)
    return [float(cell) for cell in plain if cell.removeprefix("-").replace(".", "", 1).isdecimal()]


def _steps(numbers: Sequence[float]) -> set[float]:
    return {round(after - before, 6) for before, after in pairwise(numbers)}


def _is_year(number: float) -> bool:
    return number.is_integer() and int(number) in _YEARS


def _recurs(row: Row, below: Sequence[Row], body: Typical) -> bool:
    """Whether most of a row's cells appear again in their columns, as levels do."""
    others = [each.cells for each in below if body.fits(each) and each.cells != row.cells]
    again = sum(
        any(cell == other[at] for other in others)
        for at, cell in enumerate(row.cells[:_COMPARED_COLUMNS])
        if cell
    )
    return 2 * again > min(row.filled, _COMPARED_COLUMNS)


def _unit_rows(below: Sequence[Row], body: Typical) -> list[Row]:
    units = []
    for row in below[:-1]:
        suited, unsuited = body.compare(row) if body.fits(row) else (1, 0)
        unitless = sum(cell in _NO_UNIT for cell in row.cells)
        # A lone word under the only number column could as well be a fault in the first row.
        if suited or (unsuited < 2 and unsuited + unitless < row.filled):
            break
        units.append(row)
    return units


def _names(header: Row, groups: Row | None, body: Typical) -> list[str]:
    """Where names repeat under a row of merged group names, join the two: `age_lo`, `age_hi`."""
    names = [unicodedata.normalize("NFC", name) for name in header.cells]
    names[0] = names[0].removeprefix("# ")
    given = [name for name in names if name]
    if (
        groups is None
        or not body.fits(groups)
        or groups.filled < 2
        or len(set(given)) == len(given)
    ):
        return names
    group = ""
    for position, name in enumerate(names):
        group = groups.cells[position] or group
        names[position] = "_".join(filter(None, (group, name)))
    return names


def _skipped(rows: Sequence[Row], where: str, option: str) -> Notice:
    text = " ".join(filter(None, rows[0].cells))
    return Notice(
        "rows_skipped",
        f"Passed over {counted(len(rows), 'row')} {where}, starting with {quoted(text)}. "
        f"The upload option `{option}` overrides this.",
    )


def _refuse_misfit_header(above: Row, first: Row, body: Typical) -> None:
    """Words directly over the data are a header, and a misfit one means a wrong split."""
    is_wordy = all(look_of(cell) != "number" for cell in above.cells)
    is_title = above.cells[0].startswith(("#", "%", "@", "`")) or above.at < first.at - 1
    if is_wordy and not is_title and not body.fits(above) and (above.filled > 1 or body.width == 2):
        raise _misfit_header(above, body)


def _misfit_header(row: Row, body: Typical) -> InvalidInputError:
    return InvalidInputError.at(
        "ragged_rows",
        f"Line {row.at + 1} has {counted(len(row.cells), 'cell')} but the rows below it have "
        f"{body.width}. If rows differ in length on purpose, set the upload option `pad_rows`. If "
        "the line is above the table, set `skip_rows`. Otherwise correct it, or set `separator`.",
        field="file",
    )


def _nothing_left(skipped: int) -> InvalidInputError:
    return InvalidInputError.at(
        "no_rows", f"Nothing follows the {skipped:,} rows of `skip_rows`.", field="skip_rows"
    )

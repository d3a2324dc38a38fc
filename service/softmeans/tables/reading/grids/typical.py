"""What a table's data rows look like, so that other rows can be told from them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from softmeans.tables.reading.cells.spellings import Kind, kind_of

COMPARED_COLUMNS = 300

_TYPICAL_ROWS = 8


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
        self.kinds: dict[int, Kind] = {}
        self._unitless = {at for at, cells in enumerate(columns) if not any(map(_has_unit, cells))}
        for position, cells in enumerate(columns[:COMPARED_COLUMNS]):
            kinds = [kind for kind in map(kind_of, set(cells)) if kind != "blank"]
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
        suited = sum(found == kind or {found, kind} == {"number", "fuzzy"} for found, kind in pairs)
        return suited, sum(found != "blank" for found, _ in pairs) - suited

    def _kind_at(self, position: int, cell: str) -> Kind:
        """Over bare numbers, `5 min` or `25%` is a name."""
        kind = kind_of(cell)
        return (
            "word" if kind == "number" and position in self._unitless and _has_unit(cell) else kind
        )


def _has_unit(cell: str) -> bool:
    return (cell[-1:].isalpha() or cell.endswith("%")) and any(map(str.isdigit, cell))

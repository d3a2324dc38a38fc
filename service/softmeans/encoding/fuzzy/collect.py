"""Collecting numbers, column groups and fuzzy cells into one set of fuzzy rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from softmeans.encoding.choice import Pick
from softmeans.encoding.fuzzy.folding import members
from softmeans.encoding.fuzzy.parsing import check_order, read_cells
from softmeans.encoding.gather import Gathered, gather
from softmeans.schemas.linguistic import Group
from softmeans.tables.notation import CORNERS, Words
from softmeans.tables.table import Table
from softmeans.wording import listed
from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.linguistic.cuts import DEVIATION, NO_DEVIATION, PARTS, FuzzyRows


class Cells(NamedTuple):
    """A column to read cell by cell."""

    column: str
    words: Words


Source = Pick | Group | Cells | None
"""Where a feature's values are. None stands for a feature that is blank in every row."""


class Collected(NamedTuple):
    gathered: Gathered
    parts: Indices  # Places in `gathered.columns`.

    def rows(self, weights: Floats | None = None) -> FuzzyRows:
        values, lines, has_blanks = self.gathered[:3]
        parts = np.where(self.parts == NO_DEVIATION, NO_DEVIATION, lines[self.parts])
        return FuzzyRows.unscaled(values, parts, has_blanks, weights)


def collect(table: Table, sources: Mapping[str, Source]) -> Collected:
    """The table's own numbers are not copied, unless some column has to be parsed."""
    picks: list[Pick] = []
    parts: dict[str, list[int]] = {}
    for name, source in sources.items():
        if isinstance(source, Pick):
            parts[name] = _placed(CORNERS[1], None, len(picks))
            picks.append(source)
        elif isinstance(source, list | dict):
            _check_group(table, name, source)
            if isinstance(source, list):
                parts[name] = _placed(CORNERS[len(source)], None, len(picks))
            else:
                parts[name] = _placed(CORNERS[1], 1, len(picks))
            picks += [Pick(table.column(member), "number") for member in members(source)]
    gathered = gather(table, picks)

    lines = [gathered.values[line] for line in gathered.columns.tolist()]
    blanks = dict(gathered.blanks)
    for name, source in sources.items():
        if name in parts:
            continue
        cells = read_cells(table, *source) if isinstance(source, Cells) else None
        if cells is None:
            cells = np.full((PARTS, table.rows), np.nan)
        elif (blank := np.isnan(cells[0])).any():
            blanks[name] = blank
        distinct, corners, deviation = _distinct(cells)
        parts[name] = _placed(corners, deviation, len(lines))
        lines += distinct
    if len(lines) > len(picks):
        gathered = gathered._replace(
            values=np.array(lines),
            columns=np.arange(len(lines)),
            has_blank_numbers=bool(blanks) or None in sources.values(),
            blanks=blanks,
        )
    return Collected(gathered, np.array([parts[name] for name in sources], np.intp))


def _placed(corners: Sequence[int], deviation: int | None, first: int) -> list[int]:
    last = NO_DEVIATION if deviation is None else first + deviation
    return [first + corner for corner in corners] + [last]


def _distinct(parts: Floats) -> tuple[list[Floats], list[int], int | None]:
    """The lines that differ, and which of them each corner and the deviation are."""
    lines, corners = [parts[0]], [0]
    for corner in parts[1:DEVIATION]:
        if (corner > lines[-1]).any():
            lines.append(corner)
        corners.append(len(lines) - 1)
    if (parts[DEVIATION] > 0).any():
        return [*lines, parts[DEVIATION]], corners, len(lines)
    return lines, corners, None


def _check_group(table: Table, name: str, group: Group) -> None:
    names = members(group)
    lines = [table.values(member) for member in names]

    def cell(row: int) -> str:
        return f"[{', '.join(f'{line[row]:.15g}' for line in lines)}] in {listed(names)}"

    if isinstance(group, list):
        check_order(name, lines, None, cell)
    else:
        check_order(name, [], lines[1], cell)

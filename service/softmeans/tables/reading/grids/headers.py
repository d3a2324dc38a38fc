"""Telling a header of numbers, such as years, from a row of data."""

from collections.abc import Sequence
from itertools import pairwise

_YEARS = range(1700, 2200)
_SHORTEST_GRID = 4


def heads_columns_with_numbers(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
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

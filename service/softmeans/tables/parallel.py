"""Work on a large table's columns, side by side. polars and NumPy release the GIL for it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from softmeans_algorithms.core.threads import map_split

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer, the time goes on Python, which threads cannot share.
_FEWEST_ROWS = 50_000


def map_columns(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    return map_split(work, items, cost=10 * rows * len(items) if rows >= _FEWEST_ROWS else 0)

"""Work on a large table's columns, side by side. polars and NumPy release the GIL for it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from algorithms.core.threads import run_split

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer, the time goes on Python, which threads cannot share.
_FEWEST_ROWS = 50_000


def map_columns(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    if rows < _FEWEST_ROWS or len(items) < 2:
        return list(map(work, items))
    results: dict[int, Result] = {}
    # Columns differ widely in cost, so each thread takes the next rather than a fixed share.
    pending = iter(range(len(items)))

    def take(*_: int) -> None:
        for position in pending:
            results[position] = work(items[position])

    run_split(take, len(items), cost=10 * rows * len(items))
    return [results[position] for position in range(len(items))]

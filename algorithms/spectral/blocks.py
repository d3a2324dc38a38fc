"""Work on many rows in fixed blocks: side by side, in bounded memory, and quick to stop."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from algorithms.core.monitor import Monitor
from algorithms.core.threads import run_split

Result = TypeVar("Result")

# Blocks depend on the job alone, never on the thread count, so that it cannot change a bit.
_COST_OF_A_BLOCK = 200_000_000  # Multiply-adds: some tens of milliseconds.
_FEWEST_ROWS = 64
_MOST_ROWS = 4096
_BLOCKS_AT_ONCE = 32


def map_blocks(
    work: Callable[[slice], Result], rows: int, cost_of_a_row: int, monitor: Monitor
) -> Iterator[Result]:
    """Yield what `work` returns for each block of rows, in order."""
    height = min(_MOST_ROWS, max(_FEWEST_ROWS, _COST_OF_A_BLOCK // cost_of_a_row))
    blocks = [slice(first, min(first + height, rows)) for first in range(0, rows, height)]
    for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
        yield from _side_by_side(
            work, blocks[first : first + _BLOCKS_AT_ONCE], height * cost_of_a_row, monitor
        )


def run_blocks(
    work: Callable[[slice], None], rows: int, cost_of_a_row: int, monitor: Monitor
) -> None:
    """Call `work`, which fills its own part of some output, on each block of rows."""
    for _ in map_blocks(work, rows, cost_of_a_row, monitor):
        pass


def _side_by_side(
    work: Callable[[slice], Result], blocks: list[slice], cost_of_a_block: int, monitor: Monitor
) -> list[Result]:
    results: dict[int, Result] = {}

    def work_on(first: int, last: int) -> None:
        for index in range(first, last):
            monitor.report(*monitor.progress)
            results[index] = work(blocks[index])

    run_split(work_on, len(blocks), len(blocks) * cost_of_a_block)
    return [results[index] for index in range(len(blocks))]

"""Work on many rows in fixed blocks: side by side, in bounded memory, and quick to stop."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import map_split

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

    def unless_stopped(block: slice) -> Result:
        monitor.report(*monitor.progress)
        return work(block)

    for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
        batch = blocks[first : first + _BLOCKS_AT_ONCE]
        yield from map_split(unless_stopped, batch, len(batch) * height * cost_of_a_row)


def run_blocks(
    work: Callable[[slice], None], rows: int, cost_of_a_row: int, monitor: Monitor
) -> None:
    """Call `work`, which fills its own part of some output, on each block of rows."""
    for _ in map_blocks(work, rows, cost_of_a_row, monitor):
        pass

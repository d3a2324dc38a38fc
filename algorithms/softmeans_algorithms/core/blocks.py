"""Cuts rows into blocks for the threads.

Blocks depend on the data's shape alone, and their results are combined in order, so the number of
threads cannot change a bit. Kernels use `block_count`, `block_range` and `sum_blocks`. NumPy code,
whose temporary arrays must stay small, uses `map_blocks`.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import inlined
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.threads import map_split, run_split

Result = TypeVar("Result")

MOST_BLOCKS = 64
_COST_OF_A_BLOCK = 200_000_000  # Multiply-adds: some tens of milliseconds.
_FEWEST_ROWS = 64
_MOST_ROWS = 4096
_BLOCKS_AT_ONCE = 32


def block_count(items: int, least_a_block: int, most: int = MOST_BLOCKS) -> int:
    """One, or an even number, which shares out better."""
    return min(most, MOST_BLOCKS, items // least_a_block) // 2 * 2 or 1


@inlined
def block_range(items: int, block: int, blocks: int) -> range:
    """The items that fall in one of `blocks` even blocks."""
    return range(items * block // blocks, items * (block + 1) // blocks)


def sum_blocks(
    work: Callable[[Floats, int, int], None], blocks: int, shape: tuple[int, ...], cost: int
) -> Floats:
    """The total over all blocks, where `work(sums, first, last)` adds to `sums[first:last]`."""
    sums = np.zeros((blocks, *shape))
    run_split(lambda first, last: work(sums, first, last), blocks, cost)
    total: Floats = sums.sum(axis=0)
    return total


def map_blocks(
    work: Callable[[slice], Result], rows: int, cost_of_a_row: int, monitor: Monitor
) -> Iterator[Result]:
    """Yield what `work` returns for each block of rows, in order. It stops when asked to."""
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

"""The threads that kernels run on."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Multiply-adds below which waking a thread costs more than it saves.
_WORTH_A_THREAD = 2_000_000

_threads = os.cpu_count() or 1
_pool = ThreadPoolExecutor(_threads, thread_name_prefix="kernel")
_may_split = ContextVar("may_split", default=True)


def use_threads(count: int) -> None:
    """Set how many threads one pass may use, and keep BLAS from adding its own."""
    global _threads, _pool
    _threads = count
    _pool = ThreadPoolExecutor(count, thread_name_prefix="kernel")
    threadpool_limits(1)


def thread_count() -> int:
    return _threads


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Split no work, for a caller such as Dask that deals work out to threads itself."""
    token = _may_split.set(False)
    try:
        yield
    finally:
        _may_split.reset(token)


def run_split(work: Callable[[int, int], object], items: int, cost: float) -> None:
    """Call `work(first, last)` on ranges that together cover `items`, side by side.

    `cost` is roughly the whole job's multiply-adds. An item's result must not depend on the range
    that it falls in, so that the thread count cannot change a bit.
    """
    parts = min(_threads, items, int(cost // _WORTH_A_THREAD))
    if parts <= 1 or not _may_split.get():
        work(0, items)
        return
    edges = [items * part // parts for part in range(parts + 1)]
    ranges = list(pairwise(edges[1:]))
    futures = [_pool.submit(work, first, last) for first, last in ranges]
    work(0, edges[1])
    for future, (first, last) in zip(futures, ranges, strict=True):
        # Do what no pool thread has begun: a small fit must not queue behind a large one.
        if future.cancel():
            work(first, last)
        else:
            future.result()


def map_split(work: Callable[[Item], Result], items: Sequence[Item], cost: float) -> list[Result]:
    """`work` on each item, side by side. Each thread takes the next, since items may differ."""
    results: dict[int, Result] = {}
    pending = iter(range(len(items)))

    def take(*_: int) -> None:
        for position in pending:
            results[position] = work(items[position])

    run_split(take, len(items), cost)
    return [results[position] for position in range(len(items))]

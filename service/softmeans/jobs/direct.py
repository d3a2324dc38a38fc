"""Room for fits that run in the thread of their request: no overhead, but no second chance."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from softmeans.jobs.memory import MemoryBudget
from softmeans.work import Plan
from softmeans_algorithms.core.monitor import Monitor, StoppedError

# A fit that is guessed to be this quick needs no seat.
_TINY_SECONDS = 0.05


class Deadline(Monitor):
    """Stops its fit once the time is up."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._stop_at = time.monotonic() + seconds

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        if time.monotonic() >= self._stop_at:
            raise StoppedError
        super().report(stage, iteration, objective)


class Seats:
    """Bounds the request threads that fits may occupy, so that some are always free."""

    def __init__(self, count: int, memory: MemoryBudget) -> None:
        self._free = threading.Semaphore(count)
        self._memory = memory

    @contextmanager
    def enter(self, plan: Plan) -> Iterator[bool]:
        """Says whether there is a seat and memory for the plan now. Never waits."""
        size = plan.memory + plan.task.table.numbers.nbytes
        needs_seat = plan.seconds > _TINY_SECONDS
        has_seat = needs_seat and self._free.acquire(blocking=False)
        admitted = has_seat == needs_seat and self._memory.try_take(size)
        try:
            yield admitted
        finally:
            if admitted:
                self._memory.give_back(size)
            if has_seat:
                self._free.release()

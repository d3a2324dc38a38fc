"""The link between a running fit and whoever waits for it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class StoppedError(Exception):
    """Someone raised the monitor's stop flag."""


class Progress(NamedTuple):
    stage: str
    iteration: int | None = None
    objective: float | None = None


class Monitor:
    """Carries progress out of a fit, and the stop flag and time limit into it.

    Other threads may read `progress` and call `stop` at any time.
    """

    def __init__(self) -> None:
        self.progress = Progress("preparing")
        self.timings: dict[str, float] = {}
        # Is told of bytes that the fit needs beyond its estimate, and may raise to refuse them.
        self.reserve: Callable[[int], object] = lambda _: None
        self._stopped = False
        self._deadline = math.inf

    def stop(self) -> None:
        self._stopped = True

    def limit_time(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def out_of_time(self) -> bool:
        """Whether the fit should wrap up with the best it has."""
        return time.monotonic() >= self._deadline

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Add the seconds that the block takes to `timings`."""
        began = time.perf_counter()
        yield
        self.timings[phase] = self.timings.get(phase, 0.0) + time.perf_counter() - began

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        """Publish progress, or raise StoppedError. Long work calls this several times a second."""
        if self._stopped:
            raise StoppedError
        self.progress = Progress(stage, iteration, objective)

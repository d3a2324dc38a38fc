"""The link between a running fit and whoever waits for it."""

import math
import time
from typing import NamedTuple

from algorithms.core.errors import StoppedError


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

    def report(
        self, stage: str, iteration: int | None = None, objective: float | None = None
    ) -> None:
        """Publish progress, or raise StoppedError. Long work calls this several times a second."""
        if self._stopped:
            raise StoppedError
        self.progress = Progress(stage, iteration, objective)

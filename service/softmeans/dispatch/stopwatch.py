"""Where a request's time went."""

import time
from collections.abc import Mapping


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.restart()

    def restart(self) -> None:
        """Count the time since the last lap for no stage."""
        self._mark = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Count the time since the last lap for `stage`."""
        now = time.perf_counter()
        self.add({stage: now - self._mark})
        self._mark = now

    def add(self, stages: Mapping[str, float]) -> None:
        for stage, seconds in stages.items():
            self.seconds[stage] = self.seconds.get(stage, 0) + seconds

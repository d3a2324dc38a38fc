"""What the processes of one `softmeans serve --processes N` share, through a folder."""

import mmap
import os
from pathlib import Path

from softmeans.errors import ConflictError
from softmeans.jobs.disk import FileLock
from softmeans.jobs.memory import Tally

# The supervisor can be told to start a process before it stops another, or to add more.
_SPARE_SLOTS = 16


class ProcessGroup:
    """Each process writes only its own slot of the counters, so none can die holding a lock."""

    def __init__(self, folder: Path, size: int) -> None:
        self._size = size
        slots = size + _SPARE_SLOTS
        alone = FileLock(folder / "joining", wait=60)
        try:
            with (folder / "counters").open("a+b") as file:
                if not file.tell():
                    file.write(bytes(8 * (3 * slots + 1)))
                    file.flush()
                counters = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
            taken, self._pids, self._ready = (counters[n * slots :][:slots] for n in range(3))
            for slot, pid in enumerate(self._pids):
                if pid and FileLock.is_abandoned(folder / f"slot-{slot}"):
                    taken[slot] = self._pids[slot] = 0
            if 0 not in self._pids:
                raise ConflictError("too_many_processes", f"At most {slots} processes can run.")
            self._slot = self._pids.tolist().index(0)
            self._lock = FileLock(folder / f"slot-{self._slot}")
            self._pids[self._slot] = os.getpid()
        finally:
            alone.release()
        self.tally = Tally(taken, counters[-1:], self._slot)

    @property
    def pids(self) -> dict[int, int]:
        return {slot: pid for slot, pid in enumerate(self._pids) if pid}

    @property
    def is_ready(self) -> bool:
        """It stays so while a process is replaced, since the others go on answering."""
        return sum(self._ready) >= self._size

    def mark_ready(self) -> None:
        self._ready[self._slot] = 1

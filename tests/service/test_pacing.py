"""Work that takes turns holds nobody back once it is slow, or waits for the disk."""

import asyncio
import threading

import pytest

from softmeans.api.node import Pacer
from softmeans.jobs import disk


@pytest.mark.parametrize("turn_seconds", [0.01, 600], ids=["slow", "flushing"])
def test_later_work_starts_before_earlier_work_ends(turn_seconds, monkeypatch):
    second_ran = threading.Event()

    def wait_for_second(*_):
        assert second_ran.wait(30)

    monkeypatch.setattr(disk, "flush_file", wait_for_second)
    first = disk.GroupFlush("log") if turn_seconds == 600 else wait_for_second

    async def both():
        pacer = Pacer(1, turn_seconds)
        await asyncio.gather(pacer.run(first), pacer.run(second_ran.set))

    asyncio.run(both())

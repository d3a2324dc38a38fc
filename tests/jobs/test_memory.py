"""The memory budget: who waits, who is refused, and what gives way."""

import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from softmeans.errors import OverloadedError, TooLargeError
from softmeans.jobs.memory import MemoryBudget, Reservation, private_bytes
from tests.servers import eventually


@pytest.fixture
def budget():
    return MemoryBudget(1000)


def holding(budget, size):
    held = Reservation(budget)
    held.add(size)
    return held


def test_a_request_waits_for_room_unless_there_can_be_none(budget):
    with pytest.raises(TooLargeError):
        holding(budget, 901)
    with ThreadPoolExecutor(1) as pool:
        with holding(budget, 900):
            waiting = pool.submit(holding, budget, 500)
            eventually(lambda: budget.is_short)
            assert holding(budget, 20).size == 20
            assert not waiting.done()
        assert waiting.result().size == 500
    assert budget.taken == 520


def test_of_two_requests_that_would_wait_for_each_other_one_is_refused(budget):
    first, second = holding(budget, 400), holding(budget, 400)
    with ThreadPoolExecutor(1) as pool:
        growing = pool.submit(first.grow_to, 800)
        eventually(lambda: budget.is_short)
        with second, pytest.raises(OverloadedError):
            second.grow_to(800)
        growing.result()
    assert budget.taken == 800


def test_the_cache_is_bounded_by_bytes_and_gives_way_to_work(budget):
    cache = budget.cache
    assert not cache.put("huge", "value", 501)
    for key in "abc":
        assert cache.put(key, key, 200)
        cache.get("a")
    assert ([key for key, _ in cache.items()], budget.taken) == (["c", "a"], 400)
    with holding(budget, 600):
        assert (cache.get("c"), cache.get("a")) == (None, "a")
    assert budget.taken == 200


def test_what_is_mapped_takes_no_memory():
    mapped = np.frombuffer(mmap.mmap(-1, 80_000)).reshape(100, 100)
    assert private_bytes({"rows": mapped[1:]}) < 1000
    assert 80_000 <= private_bytes({"rows": mapped.copy()}) < 81_000
    assert 320_000 <= private_bytes({"rows": mapped.tolist()}) < 340_000

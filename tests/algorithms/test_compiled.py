"""Compiled code means what its source says, and its cache can never make it fail."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from softmeans_algorithms.core import code_cache
from softmeans_algorithms.core.code_cache import cache_folder, cached, on_compiling
from softmeans_algorithms.core.compiled import kernel


def double(value):
    return 2 * value


def compilations():
    """How many a process that has just started needs."""
    told = []
    with on_compiling(lambda: told.append(True)):
        assert kernel(double)(21) == 42
    return len(told)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert (compilations(), compilations()) == (1, 0)
    return tmp_path / "softmeans"


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-30], lambda old: old[:150] + bytes(50) + old[200:]],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_again_once(cache, damage):
    (file,) = cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_the_code_of_another_signature_is_not_run(cache):
    (whole,) = cache.iterdir()
    assert kernel(double)(0.25) == 0.5
    (fractional,) = set(cache.iterdir()) - {whole}
    fractional.replace(whole)
    assert compilations() == 1


def test_kernels_run_with_nowhere_to_cache_them(tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"  # Not even root can make a folder where there is a file.
    blocked.touch()
    monkeypatch.setattr(code_cache, "__file__", str(tmp_path / "code_cache.py"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    monkeypatch.setenv("HOME", str(blocked))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert (compilations(), compilations()) == (1, 1)


def test_code_that_another_is_compiling_is_waited_for(cache):
    begun, missed = threading.Event(), threading.Event()

    def slowly():
        begun.set()
        missed.wait()
        return "first"

    other = threading.Thread(target=cached, args=("shared", slowly))
    other.start()
    begun.wait()
    with on_compiling(missed.set):
        assert cached("shared", lambda: "second") == "first"
    other.join()


def test_the_claim_of_a_process_that_died_is_passed_over(cache):
    claim = cache_folder() / "shared.claim"
    claim.touch()
    os.utime(claim, (0, 0))
    assert cached("shared", lambda: "mine") == "mine"
    assert not claim.exists()


def test_a_cached_kernel_brings_its_subroutines_and_follows_their_edits(tmp_path):
    decorators = "from softmeans_algorithms.core.compiled import kernel, subroutine\n"
    outer = "from softmeans_inner import inner\n@kernel\ndef outer(x): return inner(x) + 1\n"
    (tmp_path / "outer.py").write_text(f"{decorators}{outer}print(outer(5))")

    def run(factor):
        inner = f"@subroutine\ndef inner(x): return {factor} * x"
        (tmp_path / "softmeans_inner.py").write_text(decorators + inner)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        printed = subprocess.check_output(
            [sys.executable, "-B", tmp_path / "outer.py"], env=environment
        )
        return int(printed), len(list(Path(tmp_path, "softmeans").iterdir()))

    assert [run(2), run(2), run(3)] == [(11, 2), (11, 2), (16, 4)]


def test_a_kernel_keeps_no_array_that_it_was_given_or_made():
    @kernel
    def reversed_copy(values):
        made = np.empty(len(values))
        for i, value in enumerate(values[::-1]):
            made[i] = value
        return made

    values = np.arange(3.0)
    before, made = sys.getrefcount(values), reversed_copy(values)
    assert made.tolist() == [2, 1, 0]
    assert (sys.getrefcount(values), made.base.refcount) == (before, 1)


def test_the_stand_ins_answer_as_numpy_and_python_do():
    @kernel
    def use(like, size):
        made = np.zeros((size, 2), np.int32), np.empty(size, like.dtype), np.zeros(size)
        return made, (min(size, 2.5), max(1, size, 2), min(np.nan, 1.0), max(1.0, np.nan))

    (whole, single, double), extremes = use(np.empty(0, np.float32), 3)
    np.testing.assert_array_equal(whole, np.zeros((3, 2), np.int32), strict=True)
    np.testing.assert_array_equal(double, np.zeros(3), strict=True)
    assert (single.shape, single.dtype) == ((3,), np.float32)
    np.testing.assert_array_equal(extremes, [2.5, 3, np.nan, 1.0])
    with pytest.raises(ValueError, match="negative dimensions"):
        use(single, -1)


@pytest.mark.parametrize("order", "CF")
def test_cells_are_indexed_as_numpy_does(order):
    def shuffle(cells, small):
        cells[-1, small, np.uint64(3)] = cells[0, -2, -1] + 0.75
        cells[1, 0][-3] = cells[1][small][0]

    expected = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    found = expected.copy(order)
    shuffle(expected, np.int8(-1))
    kernel(shuffle)(found, np.int8(-1))
    np.testing.assert_array_equal(found, expected)

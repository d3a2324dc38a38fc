"""The cache of machine code saves time, and can never make a kernel fail."""

import numba
import pytest

from softmeans_algorithms.core.compiled import kernel


def double(value):
    return 2 * value


def compilations():
    """How many a process that has just started needs."""
    fresh = kernel(double)
    assert fresh(21) == 42
    return sum(fresh.stats.cache_misses.values())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert (compilations(), compilations()) == (1, 0)
    return tmp_path / "softmeans"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-30], lambda old: old[:150] + bytes(50) + old[200:]],
    ids=["emptied", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_again_once(cache, suffix, damage):
    (file,) = cache.glob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_the_code_of_another_signature_is_not_run(cache):
    kernel(double)(0.5)
    first, second = sorted(cache.glob("*.nbc"))
    second.replace(first)
    assert compilations() == 1


def test_kernels_run_with_nowhere_to_cache_them(tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"  # Not even root can make a folder where there is a file.
    blocked.touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(blocked))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    source, module = tmp_path / "installed.py", {"__name__": __name__}
    source.write_text("def triple(value): return 3 * value")
    exec(compile(source.read_text(), source, "exec"), module)
    assert kernel(module["triple"])(2) == 6

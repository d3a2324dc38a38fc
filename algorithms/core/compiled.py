"""The decorators for compiled code, and where its machine code is cached."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Only the fast-math flags that leave NaN and infinity alone. Reordering lets sums vectorise; the
# order is fixed at compile time, so results still repeat to the bit.
_FLAGS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_SHARED_SOURCES = Path(__file__).parent


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, numba.njit(nogil=True, cache=True, **_FLAGS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It may be passed to another as an argument."""
    return cast(Function, register_jitable(**_FLAGS)(function))


def inlined(function: Function) -> Function:
    """A subroutine for inner loops. It counts no references, so it must not return an array."""
    return cast(Function, register_jitable(forceinline=True, _nrt=False, **_FLAGS)(function))


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


class _Locator:
    """Mends two habits of numba's cache.

    It watches only a kernel's own file, so a change to a subroutine or constant elsewhere would
    leave stale machine code; and it ignores a read-only cache, such as a container image's.
    """

    _py_file: str
    _lineno: int

    def get_disambiguator(self) -> str:
        # In the file's name, since an older release's index may not even unpickle.
        folders = Path(self._py_file).parent, _SHARED_SOURCES
        return "-".join([str(self._lineno), *map(_fingerprint, folders)])


class ConfiguredLocator(_Locator, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)


class InTreeLocator(_Locator, caching.InTreeCacheLocator):  # type: ignore[misc]
    pass


class UserWideLocator(_Locator, caching.UserWideCacheLocator):  # type: ignore[misc]
    pass


os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = ",".join(
    f"{__name__}.{locator.__name__}"
    for locator in (ConfiguredLocator, InTreeLocator, UserWideLocator)
)
numba.core.config.reload_config()

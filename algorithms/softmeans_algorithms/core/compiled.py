"""The decorators for compiled code, and where its machine code is cached."""

import functools
import hashlib
import inspect
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Only the fast-math flags that leave NaN and infinity alone. Reordering lets sums vectorise; the
# order is fixed at compile time, so results still repeat to the bit.
_FLAGS = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,  # It would be a second copy of the code, which nothing calls.
}
_OWN_IMPORT = re.compile(rb"^from (softmeans[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_FLAGS)(function)
    dispatcher._cache = _KernelCache(function)  # As `cache=True` does, with our own locators.
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It may be passed to another as an argument."""
    return cast(Function, register_jitable(pipeline_class=_Unfinished, **_FLAGS)(function))


def inlined(function: Function) -> Function:
    """A subroutine for inner loops. It counts no references, so it must not return an array."""
    flags = {"forceinline": True, "_nrt": False, "pipeline_class": _Unfinished, **_FLAGS}
    return cast(Function, register_jitable(**flags)(function))


class _Unfinished(compiler.Compiler):  # type: ignore[misc]
    """Stops at a subroutine's LLVM code, which each kernel that calls it copies and compiles.

    numba would also optimise it and make machine code that never runs, at every level of nesting.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "subroutine")


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    # With no machine code, there is nowhere to note the Python environment, which none of ours use.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@functools.cache
def _sources(file: str) -> frozenset[bytes]:
    """The digests of a module's source, and of all the modules of ours that it draws on."""
    source = Path(file).read_bytes()
    imported = (inspect.getfile(sys.modules[name.decode()]) for name in _OWN_IMPORT.findall(source))
    return frozenset([hashlib.sha256(source).digest()]).union(*map(_sources, imported))


class _Locator:
    """Corrects two faults of numba's cache.

    It watches only a kernel's own file, so a change to a subroutine or constant elsewhere would
    leave stale machine code; and it ignores a read-only cache, such as a container image's.
    """

    _py_file: str
    _lineno: int

    def get_disambiguator(self) -> str:
        # In the file's name, since an older release's index may not even unpickle.
        fingerprint = hashlib.sha256(b"".join(sorted(_sources(self._py_file))))
        return f"{self._lineno}-{fingerprint.hexdigest()[:16]}"


class _ConfiguredLocator(_Locator, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        # Names carry their sources' fingerprints, so installations can share one folder.
        return "softmeans"

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)


class _InTreeLocator(_Locator, caching.InTreeCacheLocator):  # type: ignore[misc]
    pass


class _UserWideLocator(_Locator, caching.UserWideCacheLocator):  # type: ignore[misc]
    pass


class _ReadOnlyLocator(_InTreeLocator):
    """The last resort, where nothing is writable: use what was installed, compile the rest."""

    def ensure_cache_path(self) -> None:
        pass


class _KernelCacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ConfiguredLocator, _InTreeLocator, _UserWideLocator, _ReadOnlyLocator)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """A file that is damaged, or cannot be written, costs a compilation and no more."""

    def load(self, key: object) -> object:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            # Two processes that save different signatures at once can pick the same file name.
            saved_key, data = super().load(key)
            return data if saved_key == key else None
        return None

    def save(self, key: object, data: object) -> None:
        super().save(key, (key, data))

    def _load_index(self) -> object:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _dump(self, value: object) -> bytes:
        return pickle.dumps(_Checksummed(super()._dump(value)))


class _Checksummed(bytes):
    """A pickle that is checked as it is loaded, since damaged machine code would still run."""

    def __reduce__(self) -> tuple[object, ...]:
        return _load_checked, (bytes(self), zlib.crc32(self))


def _load_checked(pickled: bytes, checksum: int) -> object:
    if zlib.crc32(pickled) != checksum:
        raise pickle.UnpicklingError
    return pickle.loads(pickled)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _KernelCacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)

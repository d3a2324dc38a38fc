"""The decorators for compiled code. Each function is compiled when it is first called, and cached.

Compiled code passes its arguments by position, and has no closures or comprehensions.
"""

import functools
import gc
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import llvmlite
import numba
from numba import types
from numba.core.compiler import compile_result
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from softmeans_algorithms.core.code_cache import cached, sources_of
from softmeans_algorithms.core.compiler import OPTIONS, TARGET, Code, Form, build, load

Function = TypeVar("Function", bound=Callable[..., Any])

_VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and kernels may. It releases the GIL."""
    return cast(Function, _Kernel(function))


def subroutine(function: Function) -> Function:
    """Compile a function that kernels call. It may be passed to another as an argument."""
    _Routine(function, Form.SUBROUTINE)
    return function


def inlined(function: Function) -> Function:
    """A subroutine for inner loops, which is compiled again as part of each caller.

    It counts no references, so it must not make or return an array.
    """
    _Routine(function, Form.INLINED)
    return function


class _Routine:
    """Tells numba how compiled code calls a function, and has its code for any arguments."""

    def __init__(self, function: Callable[..., Any], form: Form) -> None:
        self._function, self._form = function, form
        self._sources = sources_of(inspect.getfile(function))
        self.code = code = functools.cache(self._find)

        class Template(AbstractTemplate):  # type: ignore[misc]
            key = function

            def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
                return None if keywords else code(arguments).descriptor.restype(*arguments)

        def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            callee = code(signature.args)
            context.add_linking_libs([callee])
            return context.call_internal(builder, callee.descriptor, signature, arguments)

        self.type = types.Function(Template)
        infer_global(function, self.type)
        lower_builtin(function, types.VarArg(types.Any))(call)

    def _find(self, arguments: tuple[Any, ...]) -> Code:
        function = self._function
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        key = (name, sorted(self._sources), _VERSIONS, TARGET, [*map(_spelled, arguments)])
        tag = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        if any(isinstance(argument, types.Function) for argument in arguments):
            # Its key knows nothing of those functions' sources, but its caller's key does.
            return build(function, arguments, max(self._form, Form.COPIED), tag)
        return cached(f"{name}-{tag}", lambda: build(function, arguments, self._form, tag))


def _spelled(kind: Any) -> object:
    """A type's own name leaves out a named tuple's module and fields."""
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class, kind.fields, [*map(_spelled, kind)]
    return [*map(_spelled, kind)] if isinstance(kind, types.BaseTuple) else kind.name


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Searching the compiler's millions of objects for garbage would take a sixth of the time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """numba's dispatcher, which finds the code for a call's types, with our code in it."""

    _numba_type_ = None

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=OPTIONS)
        self._routine = _Routine(function, Form.KERNEL)
        self._numba_type_ = self._routine.type

    def compile(self, arguments: tuple[Any, ...]) -> Any:
        with global_compiler_lock, _collector_paused():
            if arguments not in self.overloads:
                code = self._routine.code(arguments)
                signature = code.descriptor.restype(*arguments)
                self.add_overload(
                    compile_result(signature=signature, entry_point=load(code), objectmode=False)
                )
            return self.overloads[arguments].entry_point

    def __reduce__(self) -> str:
        return str(self.__qualname__)  # By name, as any function is pickled.

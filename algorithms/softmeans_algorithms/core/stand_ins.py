"""`np.empty`, `np.zeros`, `min` and `max` as our compiled code sees them.

numba wraps each in a Python function, which it compiles in full for every way of calling it, in
every process. These emit the same instructions in place.
"""

import operator
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    names = _BUILTINS | function.__globals__ | {"np": _numpy}
    return FunctionType(function.__code__, names, closure=function.__closure__)


def _allocation(zeroed: bool) -> Any:
    def typed(_: Any, shape: Any, dtype: Any = None) -> Any:
        from numba.np import arrayobj  # Slow to import, and a cached kernel has no need of it.

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            sizes = arrayobj._parse_shape(context, builder, shape, arguments[0])
            array = arrayobj._empty_nd_impl(context, builder, signature.return_type, sizes)
            if zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        number = types.float64 if dtype is None else parse_dtype(dtype)
        return types.Array(number, parse_shape(shape), "C")(shape, dtype or types.none), emit

    return intrinsic(typed)


def _extreme(beats: Callable[..., Any]) -> Any:
    def typed(typing: Any, *numbers: Any) -> Any:
        from numba.cpython.builtins import do_minmax

        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            return do_minmax(context, builder, numbers, values, beats)

        kind = typing.unify_types(*numbers)
        is_scalar = isinstance(kind, types.Number | types.Boolean)
        return (kind(types.StarArgTuple.from_types(numbers)), emit) if is_scalar else None

    return intrinsic(typed)


_numpy = ModuleType("numpy")
vars(_numpy).update(vars(np), empty=_allocation(zeroed=False), zeros=_allocation(zeroed=True))
_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}

"""Shorter ways from numba's code to LLVM's. Each means the same, and compiles sooner."""

import operator
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic


class LeanLower(Lower):  # type: ignore[misc]
    """Leaves out instructions that LLVM would spend long removing."""

    def lower_assign(self, kind: Any, step: Any) -> Any:
        if self._is_borrowed(step.target.name):
            given = self.fndesc.argtypes[step.value.index]
            return self.context.cast(self.builder, self.fnargs[step.value.index], given, kind)
        return super().lower_assign(kind, step)

    def delvar(self, name: str) -> None:
        # numba clears every variable after its last use, though only counted ones need it.
        is_counted = self.context.enable_nrt and _is_counted(self.context, self.typeof(name))
        if is_counted and not self._is_borrowed(name):
            super().delvar(name)

    def lower_getitem(self, kind: Any, step: Any, array: Any, index: Any, signature: Any) -> Any:
        if cell := self._cell(array, index):
            number = self.builder.load(cell)
            return self.context.cast(self.builder, number, signature.return_type, kind)
        return super().lower_getitem(kind, step, array, index, signature)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if cell := self._cell(array, index):
            kinds = self.typeof(value.name), self.typeof(array.name).dtype
            number = self.context.cast(self.builder, self.loadvar(value.name), *kinds)
            return self.builder.store(number, cell)
        return super().lower_setitem(array, index, value, signature)

    def _is_borrowed(self, name: str) -> bool:
        """An argument, which its caller keeps alive."""
        return [*map(type, self.func_ir._definitions[name])] == [ir.Arg]

    def _cell(self, array: Any, index: Any) -> Any:
        """Where `array[index]` is, if it is a number in a plain array. numba copies the header."""
        kind, at, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        kinds = at.types if isinstance(at, types.BaseTuple) else (at,)
        is_plain = isinstance(kind, types.Array) and kind.layout == "C" and kind.aligned
        if not (is_plain and kind.dtype in types.number_domain) or self.context.enable_boundscheck:
            return None
        if len(kinds) != kind.ndim or not all(isinstance(each, types.Integer) for each in kinds):
            return None
        fields, header = self.context.data_model_manager[kind], self.loadvar(array.name)
        shape, given = fields.get(builder, header, "shape"), self.loadvar(index.name)
        indices = [given] if at in kinds else cgutils.unpack_tuple(builder, given)
        place = cgutils.intp_t(0)
        for axis, each in enumerate(kinds):
            i = self.context.cast(builder, indices[axis], each, types.intp)
            size = builder.extract_value(shape, axis)
            if each.signed:
                i = builder.select(cgutils.is_neg_int(builder, i), builder.add(i, size), i)
            place = builder.add(builder.mul(place, size), i) if axis else i
        return builder.gep(fields.get(builder, header, "data"), [place])


def makes_arrays(state: Any) -> bool:
    """If not, all that it touches is its caller's to keep alive, so it need count no references."""
    return _is_counted(state.targetctx, state.return_type) or any(
        _is_counted(state.targetctx, call.return_type)
        for step, call in state.calltypes.items()
        if call and isinstance(step, ir.Expr) and step.op in ("call", "binop", "unary")
    )


def _is_counted(context: Any, kind: Any) -> bool:
    return bool(context.data_model_manager[kind].contains_nrt_meminfo())


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with an `np.empty`, `np.zeros`, `min` and `max` that are emitted in place.

    numba's own are Python functions, compiled in full for each way of calling them.
    """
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

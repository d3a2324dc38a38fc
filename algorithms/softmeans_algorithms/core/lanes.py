"""`Lanes`: one number from each of several rows, held in vector registers.

Kernels use it like a float, with + − × ÷ and plain floats on either side. numba's own vectoriser
keeps running sums in memory when the loop over columns is the inner one, and cannot vectorise
`pow`; written with lanes, the same loops run near the processor's limit. LLVM maps the type to
whatever registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

Lanes: TypeAlias = Any
_Emit: TypeAlias = Callable[..., ir.Value]

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(first, _DOUBLES.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return bool(kind == types.float64[:, ::1])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, matrix: Any, line: Any, start: Any) -> Any:
    """`matrix[line, start : start + LANES]`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_lanes(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, matrix: Any, line: Any, start: Any, lanes: Any) -> Any:
    """`matrix[line, start : start + LANES] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    signature = types.none(matrix, types.intp, types.intp, _lanes)
    return (signature, emit) if _is_matrix(matrix) else None


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, matrix: Any, line: Any, start: Any) -> Any:
    """Start bringing `matrix[line, start]` into cache. Harmless past the end of the matrix."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        reading, second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, reading, second_level, data)

    return (types.none(matrix, types.intp, types.intp), emit) if _is_matrix(matrix) else None


def _call(builder: Any, name: str, returned: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _widen(builder: Any, value: ir.Value) -> ir.Value:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(ir.Constant(_DOUBLES, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), 0)
    )


def _typed(emit: _Emit, *operands: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        return emit(builder, *(_widen(builder, argument) for argument in arguments))

    return _lanes(*(kind if kind == _lanes else types.float64 for kind in operands)), lower


def _unary(emit: _Emit) -> Any:
    return intrinsic(lambda _, x: _typed(emit, x))


def _arithmetic(instruction: str, *symbols: Callable[..., Any]) -> None:
    def emit(builder: Any, left: ir.Value, right: ir.Value) -> ir.Value:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    apply = intrinsic(lambda _, left, right: _typed(emit, left, right))
    for symbol in symbols:
        overload(symbol, inline="always")(
            lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None
        )


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv, operator.itruediv)


def _select_less(
    builder: Any, left: ir.Value, right: ir.Value, then: ir.Value, otherwise: ir.Value
) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@intrinsic  # type: ignore[untyped-decorator]
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` where left < right; `otherwise` elsewhere, and where either is NaN."""
    return _typed(_select_less, left, right, then, otherwise)


@intrinsic  # type: ignore[untyped-decorator]
def any_less(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        flags = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(_lanes, _lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def sum_of(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        name, zero = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()(0.0)
        total = _call(builder, name, zero.type, zero, *arguments)
        total.fastmath.add("reassoc")  # Or the lanes are added one after another.
        return total

    return types.float64(_lanes), emit


def _shift(direction: str) -> _Emit:
    def emit(builder: Any, lanes: ir.Value) -> ir.Value:
        bits = builder.bitcast(lanes, _BITS)
        shifted = getattr(builder, direction)(bits, ir.Constant(_BITS, _MANTISSA_BITS))
        return builder.bitcast(shifted, _DOUBLES)

    return emit


def _flip_bits(builder: Any, left: ir.Value, right: ir.Value) -> ir.Value:
    flipped = builder.xor(builder.bitcast(left, _BITS), builder.bitcast(right, _BITS))
    return builder.bitcast(flipped, _DOUBLES)


fill = _unary(lambda _, lanes: lanes)
square_root = _unary(lambda builder, x: _call(builder, f"llvm.sqrt.v{LANES}f64", _DOUBLES, x))

# Raw bits, from which powers.py takes floats apart and builds them.
exponent_to_low_bits = _unary(_shift("lshr"))
low_bits_to_exponent = _unary(_shift("shl"))
exclusive_or = intrinsic(lambda _, left, right: _typed(_flip_bits, left, right))

"""SIMD for kernels: `Lanes` holds one number from each of several rows, in vector registers.

Kernels use it like a float, with + − × ÷ and plain floats on either side. numba's own vectoriser
keeps running sums in memory when the loop over columns is the inner one, and cannot vectorise
`pow`; written with lanes, the same loops run near the processor's limit. LLVM maps the type to
whatever registers the machine has. Lanes are doubles, even when a matrix of singles holds them.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

from softmeans_algorithms.core.compiled import inlined

LANES = 16

Lanes: TypeAlias = Any
_Emit: TypeAlias = Callable[..., ir.Value]

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52

_LARGEST_WHOLE_EXPONENT = 4096
_WHOLE = 2.0**52  # From here up, a float's low bits are a whole number.
_EXPONENT_BIAS = 1023.0
_SMALLEST_LOG = -1000.0


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def is_matrix(kind: Any) -> bool:
    return kind in (types.float64[:, ::1], types.float32[:, ::1])


def address(
    context: Any, builder: Any, kind: Any, matrix: Any, line: Any, start: Any, count: int = LANES
) -> ir.Value:
    """Where `matrix[line, start : start + count]` is."""
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, [line, start])
    vector = ir.VectorType(context.get_value_type(kind.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def in_precision(builder: Any, vector: ir.Value, number: ir.Type) -> ir.Value:
    if vector.type.element == number:
        return vector
    convert = builder.fpext if number == ir.DoubleType() else builder.fptrunc
    return convert(vector, ir.VectorType(number, vector.type.count))


def repeated(builder: Any, number: ir.Value, count: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(number.type, count), None)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), count), 0)
    return builder.shuffle_vector(first, first, everywhere)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, matrix: Any, line: Any, start: Any) -> Any:
    """`matrix[line, start : start + LANES]`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        stored = builder.load(address(context, builder, matrix, *arguments), align=4)
        return in_precision(builder, stored, ir.DoubleType())

    return (_lanes(matrix, types.intp, types.intp), emit) if is_matrix(matrix) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, matrix: Any, line: Any, start: Any, lanes: Any) -> Any:
    """`matrix[line, start : start + LANES] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = in_precision(builder, arguments[3], context.get_value_type(matrix.dtype))
        builder.store(stored, address(context, builder, matrix, *arguments[:3]), align=4)

    signature = types.none(matrix, types.intp, types.intp, _lanes)
    return (signature, emit) if is_matrix(matrix) else None


def emit_prefetch(context: Any, builder: Any, addresses: ir.Value) -> None:
    array = context.make_array(types.intp[::1])(context, builder, addresses)
    height = builder.load(array.data)
    is_above_floor = builder.icmp_signed(">", height, height.type(1))
    builder.store(builder.sub(height, builder.zext(is_above_floor, height.type)), array.data)
    cell = builder.inttoptr(builder.load(builder.gep(array.data, [height])), cgutils.voidptr_t)
    reading, second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), cell, reading, second_level, data)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, addresses: Any) -> Any:
    """Pop a stack of addresses, whose first entry is its height, and ask memory for that one.

    The bottom one stays, so it should be in cache. Any address is harmless.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(context, builder, *arguments)

    return types.none(types.intp[::1]), emit


@intrinsic  # type: ignore[untyped-decorator]
def is_single(_: Any, array: Any) -> Any:
    """Whether the array is of float32. This is known when compiling, unlike its `itemsize`."""
    answer = ir.IntType(1)(array.dtype == types.float32)
    return types.boolean(array), lambda *_: answer


def _call(builder: Any, name: str, returned: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _widen(builder: Any, value: ir.Value) -> ir.Value:
    return value if value.type == _DOUBLES else repeated(builder, value, LANES)


def _signature(*operands: Any) -> Any:
    return _lanes(*(kind if kind == _lanes else types.float64 for kind in operands))


def _typed(emit: _Emit, *operands: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        return emit(builder, *(_widen(builder, argument) for argument in arguments))

    return _signature(*operands), lower


def _unary(emit: _Emit) -> Any:
    return intrinsic(lambda _, x: _typed(emit, x))


def _arithmetic(instruction: str, *symbols: Callable[..., Any]) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> ir.Value:
        left, right = (_widen(builder, argument) for argument in arguments)
        return getattr(builder, instruction)(left, right, flags=("contract",))

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda a, b: _signature(a, b) if _lanes in (a, b) else None)
        for kinds in ((_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)):
            lower_builtin(symbol, *kinds)(emit)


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

# Raw bits, with which `log2` and `exp2` take floats apart and build them.
exponent_to_low_bits = _unary(_shift("lshr"))
low_bits_to_exponent = _unary(_shift("shl"))
exclusive_or = intrinsic(lambda _, left, right: _typed(_flip_bits, left, right))


def _coefficients(series: Chebyshev) -> tuple[float, ...]:
    return tuple(series.convert(kind=Polynomial).coef[::-1].tolist())


# log2((1 + s) / (1 − s)) / s as a polynomial in s², for mantissas from √½ to √2; 2^f on ±½.
_LOG_SERIES = _coefficients(
    Chebyshev.interpolate(lambda z: 2 * np.arctanh(z**0.5) / z**0.5 / np.log(2), 5, [0, 0.0295])
)
_EXP_SERIES = _coefficients(Chebyshev.interpolate(np.exp2, 9, [-0.5, 0.5]))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = fill(coefficients[0])
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inlined
def log2(x: Lanes) -> Lanes:
    biased = exponent_to_low_bits(x * 2.0**0.5)
    nearest_power = low_bits_to_exponent(biased)
    s = (x - nearest_power) / (x + nearest_power)
    exponent = exclusive_or(biased, _WHOLE) - (_WHOLE + _EXPONENT_BIAS)
    return exponent + s * _polynomial(_LOG_SERIES, s * s)


@inlined
def exp2(x: Lanes) -> Lanes:
    biased = x + (_WHOLE + _EXPONENT_BIAS)
    fraction = x - (biased - (_WHOLE + _EXPONENT_BIAS))
    value = low_bits_to_exponent(biased) * _polynomial(_EXP_SERIES, fraction)
    return if_less(_SMALLEST_LOG, x, value, 0.0)


@inlined
def power(base: Lanes, exponent: float) -> Lanes:
    """base^exponent, to about 1e-13, for a base from 0 to 1 and a positive exponent."""
    whole = int(exponent + 0.5)
    # 1 / (m − 1) misses a whole number by rounding when m is 4/3, say.
    if whole > _LARGEST_WHOLE_EXPONENT or abs(exponent - whole) > 1e-12:
        return if_less(0.0, base, exp2(log2(base) * exponent), 0.0)
    value = base
    whole -= 1
    while whole:
        if whole & 1:
            value *= base
        base *= base
        whole >>= 1
    return value

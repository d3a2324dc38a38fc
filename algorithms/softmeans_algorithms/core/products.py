"""The two matrix products of a pass, a block at a time, with the running sums in registers.

These are the micro-kernels of a BLAS (Goto and van de Geijn, 2008). A tile is already in cache and
laid out for them, so they skip the packing that takes a BLAS up to half of its time on such shapes.
Each works in the precision of its two factors, and gives double precision.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from softmeans_algorithms.core.lanes import (
    address,
    emit_prefetch,
    in_precision,
    is_matrix,
    repeated,
)

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# AVX-512 has twice as many registers as well as twice as wide, so twice as many lines fit in them.
VECTOR_BYTES, BLOCK_LINES = (64, 4) if "+avx512f" in _FEATURES else (32, 2)
BLOCK_VECTORS = 4

_INDEX = ir.IntType(64)


class _Matrix:
    """A matrix in the code that is being emitted. Lines past its last stand for the last."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: ir.Value) -> None:
        self._where, self._builder = (context, builder, kind, value), builder
        self.number = context.get_value_type(kind.dtype)
        self.per_vector = 8 * VECTOR_BYTES // kind.dtype.bitwidth
        shape = context.make_array(kind)(context, builder, value).shape
        self.lines = builder.extract_value(shape, 0)

    def block(self, first: ir.Value, count: int) -> list[ir.Value]:
        builder = self._builder
        lines = [builder.add(first, _INDEX(offset)) for offset in range(count)]
        last = builder.sub(self.lines, _INDEX(1))
        return [builder.select(self.has(line), line, last) for line in lines]

    def has(self, line: ir.Value) -> ir.Value:
        return self._builder.icmp_signed("<", line, self.lines)

    def pointer(self, line: ir.Value, start: ir.Value, count: int) -> ir.Value:
        return address(*self._where, line, start, count)

    def load(self, line: ir.Value, start: ir.Value, count: int) -> ir.Value:
        return self._builder.load(self.pointer(line, start, count), align=4)


def _summed_products(
    context: Any,
    builder: Any,
    ahead: ir.Value,
    stop: ir.Value,
    step: int,
    zeros: list[ir.Value],
    pairs: Callable[[ir.Value], list[tuple[ir.Value, ir.Value]]],
) -> list[ir.Value]:
    """Loop up to `stop`, adding the product of each pair of vectors to a sum of its own.

    A round takes about as long as memory does for a cache line, so each asks for one of `ahead`.
    """
    sums = [cgutils.alloca_once_value(builder, zero) for zero in zeros]
    with cgutils.for_range_slice(builder, _INDEX(0), stop, _INDEX(step)) as (position, _):
        emit_prefetch(context, builder, ahead)
        for total, (a, b) in zip(sums, pairs(position), strict=True):
            product = builder.fmul(a, b, flags=("contract",))
            builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
    return [builder.load(total) for total in sums]


def _picked(builder: Any, a: ir.Value, b: ir.Value, positions: range) -> ir.Value:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), list(positions))
    return builder.shuffle_vector(a, b, mask)


def _totals(builder: Any, vectors: list[ir.Value]) -> ir.Value:
    """One vector of each vector's total. Adding neighbours across two at a time wastes no lane."""
    count = len(vectors)
    while len(vectors) > 1 or vectors[0].type.count > count:
        lanes = min(len(vectors), 2) * vectors[0].type.count
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        if len(vectors) * vectors[0].type.count == count:  # Each lane is a whole total already.
            vectors = [_picked(builder, a, b, range(lanes)) for a, b in pairs]
        else:
            vectors = [
                builder.fadd(*(_picked(builder, a, b, range(odd, lanes, 2)) for odd in (0, 1)))
                for a, b in pairs
            ]
    return vectors[0]


def _product(emit_block: Callable[..., None], left: Any, right: Any, out: Any, indices: int) -> Any:
    """The intrinsic whose arguments are three matrices, `ahead`, and indices that begin with k."""
    if not (is_matrix(left) and right == left and out == types.float64[:, ::1]):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrices = [_Matrix(context, builder, signature.args[at], arguments[at]) for at in range(3)]
        summed = partial(_summed_products, context, builder, arguments[3])
        k, left = arguments[4], matrices[0]
        # The last block may need only half its lines.
        with builder.if_else(left.has(builder.add(k, _INDEX(BLOCK_LINES // 2)))) as branches:
            for branch, count in zip(branches, (BLOCK_LINES, BLOCK_LINES // 2), strict=True):
                with branch:
                    emit_block(builder, summed, left.block(k, count), *matrices, *arguments[4:])

    return types.none(left, right, out, types.intp[::1], *[types.intp] * indices), emit


@intrinsic  # type: ignore[untyped-decorator]
def multiply_block(_: Any, left: Any, right: Any, out: Any, ahead: Any, k: Any, i: Any) -> Any:
    """`out = left @ right`, on BLOCK_LINES lines from `k` and BLOCK_VECTORS vectors from `i`."""

    def emit(builder: Any, summed: Any, lines: list[ir.Value], *arguments: Any) -> None:
        left, right, out, _, start = arguments
        count = BLOCK_VECTORS * right.per_vector

        def pairs(j: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
            strip = right.load(j, start, count)
            numbers = (builder.extract_element(left.load(k, j, 1), _INDEX(0)) for k in lines)
            return [(repeated(builder, number, count), strip) for number in numbers]

        zeros = [ir.Constant(ir.VectorType(right.number, count), None)] * len(lines)
        for line, total in zip(lines, summed(right.lines, 1, zeros, pairs), strict=True):
            doubles = in_precision(builder, total, out.number)
            builder.store(doubles, out.pointer(line, start, count), align=8)

    return _product(emit, left, right, out, indices=2)


@intrinsic  # type: ignore[untyped-decorator]
def add_dot_block(
    _: Any, left: Any, right: Any, out: Any, ahead: Any, k: Any, j: Any, rows: Any
) -> Any:
    """`out += left[:, :rows] @ right[:, :rows].T`, on BLOCK_LINES by BLOCK_VECTORS from k and j."""

    def emit(builder: Any, summed: Any, lines: list[ir.Value], *arguments: Any) -> None:
        left, right, out, k, j, rows = arguments
        count = right.per_vector
        others = [builder.add(j, _INDEX(offset)) for offset in range(BLOCK_VECTORS)]

        def pairs(i: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
            loaded = [right.load(line, i, count) for line in others]
            return [(a, b) for a in [left.load(line, i, count) for line in lines] for b in loaded]

        zeros = [ir.Constant(ir.VectorType(right.number, count), None)] * len(lines) * len(others)
        totals = _totals(builder, summed(rows, count, zeros, pairs))
        totals = in_precision(builder, totals, out.number)
        for offset, line in enumerate(lines):
            own = range(offset * BLOCK_VECTORS, (offset + 1) * BLOCK_VECTORS)
            with builder.if_then(left.has(builder.add(k, _INDEX(offset)))):
                before = out.load(line, j, BLOCK_VECTORS)
                after = builder.fadd(before, _picked(builder, totals, totals, own))
                builder.store(after, out.pointer(line, j, BLOCK_VECTORS), align=8)

    return _product(emit, left, right, out, indices=3)

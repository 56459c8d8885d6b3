"""Inner products of a few rows with a strip of other rows, summed in vector registers.

A strip holds its rows transposed: for each feature, `STRIP_BYTES` of values, one in each lane.
Unlike BLAS, these products skip the rows' zeros, and leave their result in the L1 cache.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import implements, inlined, vector_bytes

STRIP_BYTES = 256  # four AVX-512 registers, or eight of AVX2


@inlined
def lanes_of(array: Floats) -> int:
    """Return the number of rows in a strip of this array's type."""
    return STRIP_BYTES // array.itemsize


def multiply_dense(
    values: Floats,
    firsts: tuple[int, ...],
    masks: tuple[int, ...],
    strip: Floats,
    live: int,
    adds: bool,
    out: Floats,
) -> None:
    """Multiply the rows that begin at `values[firsts]` with `strip`, in at least `live` lanes.

    Only the features whose bits are set in the 64-bit `masks` count. Each row's products take up a
    strip's width of `out`, and replace what is there unless it `adds`.
    """
    lanes = lanes_of(strip)
    features = np.unpackbits(np.array(masks, "<u8").view(np.uint8), bitorder="little").nonzero()[0]
    vectors = strip[: len(strip) // lanes * lanes].reshape(-1, lanes)[features]
    for row, first in enumerate(firsts):
        own = out[row * lanes : (row + 1) * lanes]
        # `values` may be the first row of a matrix, and `first` may lie in a later one.
        flat = np.lib.stride_tricks.as_strided(values, (int(first) + 64 * len(masks),))
        own[:] = flat[int(first) + features] @ vectors + (own if adds else 0)


def multiply_sparse(
    values: Floats, indices: Indices, slots: Indices, strip: Floats, out: Floats
) -> None:
    """Multiply one sparse row with `strip`, which holds feature `f` in its row `slots[f]`."""
    lanes = lanes_of(strip)
    by_slot = strip[: len(strip) // lanes * lanes].reshape(-1, lanes)
    out[:lanes] = values @ by_slot[slots[indices]]


def add_scaled(tile: Floats, height: int, factors: Floats, out: Floats) -> None:
    """Add the first rows of `tile` to `out`, with each lane times its own factor."""
    lanes = lanes_of(tile)
    out[: height * lanes] += tile[: height * lanes] * np.tile(factors[:lanes], height)


@implements(multiply_dense, forceinline=True)
def _compiled_multiply_dense(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def multiply(
        _: Any, values: Any, firsts: Any, masks: Any, strip: Any, live: Any, adds: Any, out: Any
    ) -> tuple:
        return types.none(values, firsts, masks, strip, types.intp, types.boolean, out), _emit_dense

    return lambda *arguments: multiply(*arguments)


@implements(multiply_sparse, forceinline=True)
def _compiled_multiply_sparse(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def multiply(_: Any, values: Any, indices: Any, slots: Any, strip: Any, out: Any) -> tuple:
        return types.none(values, indices, slots, strip, out), _emit_sparse

    return lambda *arguments: multiply(*arguments)


@implements(add_scaled, forceinline=True)
def _compiled_add_scaled(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def add(_: Any, tile: Any, height: Any, factors: Any, out: Any) -> tuple:
        return types.none(tile, types.intp, factors, out), _emit_scaled

    return lambda *arguments: add(*arguments)


def _emit_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils

    tile, factors, out = (_array(context, builder, signature, arguments, k) for k in (0, 2, 3))
    strip, zero = _Accumulators(context, builder, signature, STRIP_BYTES), arguments[1].type(0)
    total, vector = strip.zeros(), strip.load(factors, zero, zero)
    with cgutils.for_range(builder, arguments[1]) as row:
        builder.store(strip.load(out, row.index, zero), total)
        strip.add_product(total, strip.load(tile, row.index, zero), vector)
        strip.store(total, out, row.index, zero)
    return context.get_dummy_value()


def _emit_dense(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils

    values, strip, out = (_array(context, builder, signature, arguments, k) for k in (0, 3, 6))
    _, firsts, masks, _, live, adds, _ = arguments
    rows = [builder.gep(values.data, [first]) for first in cgutils.unpack_tuple(builder, firsts)]

    def emit(size: int) -> None:
        tile = _Accumulators(context, builder, signature, size)
        with cgutils.for_range_slice(builder, live.type(0), live, live.type(tile.width)) as lanes:
            lane, sums = lanes[0], [tile.zeros() for _ in rows]
            for feature in _set_bits(builder, cgutils.unpack_tuple(builder, masks)):
                vector = tile.load(strip, feature, lane)
                for row, total in zip(rows, sums, strict=True):
                    tile.add(total, builder.load(builder.gep(row, [feature])), vector)
            with builder.if_then(adds):
                for row, total in enumerate(sums):
                    earlier = tile.load(out, live.type(row), lane)
                    builder.store(builder.fadd(builder.load(total), earlier), total)
            for row, total in enumerate(sums):
                tile.store(total, out, live.type(row), lane)

    # Six rows of a whole strip take 24 registers of AVX-512. Otherwise do a quarter at a time.
    if len(rows) == 1:
        emit(STRIP_BYTES)
    elif vector_bytes() < 64:
        emit(STRIP_BYTES // 4)
    else:
        half = live.type(4 * STRIP_BYTES // signature.args[0].dtype.bitwidth)
        with builder.if_else(builder.icmp_signed(">", live, half)) as branches:
            for branch, size in zip(branches, (STRIP_BYTES, STRIP_BYTES // 4), strict=True):
                with branch:
                    emit(size)
    return context.get_dummy_value()


def _set_bits(builder: Any, masks: list[Any]) -> Iterator[Any]:
    """Emit a loop over the set bits of each mask, and yield the bit's place within each loop."""
    from numba.core import cgutils

    for word, mask in enumerate(masks):
        rest = cgutils.alloca_once(builder, mask.type)
        builder.store(mask, rest)
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        bits = builder.load(rest)
        builder.cbranch(builder.icmp_unsigned("!=", bits, mask.type(0)), body, end)
        builder.position_at_end(body)
        builder.store(builder.and_(bits, builder.sub(bits, mask.type(1))), rest)
        yield builder.add(builder.cttz(bits, cgutils.true_bit), mask.type(64 * word))
        builder.branch(test)
        builder.position_at_end(end)


def _emit_sparse(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils

    values, indices, slots, strip, out = (
        _array(context, builder, signature, arguments, k) for k in range(5)
    )
    tile, index = _Accumulators(context, builder, signature, STRIP_BYTES), values.nitems.type
    total = tile.zeros()
    with cgutils.for_range(builder, values.nitems) as entry:
        feature = builder.zext(_item(builder, indices, entry.index), index)
        vector = tile.load(strip, builder.zext(_item(builder, slots, feature), index), index(0))
        tile.add(total, _item(builder, values, entry.index), vector)
    tile.store(total, out, index(0), index(0))
    return context.get_dummy_value()


class _Accumulators:
    """Emits LLVM's operations on vectors of `size` bytes, which it maps to several registers."""

    def __init__(self, context: Any, builder: Any, signature: Any, size: int) -> None:
        from llvmlite import ir

        real = signature.args[0].dtype
        self.builder, self.itemsize, self.word = builder, real.bitwidth // 8, ir.IntType(32)
        self.width = size // self.itemsize
        self.vector = ir.VectorType(context.get_value_type(real), self.width)
        self.first_lane = ir.VectorType(self.word, self.width)(None)

    def zeros(self) -> Any:
        from numba.core import cgutils

        return cgutils.alloca_once_value(self.builder, self.vector(None))

    def load(self, strip: Any, row: Any, lane: Any) -> Any:
        return self.builder.load(self._address(strip, row, lane), align=self.itemsize)

    def store(self, total: Any, out: Any, row: Any, lane: Any) -> None:
        address = self._address(out, row, lane)
        self.builder.store(self.builder.load(total), address, align=self.itemsize)

    def add(self, total: Any, scalar: Any, vector: Any) -> None:
        builder = self.builder
        scalar = builder.insert_element(self.vector(None), scalar, self.word(0))
        self.add_product(total, builder.shuffle_vector(scalar, scalar, self.first_lane), vector)

    def add_product(self, total: Any, first: Any, second: Any) -> None:
        builder = self.builder
        term = builder.fmul(first, second, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

    def _address(self, strip: Any, row: Any, lane: Any) -> Any:
        builder = self.builder
        place = builder.add(builder.mul(row, row.type(STRIP_BYTES // self.itemsize)), lane)
        return builder.bitcast(builder.gep(strip.data, [place]), self.vector.as_pointer())


def _array(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    return context.make_array(signature.args[position])(context, builder, arguments[position])


def _item(builder: Any, array: Any, place: Any) -> Any:
    return builder.load(builder.gep(array.data, [place]))

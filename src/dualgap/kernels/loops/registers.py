"""Inner products of a few rows with a strip of other rows, summed in vector registers.

A strip holds its rows transposed: for each feature, `STRIP_BYTES` of values, one in each lane.
Unlike BLAS, these products can skip a row's zeros, and leave their result in the L1 cache.
"""

from collections.abc import Callable
from typing import Any

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import implements, inlined, vector_bytes

STRIP_BYTES = 256  # four AVX-512 registers, or eight of AVX2


@inlined
def lanes_of(array: Floats) -> int:
    """Return the number of rows in a strip of this array's type."""
    return STRIP_BYTES // array.itemsize


def multiply_dense(
    values: Floats, firsts: tuple[int, ...], depth: int, strip: Floats, live: int, out: Floats
) -> None:
    """Multiply the rows that begin at `values[firsts]` with `strip`, in at least `live` lanes.

    Each row's products take up a strip's width of `out`.
    """
    lanes = lanes_of(strip)
    for row, first in enumerate(firsts):
        products = values[first : first + depth] @ strip[: depth * lanes].reshape(depth, lanes)
        out[row * lanes : (row + 1) * lanes] = products


def multiply_sparse(
    values: Floats, indices: Indices, slots: Indices, strip: Floats, out: Floats
) -> None:
    """Multiply one sparse row with `strip`, which holds feature `f` in its row `slots[f]`."""
    lanes = lanes_of(strip)
    by_slot = strip[: len(strip) // lanes * lanes].reshape(-1, lanes)
    out[:lanes] = values @ by_slot[slots[indices]]


@implements(multiply_dense, forceinline=True)
def _compiled_multiply_dense(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def multiply(
        _: Any, values: Any, firsts: Any, depth: Any, strip: Any, live: Any, out: Any
    ) -> tuple:
        return types.none(values, firsts, types.intp, strip, types.intp, out), _emit_dense

    return lambda *arguments: multiply(*arguments)


@implements(multiply_sparse, forceinline=True)
def _compiled_multiply_sparse(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def multiply(_: Any, values: Any, indices: Any, slots: Any, strip: Any, out: Any) -> tuple:
        return types.none(values, indices, slots, strip, out), _emit_sparse

    return lambda *arguments: multiply(*arguments)


def _emit_dense(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils

    values, strip, out = (_array(context, builder, signature, arguments, k) for k in (0, 3, 5))
    firsts, depth, live = cgutils.unpack_tuple(builder, arguments[1]), arguments[2], arguments[4]
    # Six rows of a whole strip take 24 registers of AVX-512. Other CPUs do a quarter at a time.
    is_whole = len(firsts) == 1 or vector_bytes() == 64
    tile = _Accumulators(context, builder, signature, STRIP_BYTES if is_whole else STRIP_BYTES // 4)
    with cgutils.for_range_slice(builder, live.type(0), live, live.type(tile.width)) as (lane, _):
        sums = [tile.zeros() for _ in firsts]
        with cgutils.for_range(builder, depth) as feature:
            vector = tile.load(strip, feature.index, lane)
            for first, total in zip(firsts, sums, strict=True):
                tile.add(total, _item(builder, values, builder.add(first, feature.index)), vector)
        for row, total in enumerate(sums):
            tile.store(total, out, live.type(row), lane)
    return context.get_dummy_value()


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
        repeated = builder.shuffle_vector(scalar, scalar, self.first_lane)
        term = builder.fmul(repeated, vector, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

    def _address(self, strip: Any, row: Any, lane: Any) -> Any:
        builder = self.builder
        place = builder.add(builder.mul(row, row.type(STRIP_BYTES // self.itemsize)), lane)
        return builder.bitcast(builder.gep(strip.data, [place]), self.vector.as_pointer())


def _array(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    return context.make_array(signature.args[position])(context, builder, arguments[position])


def _item(builder: Any, array: Any, place: Any) -> Any:
    return builder.load(builder.gep(array.data, [place]))

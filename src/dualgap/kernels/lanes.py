"""The product of a row's non-zero entries with a strip of columns, summed in vector registers.

One-hot and image data are mostly one value per feature, which centring turns to 0. BLAS cannot skip
those, and a plain loop would load and store its sums for every entry.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import implements, inner

STRIP_BYTES = 256  # four AVX-512 registers, or eight of AVX2


@inner
def new_strips(columns: int, features: int, model: Floats) -> Floats:
    """Return zeros as strips × features × lanes, in the type of `model`, for `columns` columns."""
    lanes = STRIP_BYTES // model.itemsize
    strips = -(-columns // lanes)
    memory = np.zeros((strips * features + 1) * lanes, model.dtype)
    skip = np.int64(-np.int64(memory.ctypes.data) % 64 // model.itemsize)  # to a cache line's start
    return memory[skip : skip + strips * features * lanes].reshape(strips, features, lanes)


def multiply_strip(
    values: Floats,
    features: Indices,
    first: int,
    last: int,
    strips: Floats,
    strip: int,
    out: Floats,
    place: int,
) -> None:
    """Multiply the entries `first:last` with one of `strips`, into `out` from `place` on."""
    out[place : place + strips.shape[2]] = values[first:last] @ strips[strip, features[first:last]]


@implements(multiply_strip)
def _compiled_multiply_strip(*_: Any) -> Callable[..., None]:
    from numba import extending, types

    @extending.intrinsic
    def in_registers(
        _: Any,
        values: Any,
        features: Any,
        first: Any,
        last: Any,
        strips: Any,
        strip: Any,
        out: Any,
        place: Any,
    ) -> tuple:
        index = types.intp
        return types.none(values, features, index, index, strips, index, out, index), _generate

    return lambda *arguments: in_registers(*arguments)


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the LLVM code of `multiply_strip`, with a strip's row as one vector."""
    from llvmlite import ir
    from numba.core import cgutils, types

    values, features, strips, out = (
        context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 1, 4, 6)
    )
    first, last, strip, place = (arguments[k] for k in (2, 3, 5, 7))
    real, index_type = signature.args[0].dtype, signature.args[1].dtype
    size, word = real.bitwidth // 8, ir.IntType(32)
    vector = ir.VectorType(context.get_value_type(real), STRIP_BYTES // size)
    rows = builder.bitcast(strips.data, vector.as_pointer())
    rows = builder.gep(rows, [builder.mul(strip, builder.extract_value(strips.shape, 1))])
    lane_zero = ir.VectorType(word, vector.count)(None)

    sums = cgutils.alloca_once_value(builder, vector(None))
    with cgutils.for_range(builder, last, first) as loop:
        feature = builder.load(builder.gep(features.data, [loop.index]))
        feature = context.cast(builder, feature, index_type, types.intp)
        row = builder.load(builder.gep(rows, [feature]), align=size)
        value = builder.load(builder.gep(values.data, [loop.index]))
        value = builder.insert_element(vector(None), value, word(0))
        term = builder.fmul(
            builder.shuffle_vector(value, value, lane_zero), row, flags=["contract"]
        )
        builder.store(builder.fadd(builder.load(sums), term, flags=["contract"]), sums)
    target = builder.bitcast(builder.gep(out.data, [place]), vector.as_pointer())
    builder.store(builder.load(sums), target, align=size)
    return context.get_dummy_value()

"""Rows as compiled code reads them: dense or sparse, float32 or float64, without a copy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import (
    Floats,
    IndexVector,
    Indices,
    RealMatrix,
    RealVector,
    Rows,
    UInt32Vector,
    UInt64Vector,
    spans,
)
from dualgap.core.compiled import compiled, implements, inlined
from dualgap.core.run import Run

TILE = 32_768  # entries that stay in the L2 cache while they are used again

# Numba tests a signed index for being negative, which keeps loops from vectorising. And it
# compiles a function again for each other kind of integer that it is given.
signed: Any = np.int64
unsigned: Any = np.uint64

NO_INDICES, NO_INDPTR = np.empty(0, np.uint32), np.empty(0, np.uint64)


class RowMatrix(NamedTuple):
    """Dense or CSR rows, as compiled code takes them. One type serves both, so it compiles once.

    Attributes
    ----------
    values : the stored entries, row after row. They may be the caller's: never write.
    indices, indptr : as in SciPy's CSR format; empty for dense rows
    """

    values: RealVector
    indices: UInt32Vector
    indptr: UInt64Vector
    n_rows: int
    n_features: int
    is_dense: bool

    @classmethod
    def of(cls, X: Rows) -> "RowMatrix":
        """Return a view of `X`, copying only the arrays whose layout or index type differs."""
        n_rows, n_features = map(int, X.shape)
        if isinstance(X, np.ndarray):
            return cls(X.ravel(), NO_INDICES, NO_INDPTR, n_rows, n_features, True)
        indices = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
        indptr = np.ascontiguousarray(X.indptr, np.int64).view(np.uint64)
        return cls(X.data.ravel(), indices, indptr, n_rows, n_features, False)


def prefetch_entry(array: np.ndarray, at: int) -> None:
    """In compiled code, ask the processor to cache `array.flat[at]`. Any `at` is safe."""


@implements(prefetch_entry, forceinline=True)
def _compiled_prefetch_entry(*_: Any) -> Callable[..., None]:
    from llvmlite import ir
    from numba import extending, types
    from numba.core.cgutils import int32_t, voidptr_t

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, *[int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], kind)
        builder.call(hint, [address, *map(int32_t, (0, 2, 1))])  # read, keep, data

    hint = extending.intrinsic(lambda _, array, at: (types.void(array, types.uint64), generate))
    return lambda *arguments: hint(*arguments)


@inlined
def extent(rows: RowMatrix, i: int) -> tuple[int, int]:
    """Return where row `i` begins and ends in `values`, as unsigned integers."""
    if rows.is_dense:
        first = unsigned(i) * unsigned(rows.n_features)
        return first, first + unsigned(rows.n_features)
    return rows.indptr[unsigned(i)], rows.indptr[unsigned(i) + unsigned(1)]


@inlined
def prefetch(rows: RowMatrix, i: int) -> None:
    """Start loading row `i`. In a random order, waiting for memory is most of a visit's cost."""
    first, last = extent(rows, i)
    last = min(last, first + unsigned(1024))  # by then, the processor's own prefetcher has started
    for at in range(first, last, unsigned(64 // rows.values.itemsize)):
        prefetch_entry(rows.values, at)
    if not rows.is_dense:
        for at in range(first, last, unsigned(16)):
            prefetch_entry(rows.indices, at)


def as_csr(values: Floats, indices: Indices, indptr: Indices, n_features: int) -> Rows:
    """Return CSR rows on these very arrays. SciPy's constructor would copy views and indices."""
    rows = sp.csr_array((len(indptr) - 1, n_features), dtype=values.dtype)
    rows.data, rows.indices, rows.indptr = values, indices, indptr
    return rows


def compress(X: Floats, run: Run) -> Rows:
    """Return dense rows as CSR, several times faster than SciPy does."""
    n_rows, n_features = X.shape
    tiles, indptr = spans(n_rows, 16 * TILE // n_features), np.zeros(n_rows + 1, np.int64)

    def tile(span: slice) -> Floats:
        return np.ascontiguousarray(X[span])

    run.map(lambda span: _count_nonzero(tile(span), indptr[1:][span]), tiles)
    np.cumsum(indptr, out=indptr)
    values, indices = np.empty(indptr[-1], X.dtype), np.empty(indptr[-1], np.uint32)

    def store(span: slice) -> None:
        _store_nonzero(tile(span), indptr[span], np.empty(n_features, np.uint32), values, indices)

    run.map(store, tiles)
    return as_csr(values, indices.view(np.int32), indptr, n_features)


@compiled
def _count_nonzero(X: RealMatrix, counts: IndexVector) -> None:
    for i in range(len(X)):
        count = 0
        for j in range(X.shape[1]):
            count += X[i, j] != 0
        counts[i] = count


@compiled
def _store_nonzero(
    X: RealMatrix,
    starts: IndexVector,
    found: UInt32Vector,
    values: RealVector,
    indices: UInt32Vector,
) -> None:
    """Write each row's entries from its start onward. `found` is scratch space for one row."""
    for i in range(len(X)):
        count, start = unsigned(0), unsigned(starts[i])
        for j in range(X.shape[1]):
            found[count] = j
            count += unsigned(X[i, j] != 0)
        for at in range(count):
            values[start + at], indices[start + at] = X[i, found[at]], found[at]

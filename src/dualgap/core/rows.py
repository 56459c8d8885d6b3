"""Rows as compiled code reads them: dense or sparse, float32 or float64, summed in float64.

Each row is read as `(x − centre, bias)`, without a copy: weights have one entry more than there
are features, and the last is the intercept.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.compiled import compiled, implements, inlined
from dualgap.core.run import Run

TILE = 32_768  # entries that stay in the L2 cache while they are used again

# Numba tests a signed index for being negative, which keeps loops from vectorising. And it
# compiles a function again for each other kind of integer that it is given.
signed: Any = np.int64
unsigned: Any = np.uint64


_NO_INDICES, _NO_INDPTR = np.empty(0, np.uint32), np.empty(0, np.uint64)


class RowMatrix(NamedTuple):
    """Dense or CSR rows, as compiled code takes them. One type serves both, so it compiles once.

    Attributes
    ----------
    values : the stored entries, row after row: flat, read-only, and float32 or float64
    indices, indptr : as in SciPy's CSR format, but uint32 and uint64; empty for dense rows
    """

    values: Floats
    indices: Indices
    indptr: Indices
    n_rows: int
    n_features: int
    is_dense: bool

    @classmethod
    def of(cls, X: Rows) -> "RowMatrix":
        """Return a view of `X`. Its values are copied only if they are not in C order."""
        n_rows, n_features = map(int, X.shape)
        if isinstance(X, np.ndarray):
            return cls(_frozen(X), _frozen(_NO_INDICES), _NO_INDPTR, n_rows, n_features, True)
        indices = _frozen(X.indices.astype(np.int32, copy=False).view(np.uint32))
        return cls(_frozen(X.data), indices, X.indptr.astype(np.uint64), n_rows, n_features, False)


class Packed(NamedTuple):
    """A `RowMatrix` whose rows are read as `(x − centre, bias)`."""

    values: Floats
    indices: Indices
    indptr: Indices
    n_rows: int
    n_features: int
    is_dense: bool
    centre: Floats  # not subtracted from sparse rows
    bias: float


def pack(X: Rows, centre: Floats, bias: float) -> Packed:
    """Return a view of `X`; only rows that are not in C order are copied."""
    return Packed(*RowMatrix.of(X), centre, bias)


def _frozen(array: np.ndarray) -> Any:
    """Return a flat, read-only view: Numba would compile again for each kind of array."""
    view = array.ravel()
    view.flags.writeable = False
    return view


def _fetch(array: np.ndarray, at: int) -> None:
    """In compiled code, ask the processor to bring `array[at]` into its cache."""


@implements(_fetch, forceinline=True, _nrt=False)
def _compiled_fetch(*_: Any) -> Callable[..., None]:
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
def extent(rows: RowMatrix | Packed, i: int) -> tuple[int, int]:
    """Return where row `i` begins and ends in `values`, as unsigned integers."""
    if rows.is_dense:
        first = unsigned(i) * unsigned(rows.n_features)
        return first, first + unsigned(rows.n_features)
    return rows.indptr[unsigned(i)], rows.indptr[unsigned(i) + unsigned(1)]


@inlined
def prefetch(rows: RowMatrix | Packed, i: int) -> None:
    """Start loading row `i`. In a random order, waiting for memory is most of a visit's cost."""
    first, last = extent(rows, i)
    last = min(last, first + unsigned(1024))  # by then, the processor's own prefetcher has started
    for at in range(first, last, unsigned(64 // rows.values.itemsize)):
        _fetch(rows.values, at)
    if not rows.is_dense:
        for at in range(first, last, unsigned(16)):
            _fetch(rows.indices, at)


@inlined
def length(rows: Packed, i: int) -> int:
    """Return the number of stored entries in row `i`."""
    return len(rows.centre) if rows.is_dense else signed(rows.indptr[i + 1] - rows.indptr[i])


@inlined
def dot(rows: Packed, i: int, W: Floats, k: int) -> float:
    """Return the product of row `i` and `W[k]`."""
    d = unsigned(len(rows.centre))
    total = 0.0
    if rows.is_dense:
        start = unsigned(i) * d
        for j in range(d):
            total += (rows.values[start + j] - rows.centre[j]) * W[k, j]
    else:
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            total += rows.values[at] * W[k, rows.indices[at]]
    return total + rows.bias * W[k, d]


@inlined
def add(rows: Packed, i: int, amount: float, W: Floats, k: int) -> None:
    """Add `amount` times the features of row `i` to `W[k]`, leaving the intercept alone."""
    d = unsigned(len(rows.centre))
    if rows.is_dense:
        start = unsigned(i) * d
        for j in range(d):
            W[k, j] += amount * (rows.values[start + j] - rows.centre[j])
    else:
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            W[k, rows.indices[at]] += amount * rows.values[at]


@inlined
def squared_norm(rows: Packed, i: int) -> float:
    """Return the sum of squares of the features of row `i`."""
    d = unsigned(len(rows.centre))
    total = 0.0
    if rows.is_dense:
        start = unsigned(i) * d
        for j in range(d):
            total += (rows.values[start + j] - rows.centre[j]) ** 2
    else:
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            total += np.float64(rows.values[at]) ** 2
    return total


@inlined
def copy_row(rows: Packed, i: int, tile: Floats, slot: int) -> None:
    """Write dense row `i`, with its bias, into `tile[slot]`."""
    d = unsigned(len(rows.centre))
    start = unsigned(i) * d
    for j in range(d):
        tile[slot, j] = rows.values[start + j] - rows.centre[j]
    tile[slot, d] = rows.bias


def compress(X: Floats, run: Run) -> Rows:
    """Return dense rows as CSR, several times faster than SciPy does."""
    tiles = spans(len(X), max(16 * TILE // X.shape[1], 1))
    counts = run.map(lambda at: _count_stored(_frozen(X[at]), X.shape[1]), tiles)
    starts = np.concatenate([[0], *counts]).cumsum()
    values, columns = np.empty(starts[-1], X.dtype), np.empty(starts[-1], np.int32)
    run.map(lambda at: _store(_frozen(X[at]), X.shape[1], starts[at], values, columns), tiles)
    return as_csr(values, columns, starts, X.shape[1])


def as_csr(values: Floats, columns: Indices, starts: Indices, features: int) -> Rows:
    """Return CSR rows on these very arrays. SciPy's constructor would copy views and indices."""
    rows = sp.csr_array((len(starts) - 1, features), dtype=values.dtype)
    rows.data, rows.indices, rows.indptr = values, columns, starts
    return rows


@compiled
def _count_stored(flat: Floats, features: int) -> Indices:
    counts = np.empty(len(flat) // features, np.int64)
    for i in range(len(counts)):
        count = 0
        for j in range(unsigned(features)):
            count += flat[unsigned(i * features) + j] != 0
        counts[i] = count
    return counts


@compiled
def _store(flat: Floats, features: int, starts: Indices, values: Floats, columns: Indices) -> None:
    found = np.empty(features + 1, np.uint32)
    for i in range(len(starts)):
        count, first, start = unsigned(0), unsigned(i * features), unsigned(starts[i])
        for j in range(unsigned(features)):
            found[count] = j
            count += unsigned(flat[first + j] != 0)
        for at in range(count):
            values[start + at], columns[start + at] = flat[first + found[at]], found[at]

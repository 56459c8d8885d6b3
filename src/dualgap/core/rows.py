"""Products with rows that are dense or sparse, float32 or float64, all summed in float64.

Each row is read as `(x − centre, bias)`, without a copy: weights have one entry more than there
are features, and the last is the intercept. Weights are laid out as parts × width × entries, and
whatever there is one of per row as parts × rows × width. Parts are independent problems.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import uint64, void
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from dualgap.core.arrays import Floats, Indices, Mask, Rows, spans
from dualgap.core.compiled import compiled, inner
from dualgap.core.run import Run

_TILE = 32_768  # entries that stay in the L2 cache while they are used again


inlined = register_jitable(forceinline=True, _nrt=False, error_model="numpy")
"""For compiled helpers that run once a row: a call and its reference counts cost more than they."""


class Packed(NamedTuple):
    """Rows as compiled code takes them. One type serves dense and sparse, so it compiles once."""

    values: Floats
    columns: Indices  # empty if dense
    starts: Indices  # empty if dense
    centre: Floats  # not subtracted from sparse rows
    bias: float
    size: int
    dense: bool


_NO_COLUMNS, _NO_STARTS = np.empty(0, np.uint32), np.empty(0, np.uint64)


def pack(X: Rows, centre: Floats, bias: float) -> Packed:
    """Return a view of `X`; only rows that are not in C order are copied."""
    dense = isinstance(X, np.ndarray)
    values = _frozen(X if dense else X.data)
    if dense:
        columns, starts = _NO_COLUMNS, _NO_STARTS
    else:
        columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
        starts = X.indptr.astype(np.uint64)
    return Packed(values, _frozen(columns), starts, centre, bias, X.shape[0], dense)


def _frozen(array: np.ndarray) -> Any:
    """Return a flat, read-only view: Numba would compile again for each kind of array."""
    view = array.ravel()
    view.flags.writeable = False
    return view


def _fetch(array: np.ndarray, at: int) -> None:
    """In compiled code, ask the processor to bring `array[at]` into its cache."""


@overload(_fetch, inline="always")
def _compiled_fetch(array: np.ndarray, at: int) -> Any:
    def fetch(array: np.ndarray, at: int) -> None:
        _fetch_instruction(array, at)

    return fetch


@intrinsic
def _fetch_instruction(context: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 2, 1))])  # read, keep, data

    return void(array, uint64), build


@inlined
def prefetch(rows: Packed, i: int) -> None:
    """Start loading row `i`. In a random order, waiting for memory is most of a visit's cost."""
    d = uint64(len(rows.centre))
    first = uint64(i) * d if rows.dense else rows.starts[i]
    size = d if rows.dense else rows.starts[i + 1] - first
    for at in range(first, first + min(size, uint64(1024)), uint64(64 // rows.values.itemsize)):
        _fetch(rows.values, at)
    for at in range(first, first + uint64(0 if rows.dense else size), uint64(16)):
        _fetch(rows.columns, at)


@inlined
def length(rows: Packed, i: int) -> int:
    """Return the number of stored entries in row `i`."""
    return len(rows.centre) if rows.dense else np.int64(rows.starts[i + 1] - rows.starts[i])


@inlined
def dot(rows: Packed, i: int, W: Floats, k: int) -> float:
    """Return the product of row `i` and `W[k]`."""
    d = uint64(len(rows.centre))
    total = 0.0
    if rows.dense:
        start = uint64(i) * d
        for j in range(d):
            total += (rows.values[start + j] - rows.centre[j]) * W[k, j]
    else:
        for at in range(rows.starts[i], rows.starts[i + 1]):
            total += rows.values[at] * W[k, rows.columns[at]]
    return total + rows.bias * W[k, d]


@inlined
def add(rows: Packed, i: int, amount: float, W: Floats, k: int) -> None:
    """Add `amount` times the features of row `i` to `W[k]`, leaving the intercept alone."""
    d = uint64(len(rows.centre))
    if rows.dense:
        start = uint64(i) * d
        for j in range(d):
            W[k, j] += amount * (rows.values[start + j] - rows.centre[j])
    else:
        for at in range(rows.starts[i], rows.starts[i + 1]):
            W[k, rows.columns[at]] += amount * rows.values[at]


@inlined
def squared_norm(rows: Packed, i: int) -> float:
    """Return the sum of squares of the features of row `i`."""
    d = uint64(len(rows.centre))
    total = 0.0
    if rows.dense:
        start = uint64(i) * d
        for j in range(d):
            total += (rows.values[start + j] - rows.centre[j]) ** 2
    else:
        for at in range(rows.starts[i], rows.starts[i + 1]):
            total += np.float64(rows.values[at]) ** 2
    return total


@inlined
def _copy_row(rows: Packed, i: int, tile: Floats, slot: int) -> None:
    d = uint64(len(rows.centre))
    start = uint64(i) * d
    for j in range(d):
        tile[slot, j] = rows.values[start + j] - rows.centre[j]
    tile[slot, d] = rows.bias


@compiled
def multiply(rows: Packed, W: Floats, live: Mask) -> Floats:
    """Return the scores of every row under the `live` parts of `W`, and 0 for the others."""
    parts, width, entries = W.shape
    scores = np.zeros((parts, rows.size, width))
    chosen = np.flatnonzero(live)
    if not rows.dense or len(chosen) * width < 3:
        for part in chosen:
            weights = W[part]
            for k in range(width):
                for i in range(rows.size):
                    scores[part, i, k] = dot(rows, i, weights, k)
        return scores
    stacked = np.empty((len(chosen) * width, entries))
    for at in range(len(stacked)):
        for j in range(entries):
            stacked[at, j] = W[chosen[at // width], at % width, j]
    step = min(max(_TILE // max(entries, len(stacked)), 8), rows.size)
    tile = np.zeros((step, entries))
    for first in range(0, rows.size, step):
        size = min(step, rows.size - first)
        for slot in range(size):
            _copy_row(rows, first + slot, tile, slot)
        product = np.dot(tile, stacked.T)
        for at, part in enumerate(chosen):
            for slot in range(size):
                for k in range(width):
                    scores[part, first + slot, k] = product[slot, at * width + k]
    return scores


@compiled
def accumulate(rows: Packed, amounts: Floats, live: Mask) -> Floats:
    """Return the sum of the rows, weighted by `amounts`. Zero amounts cost nothing."""
    parts, _, width = amounts.shape
    d = len(rows.centre)
    sums = np.zeros((parts, width, d + 1))
    step = max(_TILE // (d + 1), 8) if rows.dense else max(rows.size, 1)
    for first in range(0, rows.size, step):
        for part in range(parts):
            if not live[part]:
                continue
            into = sums[part]
            for i in range(first, min(first + step, rows.size)):
                for k in range(width):
                    if amounts[part, i, k] != 0:
                        add(rows, i, amounts[part, i, k], into, k)
                        into[k, d] += amounts[part, i, k] * rows.bias
    return sums


def compress(X: Floats, run: Run) -> Rows:
    """Return dense rows as CSR, several times faster than SciPy does."""
    tiles = spans(len(X), max(16 * _TILE // X.shape[1], 1))
    counts = run.map(lambda at: _count_stored(_frozen(X[at]), X.shape[1]), tiles)
    starts = np.concatenate([[0], *counts]).cumsum()
    values, columns = np.empty(starts[-1], X.dtype), np.empty(starts[-1], np.int32)
    run.map(lambda at: _store(_frozen(X[at]), X.shape[1], starts[at], values, columns), tiles)
    rows = sp.csr_array(X.shape, dtype=X.dtype)  # the other constructors would widen the indices
    rows.data, rows.indices, rows.indptr = values, columns, starts
    return rows


@compiled
def _count_stored(flat: Floats, features: int) -> Indices:
    counts = np.empty(len(flat) // features, np.int64)
    for i in range(len(counts)):
        count = 0
        for j in range(uint64(features)):
            count += flat[uint64(i * features) + j] != 0
        counts[i] = count
    return counts


@compiled
def _store(flat: Floats, features: int, starts: Indices, values: Floats, columns: Indices) -> None:
    found = np.empty(features + 1, np.uint32)
    for i in range(len(starts)):
        count, first, start = uint64(0), uint64(i * features), uint64(starts[i])
        for j in range(uint64(features)):
            found[count] = j
            count += uint64(flat[first + j] != 0)
        for at in range(count):
            values[start + at], columns[start + at] = flat[first + found[at]], found[at]


@compiled
def column_squares(rows: Packed, amounts: Floats) -> Floats:
    """Return the sum of the squared rows, for each column of `amounts` (rows × width)."""
    d = uint64(len(rows.centre))
    sums = np.zeros((amounts.shape[1], len(rows.centre) + 1))
    for i in range(rows.size):
        for k in range(amounts.shape[1]):
            amount = amounts[i, k]
            if amount == 0:
                continue
            sums[k, d] += amount * rows.bias
            if rows.dense:
                for j in range(d):
                    value = rows.values[uint64(i) * d + j] - rows.centre[j]
                    sums[k, j] += amount * value * value
            else:
                for at in range(rows.starts[i], rows.starts[i + 1]):
                    sums[k, rows.columns[at]] += amount * np.float64(rows.values[at]) ** 2
    return sums


@inner
def gram(rows: Packed, picked: Indices, amounts: Floats, entries: Indices) -> Floats:
    """Return `Σ amount · x xᵀ` over the `picked` rows, for their ascending `entries` alone."""
    size, d = len(entries), len(rows.centre)
    total = np.zeros((size, size))
    if rows.dense:
        step = min(max(_TILE // (2 * d + 2), 256), max(len(picked), 1))
        row, plain, scaled = np.empty((1, d + 1)), np.empty((step, size)), np.empty((step, size))
        for first in range(0, len(picked), step):
            count = min(step, len(picked) - first)
            for slot in range(count):
                if size == d + 1:
                    _copy_row(rows, picked[first + slot], plain, slot)
                else:
                    _copy_row(rows, picked[first + slot], row, 0)
                    for j in range(size):
                        plain[slot, j] = row[0, uint64(entries[j])]
                amount = amounts[first + slot]
                for j in range(size):
                    scaled[slot, j] = amount * plain[slot, j]
            product = np.dot(scaled[:count].T, plain[:count])
            for a in range(size):
                for b in range(size):
                    total[a, b] += product[a, b]
        return total

    place = np.full(d + 1, -1)
    for at, j in enumerate(entries):
        place[j] = at
    places, values = np.empty(size + 1, np.uint64), np.empty(size + 1)
    for slot, i in enumerate(picked):
        count = 0
        for at in range(rows.starts[i], rows.starts[i + 1]):
            places[count], values[count] = place[rows.columns[at]], rows.values[at]
            count += place[rows.columns[at]] >= 0
        places[count], values[count] = place[d], rows.bias
        count += place[d] >= 0
        for a in range(count):
            amount = amounts[slot] * values[a]
            for b in range(a + 1):
                total[places[a], places[b]] += amount * values[b]
    for a in range(size):
        for b in range(a):
            total[b, a] = total[a, b]
    return total

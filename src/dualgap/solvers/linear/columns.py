"""Rows on some of their columns."""

import numpy as np

from dualgap.core.arrays import IndexVector, Indices, RealVector, Rows, UInt32Vector
from dualgap.core.compiled import compiled
from dualgap.core.rows import RowMatrix, as_csr, extent, signed, unsigned


def used_columns(X: Rows) -> Indices | None:
    """Return the columns in which sparse rows have entries, if most columns have none."""
    if isinstance(X, np.ndarray) or not 0 < X.nnz < 2 * X.shape[1]:
        return None
    is_used = np.zeros(X.shape[1], bool)
    is_used[X.indices] = True
    return is_used.nonzero()[0] if 2 * np.count_nonzero(is_used) <= X.shape[1] else None


def take_columns(X: Rows, columns: Indices) -> Rows:
    """Return `X[:, columns]` for ascending `columns`, several times faster than SciPy does."""
    if isinstance(X, np.ndarray):
        return X.take(columns, axis=1)
    places = np.zeros(X.shape[1], np.uint32)
    places[columns] = np.arange(1, len(columns) + 1)
    values, indices = np.empty(X.nnz, X.dtype), np.empty(X.nnz, np.uint32)
    indptr = np.zeros(X.shape[0] + 1, np.int64)
    _take(RowMatrix.of(X), places, values, indices, indptr)
    return as_csr(values[: indptr[-1]], indices[: indptr[-1]].view(np.int32), indptr, len(columns))


@compiled
def _take(
    rows: RowMatrix,
    places: UInt32Vector,
    values: RealVector,
    indices: UInt32Vector,
    indptr: IndexVector,
) -> None:
    """Fill in CSR arrays. `places` holds each column's new index plus 1, or 0 to drop it."""
    count = unsigned(0)
    for i in range(rows.n_rows):
        first, last = extent(rows, i)
        for at in range(first, last):
            place = places[rows.indices[at]]
            values[count], indices[count] = rows.values[at], max(signed(place) - 1, 0)
            count += unsigned(place > 0)
        indptr[i + 1] = count

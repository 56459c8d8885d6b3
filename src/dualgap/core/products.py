"""All the products that a linear solver takes with a block of rows.

Weights are laid out as parts × width × entries, and whatever there is one of per row as parts ×
rows × width. Parts are independent problems, and only the `live` ones are worked out.
"""

from typing import NamedTuple, Protocol

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled
from dualgap.core.hessians import hessian_product, joint_hessian, separate_hessian
from dualgap.core.rows import TILE, Packed, add, copy_row, dot, unsigned


class Products(Protocol):
    """Rows known by their products, each with a last entry for the intercept."""

    def multiply(self, W: Floats, live: Mask) -> Floats:
        """Return every row's scores."""

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        """Return the sum of the rows, weighted by `amounts`."""

    def column_squares(self, amounts: Floats) -> Floats:
        """Return the sum of the squared rows, for each column of `amounts` (rows × width)."""

    def hessian(self, amounts: Floats, chosen: Mask) -> Floats:
        """Return the matrix of `core.hessians`, on the `chosen` entries (width × entries)."""

    def product(self, amounts: Floats, V: Floats) -> Floats:
        """Return that whole matrix's product with `V` (width × entries)."""


class StoredProducts(NamedTuple):
    """The `Products` of rows in memory. Amounts of 0 cost nothing."""

    rows: Packed

    def multiply(self, W: Floats, live: Mask) -> Floats:
        return _multiply(self.rows, W, live.nonzero()[0])

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        return _accumulate(self.rows, amounts, live)

    def column_squares(self, amounts: Floats) -> Floats:
        return _column_squares(self.rows, amounts)

    def hessian(self, amounts: Floats, chosen: Mask) -> Floats:
        return (separate_hessian if len(chosen) == 1 else joint_hessian)(self.rows, amounts, chosen)

    def product(self, amounts: Floats, V: Floats) -> Floats:
        return hessian_product(self.rows, amounts, V)


@compiled
def _multiply(rows: Packed, W: Floats, chosen: Indices) -> Floats:
    parts, width, entries = W.shape
    scores = np.zeros((parts, rows.n_rows, width))
    if not rows.is_dense or len(chosen) * width < 3:
        for part in chosen:
            weights = W[part]
            for k in range(width):
                for i in range(rows.n_rows):
                    scores[part, i, k] = dot(rows, i, weights, k)
        return scores
    stacked = np.empty((len(chosen) * width, entries))
    for at in range(len(stacked)):
        for j in range(entries):
            stacked[at, j] = W[chosen[at // width], at % width, j]
    step = min(max(TILE // max(entries, len(stacked)), 8), rows.n_rows)
    tile = np.zeros((step, entries))
    for first in range(0, rows.n_rows, step):
        size = min(step, rows.n_rows - first)
        for slot in range(size):
            copy_row(rows, first + slot, tile, slot)
        product = np.dot(tile, stacked.T)
        for at, part in enumerate(chosen):
            for slot in range(size):
                for k in range(width):
                    scores[part, first + slot, k] = product[slot, at * width + k]
    return scores


@compiled
def _accumulate(rows: Packed, amounts: Floats, live: Mask) -> Floats:
    parts, _, width = amounts.shape
    d = len(rows.centre)
    sums = np.zeros((parts, width, d + 1))
    step = max(TILE // (d + 1), 8) if rows.is_dense else max(rows.n_rows, 1)
    for first in range(0, rows.n_rows, step):
        for part in range(parts):
            if not live[part]:
                continue
            into = sums[part]
            for i in range(first, min(first + step, rows.n_rows)):
                for k in range(width):
                    if amounts[part, i, k] != 0:
                        add(rows, i, amounts[part, i, k], into, k)
                        into[k, d] += amounts[part, i, k] * rows.bias
    return sums


@compiled
def _column_squares(rows: Packed, amounts: Floats) -> Floats:
    d = unsigned(len(rows.centre))
    sums = np.zeros((amounts.shape[1], len(rows.centre) + 1))
    for i in range(rows.n_rows):
        for k in range(amounts.shape[1]):
            amount = amounts[i, k]
            if amount == 0:
                continue
            sums[k, d] += amount * rows.bias
            if rows.is_dense:
                for j in range(d):
                    value = rows.values[unsigned(i) * d + j] - rows.centre[j]
                    sums[k, j] += amount * value * value
            else:
                for at in range(rows.indptr[i], rows.indptr[i + 1]):
                    sums[k, rows.indices[at]] += amount * np.float64(rows.values[at]) ** 2
    return sums

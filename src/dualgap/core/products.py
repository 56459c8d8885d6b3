"""All the products that a linear solver takes with a block of rows.

Subproblems are independent problems on the same rows, and only the `live` ones are worked out.
Weights are laid out as subproblems × width × entries, and scores as subproblems × rows × width.
"""

from typing import NamedTuple, Protocol

import numpy as np

from dualgap.core.arrays import Floats, Mask, MaskVector, Matrix, Tensor, spans
from dualgap.core.compiled import compiled, inlined
from dualgap.core.design import Design, add_row, row_dot
from dualgap.core.hessians import hessian_product, joint_hessian, separate_hessian
from dualgap.core.rows import TILE, extent

_LEAST_SCORES_FOR_BLAS = 3  # of each dense row; fewer do not repay its packing of the rows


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

    design: Design

    def multiply(self, W: Floats, live: Mask) -> Floats:
        rows, width = self.design.rows, W.shape[1]
        scores = np.zeros((len(W), rows.n_rows, width))
        if rows.is_dense and np.count_nonzero(live) * width >= _LEAST_SCORES_FOR_BLAS:
            _multiply_by_blas(self.design, W, live, scores)
        else:
            _multiply(self.design, W, live, scores)
        return scores

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        sums = np.zeros((len(amounts), amounts.shape[2], self.design.rows.n_features + 1))
        _accumulate(self.design, amounts, live, sums)
        return sums

    def column_squares(self, amounts: Floats) -> Floats:
        sums = np.zeros((amounts.shape[1], self.design.rows.n_features + 1))
        _add_column_squares(self.design, amounts, sums)
        return sums

    def hessian(self, amounts: Floats, chosen: Mask) -> Floats:
        hessian = separate_hessian if len(chosen) == 1 else joint_hessian
        return hessian(self.design, amounts, chosen)

    def product(self, amounts: Floats, V: Floats) -> Floats:
        return hessian_product(self.design, amounts, V)


def _multiply_by_blas(design: Design, W: Floats, live: Mask, scores: Floats) -> None:
    rows, centre, bias = design
    X, stacked = rows.values.reshape(-1, rows.n_features), W[live].reshape(-1, W.shape[2])
    coef, intercepts, is_centred = stacked[:, :-1], bias * stacked[:, -1:], centre.any()
    for span in spans(len(X), max(2 * TILE // max(stacked.shape), 32)):
        tile = X[span] - centre if is_centred else X[span]
        product = coef @ tile.T
        product += intercepts
        scores[live, span] = product.reshape(-1, W.shape[1], len(tile)).swapaxes(1, 2)


@inlined
def _rows_per_tile(design: Design) -> int:
    """Return how many rows stay in the cache while each subproblem takes its turn."""
    rows = design.rows
    return max(TILE // (rows.n_features + 1), 8) if rows.is_dense else max(rows.n_rows, 1)


@compiled
def _multiply(design: Design, W: Tensor, live: MaskVector, scores: Tensor) -> None:
    n_rows, step = design.rows.n_rows, _rows_per_tile(design)
    for tile in range((n_rows + step - 1) // step):
        for p in range(len(W)):
            if live[p]:
                for i in range(tile * step, min((tile + 1) * step, n_rows)):
                    for k in range(W.shape[1]):
                        scores[p, i, k] = row_dot(design, i, W[p, k])


@compiled
def _accumulate(design: Design, amounts: Tensor, live: MaskVector, sums: Tensor) -> None:
    n_rows, step = design.rows.n_rows, _rows_per_tile(design)
    for tile in range((n_rows + step - 1) // step):
        for p in range(len(sums)):
            if live[p]:
                for i in range(tile * step, min((tile + 1) * step, n_rows)):
                    for k in range(sums.shape[1]):
                        if amounts[p, i, k] != 0:
                            add_row(design, i, amounts[p, i, k], sums[p, k])
                            sums[p, k, -1] += amounts[p, i, k] * design.bias


@compiled
def _add_column_squares(design: Design, amounts: Matrix, sums: Matrix) -> None:
    rows, centre, bias = design
    for i in range(rows.n_rows):
        first, last = extent(rows, i)
        for k in range(len(sums)):
            amount = amounts[i, k]
            if amount == 0:
                continue
            sums[k, -1] += amount * bias
            if rows.is_dense:
                for j in range(last - first):
                    sums[k, j] += amount * (rows.values[first + j] - centre[j]) ** 2
            else:
                for at in range(first, last):
                    sums[k, rows.indices[at]] += amount * np.float64(rows.values[at]) ** 2

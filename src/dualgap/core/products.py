"""All the products that a linear solver takes with a block of rows.

Subproblems are independent problems on the same rows, and only the `live` ones are worked out.
Weights are laid out as subproblems × width × entries, and scores as subproblems × rows × width.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Mask, MaskVector, Matrix, Tensor, spans
from dualgap.core.compiled import compiled, inlined
from dualgap.core.design import Design, add_row, row_dot
from dualgap.core.hessians import hessian, hessian_product
from dualgap.core.rows import TILE, extent, prefetch

_LEAST_SCORES_FOR_BLAS = 3  # of each dense row; fewer do not repay its packing of the rows
_LONG_ROW = 64  # entries, from which prefetching a row saves more than it costs


class Products(Protocol):
    """Rows known by their products, each with a last entry for the intercept."""

    def multiply(self, W: Floats, live: Mask) -> Floats:
        """Return every row's scores."""

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        """Return the sum of the rows, weighted by `amounts`."""

    def column_squares(self, amounts: Floats) -> Floats:
        """Return the sum of the squared rows, for each column of `amounts` (rows × width)."""

    def hessian(self, amounts: Floats, chosen: Mask, deadline: float = math.inf) -> Floats:
        """Return the matrix of `core.hessians`, on the `chosen` entries (width × entries).

        Once `time.time()` passes `deadline`, the remaining rows may be left out.
        """

    def product(self, amounts: Floats, V: Floats) -> Floats:
        """Return that whole matrix's product with `V` (width × entries)."""


class StoredProducts(NamedTuple):
    """The `Products` of rows in memory. Amounts of 0 cost nothing."""

    design: Design

    def multiply(self, W: Floats, live: Mask) -> Floats:
        rows, width = self.design.rows, W.shape[1]
        scores = np.zeros((len(W), rows.n_rows, width))
        if not W[..., :-1].any():  # as at a cold start
            scores[live] = self.design.bias * W[live, None, :, -1]
        elif self._suits_blas(live, width):
            _multiply_by_blas(self.design, W, live, scores)
        else:
            _multiply(self.design, W, live, scores)
        return scores

    def accumulate(self, amounts: Floats, live: Mask) -> Floats:
        rows, width = self.design.rows, amounts.shape[2]
        sums = np.zeros((len(amounts), width, rows.n_features + 1))
        if self._suits_blas(live, width) and _are_mostly_used(amounts, live):
            _accumulate_by_blas(self.design, amounts, live, sums)
        else:
            step = max(TILE * rows.n_rows // (len(rows.values) + rows.n_rows + 1), 8)
            _accumulate(self.design, amounts, live, np.empty(step, np.int64), sums)
        return sums

    def column_squares(self, amounts: Floats) -> Floats:
        sums = np.zeros((amounts.shape[1], self.design.rows.n_features + 1))
        _add_column_squares(self.design, amounts, sums)
        return sums

    def hessian(self, amounts: Floats, chosen: Mask, deadline: float = math.inf) -> Floats:
        return hessian(self.design, amounts, chosen, deadline)

    def product(self, amounts: Floats, V: Floats) -> Floats:
        return hessian_product(self.design, amounts, V)

    def _suits_blas(self, live: Mask, width: int) -> bool:
        scores = int(np.count_nonzero(live)) * width
        return self.design.rows.is_dense and scores >= _LEAST_SCORES_FOR_BLAS


def _are_mostly_used(amounts: Floats, live: Mask) -> bool:
    """Tell, from a sample, whether enough amounts are not 0 for BLAS to beat skipping the rest."""
    sample = amounts[live, :: amounts.shape[1] // 200 + 1]
    return int(np.count_nonzero(sample)) > 2 * sample.shape[1] + sample.size / 8


def _centred_tiles(design: Design, n_scores: int) -> Iterator[tuple[slice, Floats]]:
    rows, centre, _ = design
    X, is_centred = rows.values.reshape(-1, rows.n_features), centre.any()
    for span in spans(len(X), max(2 * TILE // max(rows.n_features, n_scores), 32)):
        yield span, X[span] - centre if is_centred else X[span]


def _multiply_by_blas(design: Design, W: Floats, live: Mask, scores: Floats) -> None:
    stacked = W[live].reshape(-1, W.shape[2])
    coef, intercepts = stacked[:, :-1], design.bias * stacked[:, -1:]
    for span, tile in _centred_tiles(design, len(stacked)):
        product = coef @ tile.T
        product += intercepts
        scores[live, span] = product.reshape(-1, W.shape[1], len(tile)).swapaxes(1, 2)


def _accumulate_by_blas(design: Design, amounts: Floats, live: Mask, sums: Floats) -> None:
    amounts = amounts if live.all() else amounts[live]
    stacked = amounts.swapaxes(1, 2).reshape(-1, amounts.shape[1])
    total = np.zeros((len(stacked), design.rows.n_features))
    for span, tile in _centred_tiles(design, len(stacked)):
        total += stacked[:, span] @ tile
    sums[live, :, :-1] = total.reshape(len(amounts), amounts.shape[2], -1)
    sums[live, :, -1] = design.bias * np.ones(amounts.shape[1]) @ amounts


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
def _accumulate(
    design: Design, amounts: Tensor, live: MaskVector, picked: IndexVector, sums: Tensor
) -> None:
    """Add to `sums`. Listing a tile's rows first avoids a mispredicted branch for each."""
    n_rows, step = design.rows.n_rows, len(picked)
    is_long = len(design.rows.values) > _LONG_ROW * n_rows
    for tile in range((n_rows + step - 1) // step):
        for p in range(len(sums)):
            if not live[p]:
                continue
            for k in range(sums.shape[1]):
                count, total = 0, 0.0
                for i in range(tile * step, min((tile + 1) * step, n_rows)):
                    picked[count], total = i, total + amounts[p, i, k]
                    count += amounts[p, i, k] != 0
                for at in range(count):
                    if is_long:
                        prefetch(design.rows, picked[min(at + 2, count - 1)])
                    add_row(design, picked[at], amounts[p, picked[at], k], sums[p, k])
                sums[p, k, -1] += total * design.bias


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

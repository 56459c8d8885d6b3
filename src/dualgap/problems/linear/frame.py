"""The coordinates in which solvers work, and the scales of the data.

A free intercept absorbs any shift of the rows, so dense rows are read as centred. That removes the
worst of the ill-conditioning, and of the rounding. Of sparse rows, only columns such as a year or a
timestamp are centred: those that every row stores, far from 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.blocks import Blocks, Largest, RowBlock, Sums, together
from dualgap.core.design import Design
from dualgap.core.products import Products, StoredProducts
from dualgap.core.rows import RowMatrix, as_csr
from dualgap.problems.linear.losses import HINGE, TUBE
from dualgap.problems.linear.problem import LinearProblem

_SAMPLE = 1024  # rows of a block that go into the centre, which need not be the exact mean
_HEAD = 64  # sparse rows that are searched for columns to centre
_FAR = 10  # from 0: a mean of this many standard deviations, and at least this
_EPSILON = np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-13  # of the scores: the rounding of any sum of a few hundred terms


class Frame(NamedTuple):
    """How the rows are read, and what is known of them before any solving."""

    centre: Floats
    bias: float  # the constant feature: 1 with an intercept, and otherwise 0
    n_rows: int
    total_cost: float
    score_scale: float  # the size of a change in the scores that matters
    intercepts: Floats  # for each subproblem, a good one while the weights are 0

    def design(self, X: Rows) -> Design:
        """Return rows as compiled code reads them in this frame."""
        rows = X if isinstance(X, np.ndarray) else self.centred_sparse(X)
        return Design(RowMatrix.of(rows), self.centre, self.bias)

    def centred_sparse(self, X: Rows) -> Rows:
        """Return sparse rows less the centre, which is 0 unless every row stores its column."""
        if not self.centre.any():
            return X
        return as_csr(X.data - self.centre.take(X.indices), X.indices, X.indptr, X.shape[1])

    def products(self, X: Rows | Products) -> Products:
        """Return the products of rows in this frame. A block may bring `Products` of its own."""
        return StoredProducts(self.design(X)) if isinstance(X, np.ndarray) or sp.issparse(X) else X

    def to_centred(self, W: Floats) -> Floats:
        """Return the weights that give centred rows the scores that `W` gives the raw ones."""
        moved = W.copy()
        moved[..., -1] = self.bias * (W[..., -1] + W[..., :-1] @ self.centre)
        return moved

    def to_centred_exactly(self, W: Floats) -> Floats:
        """Do `to_centred` without losing digits where the intercept cancels the centre's score."""
        moved, (used,) = self.to_centred(W), self.centre.nonzero()
        for p in self.intercept_rounding(W).nonzero()[0]:
            for k, w in enumerate(W[p]):
                terms = _halves(w[used])[:, None] * _halves(self.centre[used])
                moved[p, k, -1] = math.fsum([w[-1], *terms.ravel().tolist()])
        return moved

    def to_raw(self, problem: LinearProblem, W: Floats) -> Floats:
        """Undo `to_centred`. A joint loss's free intercepts, which may all shift, sum to 0."""
        moved = W.copy()
        moved[..., -1] -= W[..., :-1] @ self.centre
        if problem.loss.width > 1 and problem.has_free_intercept:
            moved[..., -1] -= moved[..., -1].mean()
        return moved

    def intercept_rounding(self, W: Floats) -> Floats:
        """Return how far `to_raw` may move each subproblem's scores, or 0 if that is negligible."""
        shifts = _EPSILON * (abs(W[..., :-1]) @ abs(self.centre)).max(axis=1)
        return np.where((_NEGLIGIBLE * self.score_scale < shifts) & (shifts < np.inf), shifts, 0)

    def cold_start(self, problem: LinearProblem) -> Floats:
        """Return weights of 0, with good intercepts."""
        W = np.zeros(problem.shape)
        W[:, 0, -1] = self.intercepts
        return W


def find_frame(problem: LinearProblem, blocks: Blocks) -> Frame:
    """Look at the rows once, and return the frame for `problem`."""
    loss = problem.loss
    # One round, since a cluster charges for each.
    targets = (_sum_targets, None) if loss.kind == TUBE else (_sum_label_costs, loss.labels)
    n_rows, cost, row_sum, is_uncentred, *target_sums = blocks.reduce(
        together, [(_sum_rows, problem), targets]
    )
    intercepts, scale = np.zeros(len(loss.labels)), loss.margin
    if loss.kind == HINGE and problem.has_free_intercept:
        (own,) = target_sums
        rest, own = np.maximum(cost - own, 0), own * loss.label_weights
        intercepts = loss.margin * (own - rest) / np.maximum(own + rest, 1e-300)
    elif loss.kind == TUBE:
        target_sum, square_sum, highest, negated_lowest = target_sums
        high, low, scale = highest.value, -negated_lowest.value, math.sqrt(square_sum / cost)
        if problem.has_free_intercept:
            mean = target_sum / cost
            intercepts += (high + low) / 2 if high - low <= 2 * loss.margin else mean
            deviation = math.sqrt(max(square_sum / cost - mean**2, 0))
            scale = min(max(deviation, (high - low) / 1000), high - low)  # whatever the rounding
    centre = row_sum[:-1] * ~is_uncentred.value / max(row_sum[-1], 1e-300)
    return Frame(centre, float(problem.fit_intercept), n_rows, cost, float(scale or 1), intercepts)


def column_squares(frame: Frame, blocks: Blocks) -> Floats:
    """Return `Σ cost · x²` for each feature and the intercept: the scale of each weight."""
    (squares,) = blocks.reduce(_sum_column_squares, frame)
    return squares


def _halves(values: Floats) -> Floats:
    """Split numbers into their leading 26 bits and the rest, whose products are all but exact."""
    leading = (values.view(np.int64) & -(1 << 27)).view(np.float64)
    return np.array([leading, values - leading])


def _sum_rows(block: RowBlock, state: Any, problem: LinearProblem) -> tuple[Any, Sums]:
    """Sum the rows, their costs, an estimate of `Σ cost · (x, 1)`, and what not to centre."""
    costs, row_sum = block.costs, np.zeros(problem.features + 1)
    is_uncentred = np.full(problem.features, len(costs) > 0)
    if problem.has_free_intercept and len(costs):
        X = block.X
        if isinstance(X, np.ndarray):
            is_uncentred[:] = False
        elif sp.issparse(X):
            is_uncentred[_full_offset_columns(X)] = False
        if not is_uncentred.all():
            stride, amounts = len(costs) // _SAMPLE + 1, np.zeros(len(costs))
            sample = (costs > 0).nonzero()[0][::stride]
            amounts[sample] = stride * costs[sample]
            raw = StoredProducts(Design(RowMatrix.of(X), row_sum[:-1], 1.0))
            row_sum = raw.accumulate(amounts.reshape(1, -1, 1), np.ones(1, bool))[0, 0]
    return state, (len(costs), float(costs.sum()), row_sum, Largest(is_uncentred))


def _full_offset_columns(X: Rows) -> Indices:
    """Return the columns of sparse rows that every row stores, and that lie far from 0."""
    n_head = min(X.shape[0], _HEAD)
    indices, values = X.indices[: X.indptr[n_head]], X.data[: X.indptr[n_head]]
    is_large = abs(values) > _FAR
    columns, counts = np.unique(indices[is_large], return_counts=True)
    columns = columns[counts == n_head]
    if len(columns) == 0:
        return columns
    head = values[np.isin(indices, columns)].reshape(n_head, -1).astype(np.float64)
    columns = columns[abs(head.mean(axis=0)) > _FAR * head.std(axis=0)]
    if len(columns) == 0:
        return columns
    return columns[np.bincount(X.indices)[columns] == X.shape[0]]


def _sum_label_costs(block: RowBlock, state: Any, labels: Floats) -> tuple[Any, Sums]:
    return state, ((block.y == labels[:, None]) @ block.costs,)


def _sum_targets(block: RowBlock, state: Any, _: None) -> tuple[Any, Sums]:
    counts = block.costs > 0
    y, costs = block.y[counts], block.costs[counts]
    extremes = Largest(y.max(initial=-np.inf)), Largest(-y.min(initial=np.inf))
    return state, (costs @ y, costs @ y**2, *extremes)


def _sum_column_squares(block: RowBlock, state: Any, frame: Frame) -> tuple[Any, Sums]:
    return state, (frame.products(block.X).column_squares(block.costs.reshape(-1, 1))[0],)

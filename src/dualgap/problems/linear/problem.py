"""The one problem behind every linear model, and what a solver returns.

    minimise  Σᵢ costᵢ · loss(W xᵢ + b, yᵢ)  +  penalty(W, b)

The rows, targets and costs are not part of the record: they come in blocks.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Mask, Rows
from dualgap.core.blocks import Block, Blocks, Largest, Sums
from dualgap.core.compiled import compiled
from dualgap.core.products import Products, StoredProducts
from dualgap.core.rows import Packed, add, pack
from dualgap.problems.certificate import Certificate
from dualgap.problems.linear.losses import HINGE, TUBE, Loss
from dualgap.problems.linear.penalty import Penalty

_SAMPLE = 1024  # rows of a block that go into the centre, which need not be the exact mean


class Problem(NamedTuple):
    """A loss and a penalty, on rows of a given number of features."""

    loss: Loss
    penalty: Penalty
    features: int
    fit_intercept: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the weights: parts × width × (features and the intercept)."""
        return len(self.loss.labels), self.loss.width, self.features + 1

    @property
    def has_free_intercept(self) -> bool:
        """Whether there is an intercept that the penalty leaves alone."""
        return self.fit_intercept and self.penalty.reach == 0

    def of_parts(self, parts: slice | Mask) -> "Problem":
        """Return some of the independent problems."""
        return self._replace(loss=self.loss.of_parts(parts))


class Solution(NamedTuple):
    """Weights in the problem's `shape`, with their proof.

    `losses` holds each part's loss term, and `duals` (parts × rows × width) is empty unless the
    rows are in memory.
    """

    weights: Floats
    certificate: Certificate
    losses: Floats
    iterations: int
    duals: Floats

    def widened(self, columns: Indices, features: int) -> "Solution":
        """Return a solution on some `columns` as one on all, with 0 for the other weights."""
        W = np.zeros((*self.weights.shape[:2], features + 1))
        W[..., np.append(columns, -1)] = self.weights
        return self._replace(weights=W)

    @classmethod
    def join(cls, groups: Sequence["Solution"]) -> "Solution":
        """Return one solution that holds the parts of all `groups`, in order."""
        if len(groups) == 1:
            return groups[0]
        return cls(
            np.concatenate([group.weights for group in groups]),
            Certificate.join([group.certificate for group in groups]),
            np.concatenate([group.losses for group in groups]),
            max(group.iterations for group in groups),
            np.concatenate([group.duals for group in groups]),
        )


class Frame(NamedTuple):
    """The coordinates in which solvers work.

    A free intercept absorbs any shift of the rows, so dense rows are read as centred. That removes
    the worst of the ill-conditioning, and of the rounding.
    """

    centre: Floats
    bias: float
    size: int  # the number of rows
    total_cost: float
    unit: float  # the size of a change in the scores that matters
    intercepts: Floats  # for each part, a good one while the weights are 0

    def products(self, X: Rows | Products) -> Products:
        """Return rows as they are read in this frame. A block may bring `Products` of its own."""
        if isinstance(X, np.ndarray) or sp.issparse(X):
            return StoredProducts(pack(X, self.centre, self.bias))
        return X

    def enter(self, W: Floats) -> Floats:
        """Return the weights that give centred rows the scores that `W` gives the raw ones."""
        moved = W.copy()
        moved[..., -1] = self.bias * (W[..., -1] + W[..., :-1] @ self.centre)
        return moved

    def leave(self, W: Floats) -> Floats:
        """Undo `enter`."""
        moved = W.copy()
        moved[..., -1] -= W[..., :-1] @ self.centre
        return moved

    def origin(self, problem: Problem) -> Floats:
        """Return the weights of a cold start."""
        W = np.zeros(problem.shape)
        W[:, 0, -1] = self.intercepts
        return W


def find_frame(problem: Problem, blocks: Blocks) -> Frame:
    """Look at the rows once, and return the frame for `problem`."""
    loss = problem.loss
    size, row_sum, own, moments, extremes = blocks.reduce(_describe, problem)
    cost, target_sum, square_sum = moments.tolist()
    intercepts, unit = np.zeros(len(loss.labels)), loss.margin
    if loss.kind == HINGE and problem.has_free_intercept:
        rest, own = np.maximum(cost - own, 0), own * loss.boosts
        intercepts = loss.margin * (own - rest) / np.maximum(own + rest, 1e-300)
    elif loss.kind == TUBE:
        high, low, unit = extremes.value[0], -extremes.value[1], math.sqrt(square_sum / cost)
        if problem.has_free_intercept:
            mean = target_sum / cost
            intercepts += (high + low) / 2 if high - low <= 2 * loss.margin else mean
            deviation = math.sqrt(max(square_sum / cost - mean**2, 0))
            unit = min(max(deviation, (high - low) / 1000), high - low)  # whatever the rounding
    centre = row_sum[:-1] / max(row_sum[-1], 1e-300)
    return Frame(centre, float(problem.fit_intercept), size, cost, float(unit or 1), intercepts)


def _describe(block: Block, state: Any, problem: Problem) -> tuple[Any, Sums]:
    row_sum = np.zeros((1, problem.features + 1))
    if problem.has_free_intercept and isinstance(X := block.X, np.ndarray):
        _add_sample(pack(X, np.zeros(problem.features), 1.0), block.costs, row_sum)
    own, moments, extremes = _describe_targets(block.y, block.costs, problem.loss.labels)
    return state, (len(block.y), row_sum[0], own, moments, Largest(extremes))


@compiled
def _add_sample(rows: Packed, costs: Floats, row_sum: Floats) -> None:
    stride, seen = rows.n_rows // _SAMPLE + 1, 0
    for i in range(rows.n_rows):
        if costs[i] > 0 and seen % stride == 0:
            add(rows, i, stride * costs[i], row_sum, 0)
            row_sum[0, -1] += stride * costs[i]
        seen += costs[i] > 0


@compiled
def _describe_targets(y: Floats, costs: Floats, labels: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each label's cost; `Σ cost · yᵏ` for k = 0, 1, 2; and the largest `y` and `−y`."""
    own, moments, extremes = np.zeros(len(labels)), np.zeros(3), np.zeros(2)
    cost, first, second, high, low = 0.0, 0.0, 0.0, -np.inf, np.inf
    for i in range(len(y)):
        if costs[i] > 0:
            cost, first = cost + costs[i], first + costs[i] * y[i]
            second, high, low = second + costs[i] * y[i] ** 2, max(high, y[i]), min(low, y[i])
    for p, label in enumerate(labels):
        total = 0.0
        for i in range(len(y)):
            total += costs[i] if y[i] == label else 0.0
        own[p] = total
    moments[0], moments[1], moments[2], extremes[0], extremes[1] = cost, first, second, high, -low
    return own, moments, extremes


def spreads(frame: Frame, blocks: Blocks) -> Floats:
    """Return `Σ cost · x²` for each feature and the intercept: the scale of each weight."""
    return blocks.reduce(_spreads, frame)[0]


def _spreads(block: Block, state: Any, frame: Frame) -> tuple[Any, Sums]:
    return state, (frame.products(block.X).column_squares(block.costs.reshape(-1, 1))[0],)

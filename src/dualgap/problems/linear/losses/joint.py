"""Losses of all the classes' scores `f` together.

With `e_j = margin + f_j − f_y` for each wrong class `j`, the loss is `cost · Σ max(0, e_j)` (Weston
and Watkins) or `cost · max(0, max e_j)` (Crammer and Singer). The wrong classes' duals are at least
0, each or all together at most `cost`, and `u_y` is minus their sum.

Matrices are rows × classes. The package's `__init__.py` documents the operations.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Matrix, UInt64Vector, Vector
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.rows import signed, unsigned
from dualgap.problems.linear.losses.loss import WESTON_WATKINS, Loss, LossSums


class RowStep(NamedTuple):
    """Scratch space for one row's proximal step: some classes, and a dual for each."""

    classes: UInt64Vector
    duals: Vector

    @classmethod
    def of(cls, width: int) -> "RowStep":
        """Return the space for `width` classes."""
        return cls(np.empty(width, np.uint64), np.empty(width))


@inlined
def finish_prox(kind: int, duals: Floats, count: int, cost: float) -> float:
    """Finish one row's proximal step, in place, and return the sum of the new duals.

    For `count` wrong classes, `duals[j] = e_j / curvature + u_j + Σu` becomes `clip(duals[j] − g)`.
    The shift `g` is the root of a decreasing, piecewise linear function. Wang and Scott (ICML 2021)
    find it by sorting; a bracketed Newton iteration ends as soon as it stays on one piece.
    """
    each, together = (cost, np.inf) if kind == WESTON_WATKINS else (np.inf, cost)
    low = high = 0.0
    for j in range(count):
        high = max(high, duals[j])
    shift = min(0.5 * high, cost) if kind == WESTON_WATKINS else max(0.5 * high, high - cost)
    if count > 1:  # for one class, that is the root
        for _ in range(100):
            residual, slope = -min(shift, together), 1.0 * (shift < together)
            for j in range(count):
                residual += min(max(duals[j] - shift, 0.0), each)
                slope += 0 < duals[j] - shift < each
            if abs(residual) <= 1e-15 * slope * shift:
                break
            low, high = (shift, high) if residual > 0 else (low, shift)
            shift += residual / slope
            if not low < shift < high:
                shift = 0.5 * (low + high)
    total = 0.0
    for j in range(count):
        duals[j] = min(max(duals[j] - shift, 0.0), each)
        total += duals[j]
    if total > together:  # by rounding
        for j in range(count):
            duals[j] *= together / total
        return together
    return total


@compiled
def prox(
    loss: Loss,
    y: Vector,
    costs: Vector,
    origin: Matrix,
    direction: Matrix,
    length: float,
    previous: Matrix,
    smoothing: float,
    step: RowStep,
    duals: Matrix,
) -> float:
    """Fill in `duals`, and return the slope."""
    (classes, trial), slope = step, 0.0
    for i in range(len(y)):
        own, rate, count = unsigned(y[i]), costs[i] / smoothing, unsigned(0)
        floor = origin[i, own] + length * direction[i, own] - loss.margin
        for k in range(loss.width):
            excess = origin[i, k] + length * direction[i, k] - floor
            trial[k] = rate * excess + previous[i, k] - previous[i, own]
            duals[i, k] = 0.0
        trial[own] = 0.0
        for k in range(loss.width):
            trial[count], classes[count] = trial[k], k
            count += unsigned(trial[count] > 0)
        if count > 0:
            duals[i, own] = -finish_prox(loss.kind, trial, signed(count), costs[i])
            for j in range(count):
                duals[i, classes[j]] = trial[j]
                slope += trial[j] * (direction[i, classes[j]] - direction[i, own])
    return slope


@compiled
def add_up(
    loss: Loss,
    y: Vector,
    costs: Vector,
    scores: Matrix,
    duals: Matrix,
    stretch: float,
    sums: LossSums,
) -> None:
    """Fill in `sums`."""
    margin = loss.margin
    for i in range(len(y)):
        own, value, stretched, product = signed(y[i]), 0.0, 0.0, 0.0
        for k in range(loss.width):
            lead = scores[i, k] - scores[i, own] if k != own else -np.inf
            if loss.kind == WESTON_WATKINS:
                value += max(margin + lead, 0.0)
                stretched += max(margin + stretch * lead, 0.0)
            else:
                value = max(value, margin + lead)
                stretched = max(stretched, margin + stretch * lead)
            product += scores[i, k] * duals[i, k]
        sums.value[0] += costs[i] * value
        sums.stretched[0] += costs[i] * stretched
        sums.linear[0] -= margin * duals[i, own]
        sums.product[0] += product


@compiled
def hessian_diagonal(loss: Loss, y: Vector, costs: Vector, duals: Matrix, diagonal: Matrix) -> None:
    """Fill in `diagonal`, which is 0."""
    for i in range(len(y)):
        own, cost, count = unsigned(y[i]), costs[i], 0
        if duals[i, own] == 0:
            continue
        each = cost if loss.kind == WESTON_WATKINS else np.inf
        for k in range(loss.width):
            is_free = (duals[i, k] > 0) & (duals[i, k] < each)
            diagonal[i, k] = cost * is_free
            count += is_free
        if loss.kind == WESTON_WATKINS or -duals[i, own] < cost * (1 - 1e-9):
            diagonal[i, own] = cost
            count += 1
        if count == 1:  # a lone score equals its own mean
            diagonal[i] = 0.0


def flows(y: Floats, duals: Floats) -> Floats:
    """Return the sums of the duals from each own class to each wrong one."""
    width = duals.shape[1]
    pairs = (width * y.astype(np.intp))[:, None] + np.arange(width)
    sums = np.bincount(pairs.ravel(), np.maximum(duals, 0).ravel(), width**2)
    return sums.astype(np.float64).reshape(width, width)


def shares(flows: Floats) -> Floats:
    """Remove flow along paths, from the classes that give too much to those that get too much."""
    kept, (parents, queue) = flows.copy(), np.empty((2, len(flows)), np.int64)
    _cancel_surpluses(kept, (flows - flows.T).sum(axis=1), parents, queue)
    return np.divide(kept, flows, out=np.ones(flows.shape), where=flows > 0)


def balanced(y: Floats, duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    own = y.astype(np.intp)
    result = np.maximum(duals, 0) * shares[own]
    result[np.arange(len(y)), own] = -result @ np.ones(len(shares))
    return result


@compiled
def _cancel_surpluses(
    flows: Matrix, surplus: Vector, parents: IndexVector, queue: IndexVector
) -> None:
    for source in range(len(flows)):
        while surplus[source] > 0:
            end = _nearest_deficit(flows, surplus, source, parents, queue)
            if end < 0:  # what is left is rounding
                break
            amount, at = min(surplus[source], -surplus[end]), end
            while at != source:
                amount, at = min(amount, flows[parents[at], at]), parents[at]
            surplus[source] -= amount
            surplus[end] += amount
            while end != source:
                flows[parents[end], end] -= amount
                end = parents[end]


@leaf
def _nearest_deficit(
    flows: Floats, surplus: Floats, source: int, parents: IndexVector, queue: IndexVector
) -> int:
    """Search breadth first for a node in deficit. Return it, or −1; `parents` holds the path."""
    parents[:] = -1
    parents[source], queue[0], head, tail = source, source, 0, 1
    while head < tail:
        node, head = queue[head], head + 1
        for end in range(len(surplus)):
            if parents[end] < 0 and flows[node, end] > 0:
                parents[end], queue[tail], tail = node, end, tail + 1
                if surplus[end] < 0:
                    return end
    return -1

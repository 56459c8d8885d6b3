"""Losses of one score `f`: `cost · distance`, or its square, from `f` to an interval.

The interval is `[margin, ∞)` or `(−∞, −margin]` for the hinge, and `y ± margin` for the tube.
The package's `__init__.py` documents the operations.
"""

import numpy as np

from dualgap.core.arrays import Floats, MaskVector, Matrix, Vector
from dualgap.core.compiled import compiled, inlined
from dualgap.problems.linear.losses.loss import TUBE, Loss, LossSums, cost_of

FAR = 1e300  # the open end of an interval. Unlike infinity, it may be multiplied by 0.


@inlined
def interval(kind: int, margin: float, label: float, y: float) -> tuple[float, float]:
    """Return the scores between which the loss is 0."""
    if kind == TUBE:
        return y - margin, y + margin
    return (margin, FAR) if y == label else (-FAR, -margin)


@inlined
def row_prox(
    f: float, u: float, curvature: float, low: float, high: float, cost: float, squared: bool
) -> float:
    """Return the `v` that maximises `v·f − loss*(v) − curvature/2 · (v − u)²`."""
    excess = max(f - high + curvature * u, 0.0) + min(f - low + curvature * u, 0.0)
    if squared:
        return excess * cost / (curvature * cost + 0.5)
    return min(max(excess / curvature, -cost), cost)


@inlined
def row_loss(f: float, low: float, high: float, cost: float, squared: bool) -> float:
    """Return one row's loss."""
    distance = max(max(f - high, low - f), 0.0)
    return cost * distance * (distance if squared else 1.0)


@inlined
def row_dual(u: float, low: float, high: float, cost: float, squared: bool) -> tuple[float, float]:
    """Return the terms of `−loss*(u) = linear − quadratic`."""
    linear = -max(u, 0.0) * high - min(u, 0.0) * low
    return linear, 0.25 * u * u / max(cost, 1e-300) if squared else 0.0


@compiled
def prox(
    loss: Loss,
    y: Vector,
    costs: Vector,
    origin: Matrix,
    direction: Matrix,
    lengths: Vector,
    previous: Matrix,
    smoothing: Vector,
    live: MaskVector,
    duals: Matrix,
    slopes: Vector,
) -> None:
    """Fill in `duals` and `slopes`. The matrices are subproblems × rows."""
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    for p in range(len(live)):
        if not live[p]:
            continue
        label, label_weight = loss.labels[p], loss.label_weights[p]
        length, mu, slope = lengths[p], smoothing[p], 0.0
        for i in range(len(y)):
            low, high = interval(kind, margin, label, y[i])
            cost = cost_of(costs[i], y[i], label, label_weight)
            f = origin[p, i] + length * direction[p, i]
            u = row_prox(f, previous[p, i], mu / max(cost, 1e-200), low, high, cost, squared)
            duals[p, i] = u = u if cost > 0 else 0.0
            slope += u * direction[p, i]
        slopes[p] = slope


@compiled
def add_up(
    loss: Loss,
    y: Vector,
    costs: Vector,
    scores: Matrix,
    duals: Matrix,
    stretch: float,
    live: MaskVector,
    sums: LossSums,
) -> None:
    """Fill in `sums`."""
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    for p in range(len(live)):
        if not live[p]:
            continue
        label, label_weight = loss.labels[p], loss.label_weights[p]
        value = stretched = linear = quadratic = product = 0.0
        for i in range(len(y)):
            low, high = interval(kind, margin, label, y[i])
            cost, f, u = cost_of(costs[i], y[i], label, label_weight), scores[p, i], duals[p, i]
            value += row_loss(f, low, high, cost, squared)
            stretched += row_loss(stretch * f, low, high, cost, squared)
            own_linear, own_quadratic = row_dual(u, low, high, cost, squared)
            linear, quadratic = linear + own_linear, quadratic + own_quadratic
            product += f * u
        sums.value[p], sums.stretched[p], sums.product[p] = value, stretched, product
        sums.linear[p], sums.quadratic[p] = linear, quadratic


@compiled
def hessian_diagonal(
    loss: Loss, y: Vector, costs: Vector, duals: Matrix, live: MaskVector, diagonal: Matrix
) -> None:
    """Fill in `diagonal`."""
    for p in range(len(live)):
        if not live[p]:
            continue
        label, label_weight = loss.labels[p], loss.label_weights[p]
        for i in range(len(y)):
            cost, u = cost_of(costs[i], y[i], label, label_weight), duals[p, i]
            diagonal[p, i] = cost if (u != 0) & (loss.squared | (abs(u) < cost)) else 0.0


def flows(duals: Floats) -> Floats:
    """Return the sizes of the sums of the positive and of the negative duals."""
    return np.array([np.maximum(duals, 0).sum(axis=1), -np.minimum(duals, 0).sum(axis=1)])


def shares(flows: Floats) -> Floats:
    """Cut the larger flow down to the smaller."""
    return np.minimum(*flows) / np.maximum(flows, 1e-300)


def balanced(duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    positive, negative = shares[..., None]
    return positive * np.maximum(duals, 0) + negative * np.minimum(duals, 0)

"""Losses of one score `f`: `cost · distance`, or its square, from `f` to an interval.

The interval is `[margin, ∞)` or `(−∞, −margin]` for the hinge, and `y ± margin` for the tube.
"""

from typing import TYPE_CHECKING

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.compiled import compiled, inlined

if TYPE_CHECKING:
    from dualgap.problems.linear.losses import Loss

HINGE, TUBE = 0, 1
FAR = 1e300  # the open end of an interval. Unlike infinity, it may be multiplied by 0.


@inlined
def cost_of(cost: float, y: float, label: float, boost: float) -> float:
    """Return a row's cost in the part whose positive class is `label`."""
    return cost * (boost if y == label else 1.0)


@inlined
def interval(kind: int, margin: float, label: float, y: float) -> tuple[float, float]:
    """Return the scores between which a separate loss is 0."""
    if kind == TUBE:
        return y - margin, y + margin
    return (margin, FAR) if y == label else (-FAR, -margin)


@inlined
def separate_step(
    f: float, u: float, inertia: float, low: float, high: float, cost: float, squared: bool
) -> float:
    """Return the proximal step of a separate loss."""
    excess = max(f - high + inertia * u, 0.0) + min(f - low + inertia * u, 0.0)
    if squared:
        return excess * cost / (inertia * cost + 0.5)
    return min(max(excess / inertia, -cost), cost)


@inlined
def separate_terms(
    f: float, u: float, low: float, high: float, cost: float, squared: bool
) -> tuple[float, float, float]:
    """Return a separate loss, and the terms of `−loss*(u) = linear − quadratic`."""
    distance = max(max(f - high, low - f), 0.0)
    linear = -max(u, 0.0) * high - min(u, 0.0) * low
    if squared:
        return cost * distance * distance, linear, 0.25 * u * u / max(cost, 1e-300)
    return cost * distance, linear, 0.0


@compiled
def respond(
    loss: "Loss",
    y: Floats,
    costs: Floats,
    scores: Floats,
    change: Floats,
    steps: Floats,
    anchors: Floats,
    softness: Floats,
    live: Mask,
    duals: Floats,
) -> Floats:
    """Fill in `duals`, and return the slopes: see `Loss.respond`."""
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    slopes = np.zeros(len(live))
    for p in range(len(live)):
        F, D, A, U = scores[p].ravel(), change[p].ravel(), anchors[p].ravel(), duals[p].ravel()
        label, boost, step, soft, slope = loss.labels[p], loss.boosts[p], steps[p], softness[p], 0.0
        for i in range(len(y) if live[p] else 0):
            low, high = interval(kind, margin, label, y[i])
            cost = cost_of(costs[i], y[i], label, boost)
            f = F[i] + step * D[i]
            u = separate_step(f, A[i], soft / max(cost, 1e-200), low, high, cost, squared)
            U[i] = u if cost > 0 else 0.0
            slope += U[i] * D[i]
        slopes[p] = slope
    return slopes


@compiled
def totals(
    loss: "Loss",
    y: Floats,
    costs: Floats,
    scores: Floats,
    duals: Floats,
    stretch: float,
    live: Mask,
) -> Floats:
    """Return the sums of `Loss.totals`."""
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    sums = np.zeros((5, len(live)))
    for p in range(len(live)):
        F, U, label, boost = scores[p].ravel(), duals[p].ravel(), loss.labels[p], loss.boosts[p]
        plain = stretched = linear = quadratic = product = 0.0
        for i in range(len(y) if live[p] else 0):
            low, high = interval(kind, margin, label, y[i])
            cost = cost_of(costs[i], y[i], label, boost)
            terms = separate_terms(F[i], U[i], low, high, cost, squared)
            plain, linear, quadratic = plain + terms[0], linear + terms[1], quadratic + terms[2]
            stretched += separate_terms(stretch * F[i], 0.0, low, high, cost, squared)[0]
            product += F[i] * U[i]
        sums[0, p], sums[1, p], sums[2, p] = plain, stretched, linear
        sums[3, p], sums[4, p] = quadratic, product
    return sums


@compiled
def bends(loss: "Loss", y: Floats, costs: Floats, duals: Floats, live: Mask) -> Floats:
    """Return the amounts of `Loss.bends`."""
    result = np.zeros(duals.shape)
    for p in range(len(live)):
        U, B, label, boost = duals[p].ravel(), result[p].ravel(), loss.labels[p], loss.boosts[p]
        for i in range(len(y) if live[p] else 0):
            cost = cost_of(costs[i], y[i], label, boost)
            B[i] = cost if (U[i] != 0) & (loss.squared | (abs(U[i]) < cost)) else 0.0
    return result


def flows(y: Floats, duals: Floats) -> Floats:
    """Return the sizes of the sums of the positive and of the negative duals."""
    return np.array([np.maximum(duals, 0).sum(axis=1), -np.minimum(duals, 0).sum(axis=1)])


def shares(flows: Floats) -> Floats:
    """Cut the larger flow down to the smaller."""
    return np.minimum(*flows) / np.maximum(flows, 1e-300)


def balanced(y: Floats, duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    rising, falling = shares[..., None]
    return rising * np.maximum(duals, 0) + falling * np.minimum(duals, 0)

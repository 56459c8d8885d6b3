"""Losses of all the classes' scores `f` together.

With `e_j = margin + f_j − f_y` for each wrong class `j`, the loss is `cost · Σ max(0, e_j)` (Weston
and Watkins) or `cost · max(0, max e_j)` (Crammer and Singer). The wrong classes' duals are at least
0, each or all together at most `cost`, and `u_y` is minus their sum.
"""

from typing import TYPE_CHECKING

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.compiled import compiled, inlined, inner
from dualgap.core.rows import signed, unsigned

if TYPE_CHECKING:
    from dualgap.problems.linear.losses import Loss

WESTON_WATKINS, CRAMMER_SINGER = 2, 3


@inlined
def joint_step(kind: int, wishes: Floats, count: int, cost: float) -> float:
    """Finish the proximal step of a joint loss, in place, and return the sum of the new duals.

    For `count` wrong classes, `wishes[j] = e_j / inertia + u_j + Σu` becomes `clip(wishes[j] − g)`.
    The shift `g` is the root of a decreasing, piecewise linear function. Wang and Scott (ICML 2021)
    find it by sorting; a bracketed Newton iteration ends as soon as it stays on one piece.
    """
    each, together = (cost, np.inf) if kind == WESTON_WATKINS else (np.inf, cost)
    low = high = 0.0
    for j in range(count):
        high = max(high, wishes[j])
    shift = min(0.5 * high, cost) if kind == WESTON_WATKINS else max(0.5 * high, high - cost)
    for _ in range(100 if count > 1 else 0):
        residual, slope = -min(shift, together), 1.0 * (shift < together)
        for j in range(count):
            residual += min(max(wishes[j] - shift, 0.0), each)
            slope += 0 < wishes[j] - shift < each
        if abs(residual) <= 1e-15 * slope * shift:
            break
        low, high = (shift, high) if residual > 0 else (low, shift)
        shift += residual / slope
        if not low < shift < high:
            shift = 0.5 * (low + high)
    total = 0.0
    for j in range(count):
        wishes[j] = min(max(wishes[j] - shift, 0.0), each)
        total += wishes[j]
    if total > together:  # by rounding
        for j in range(count):
            wishes[j] *= together / total
        return together
    return total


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
    F, D, A, U, step, slope = scores[0], change[0], anchors[0], duals[0], steps[0], 0.0
    wishes, classes = np.empty(loss.width), np.empty(loss.width, np.uint64)
    for i in range(len(y)):
        own, ease, count = unsigned(y[i]), costs[i] / softness[0], unsigned(0)
        floor = F[i, own] + step * D[i, own] - loss.margin
        for k in range(loss.width):
            wishes[k] = ease * (F[i, k] + step * D[i, k] - floor) + A[i, k] - A[i, own]
            U[i, k] = 0.0
        wishes[own] = 0.0
        for k in range(loss.width):
            wishes[count], classes[count] = wishes[k], k
            count += unsigned(wishes[count] > 0)
        if count > 0:
            U[i, own] = -joint_step(loss.kind, wishes, signed(count), costs[i])
            for j in range(count):
                U[i, classes[j]] = wishes[j]
                slope += wishes[j] * (D[i, classes[j]] - D[i, own])
    return np.full(1, slope)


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
    F, U, margin, sums = scores[0], duals[0], loss.margin, np.zeros((5, 1))
    for i in range(len(y)):
        own, plain, stretched, product = signed(y[i]), 0.0, 0.0, 0.0
        for k in range(loss.width):
            lead = F[i, k] - F[i, own] if k != own else -np.inf
            if loss.kind == WESTON_WATKINS:
                plain += max(margin + lead, 0.0)
                stretched += max(margin + stretch * lead, 0.0)
            else:
                plain, stretched = (
                    max(plain, margin + lead),
                    max(stretched, margin + stretch * lead),
                )
            product += F[i, k] * U[i, k]
        sums[0, 0] += costs[i] * plain
        sums[1, 0] += costs[i] * stretched
        sums[2, 0] -= margin * U[i, own]
        sums[4, 0] += product
    return sums


@compiled
def bends(loss: "Loss", y: Floats, costs: Floats, duals: Floats, live: Mask) -> Floats:
    """Return the amounts of `Loss.bends`."""
    U, result = duals[0], np.zeros(duals.shape)
    for i in range(len(y)):
        own, cost, count = unsigned(y[i]), costs[i], 0
        if U[i, own] == 0:
            continue
        each = cost if loss.kind == WESTON_WATKINS else np.inf
        for k in range(loss.width):
            inside = (U[i, k] > 0) & (U[i, k] < each)
            result[0, i, k] = cost * inside
            count += inside
        if loss.kind == WESTON_WATKINS or -U[i, own] < cost * (1 - 1e-9):
            result[0, i, own] = cost
            count += 1
        for k in range(loss.width if count == 1 else 0):
            result[0, i, k] = 0.0
    return result


@compiled
def flows(y: Floats, duals: Floats) -> Floats:
    """Return the sums of the duals from each own class to each wrong one."""
    width = duals.shape[2]
    result = np.zeros((width, width))
    for i in range(len(y)):
        for k in range(width):
            result[unsigned(y[i]), k] += max(duals[0, i, k], 0.0)
    return result


@compiled
def shares(flows: Floats) -> Floats:
    """Remove flow along paths, from the classes that give too much to those that get too much."""
    kept, surplus = flows.copy(), np.zeros(len(flows))
    for a in range(len(flows)):
        for b in range(len(flows)):
            surplus[a] += flows[a, b] - flows[b, a]
    for source in range(len(flows)):
        while surplus[source] > 0 and _drain(kept, surplus, source):
            pass
    for a in range(len(flows)):
        for b in range(len(flows)):
            kept[a, b] = kept[a, b] / flows[a, b] if flows[a, b] > 0 else 1.0
    return kept


@inner
def _drain(flows: Floats, surplus: Floats, source: int) -> bool:
    """Remove flow along a shortest path from `source` to a node in deficit, if there is one."""
    before, queue = np.full(len(surplus), -1), np.full(len(surplus), source)
    before[source], head, tail = source, 0, 1
    while head < tail:
        node, head = queue[head], head + 1
        for end in range(len(surplus)):
            if before[end] >= 0 or flows[node, end] <= 0:
                continue
            before[end], queue[tail], tail = node, end, tail + 1
            if surplus[end] < 0:
                amount, at = min(surplus[source], -surplus[end]), end
                while at != source:
                    amount, at = min(amount, flows[before[at], at]), before[at]
                surplus[source] -= amount
                surplus[end] += amount
                at = end
                while at != source:
                    flows[before[at], at] -= amount
                    at = before[at]
                return True
    return False


@compiled
def balanced(y: Floats, duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    result = np.empty(duals.shape)
    for i in range(len(y)):
        own, total = unsigned(y[i]), 0.0
        for k in range(duals.shape[2]):
            result[0, i, k] = max(duals[0, i, k], 0.0) * shares[own, k]
            total += result[0, i, k]
        result[0, i, own] = -total
    return result

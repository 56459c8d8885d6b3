"""The losses, each described by its dual variables `u`: the slopes of a row's loss in its scores.

A *separate* loss has one score `f` per problem. It is `cost · distance`, or its square, from `f` to
an interval: `[margin, ∞)` or `(−∞, −margin]` for the hinge, and `y ± margin` for the tube.

A *joint* loss has one score per class. With `e_j = margin + f_j − f_y` for each wrong class `j`, it
is `cost · Σ max(0, e_j)` (Weston-Watkins) or `cost · max(0, max e_j)` (Crammer-Singer). The wrong
classes' duals are at least 0, each or all together at most `cost`, and `u_y` is minus their sum.

Both solvers rest on one operation, the proximal step

    u ← argmax  u·f − loss*(u) − inertia/2 · ‖u − previous u‖²
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.compiled import compiled
from dualgap.core.rows import inlined

HINGE, TUBE, WESTON_WATKINS, CRAMMER_SINGER = range(4)


class Loss(NamedTuple):
    """The loss of several independent problems, its parts, on the same rows.

    Attributes
    ----------
    kind : `HINGE`, `TUBE`, `WESTON_WATKINS` or `CRAMMER_SINGER`
    squared : whether a separate loss is squared
    margin : the hinge's margin, or the tube's half width
    labels : for each part of a hinge, the class index that is positive, as float64
    boosts : for each part, a factor on the costs of the rows that have its label
    width : the number of scores in a part
    """

    kind: int
    squared: bool
    margin: float
    labels: Floats
    boosts: Floats
    width: int = 1

    @classmethod
    def single(cls, kind: int, margin: float, *, squared: bool = False, width: int = 1) -> "Loss":
        """Return a loss of one part. For a hinge, class 1 is the positive one."""
        return cls(kind, squared, float(margin), np.ones(1), np.ones(1), width)

    def of_parts(self, parts: slice | Mask) -> "Loss":
        """Return the loss of some of the parts."""
        return self._replace(labels=self.labels[parts], boosts=self.boosts[parts])


@inlined
def interval(kind: int, margin: float, label: float, y: float) -> tuple[float, float]:
    """Return the scores between which a separate loss is 0."""
    if kind == TUBE:
        return y - margin, y + margin
    return (margin, np.inf) if y == label else (-np.inf, -margin)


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
    linear = -u * (high if u > 0 else low if u < 0 else 0.0)
    if squared:
        return cost * distance * distance, linear, (0.25 * u * u / cost if cost > 0 else 0.0)
    return cost * distance, linear, 0.0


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
    loss: Loss,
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
    """Take every row's proximal step from `anchors`, at `scores + step · change`, into `duals`.

    A row's inertia is `softness / cost`. Return `Σ duals · change` for each `live` part.
    """
    parts, size, width = scores.shape
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    slopes = np.zeros(parts)
    wishes, classes = np.empty(width), np.empty(width, np.uint64)
    for p in range(parts):
        if not live[p]:
            continue
        label, boost, step, soft, slope = loss.labels[p], loss.boosts[p], steps[p], softness[p], 0.0
        if width == 1:
            F, D, A, U = scores[p].ravel(), change[p].ravel(), anchors[p].ravel(), duals[p].ravel()
            for i in range(size):
                low, high = interval(kind, margin, label, y[i])
                cost = costs[i] * (boost if y[i] == label else 1.0)
                u = separate_step(F[i] + step * D[i], A[i], soft / cost, low, high, cost, squared)
                U[i] = u if cost > 0 else 0.0
                slope += U[i] * D[i]
            slopes[p] = slope
            continue
        for i in range(size):
            own, ease, count = np.uint64(y[i]), costs[i] / soft, 0
            floor = scores[p, i, own] + step * change[p, i, own] - margin
            pull = anchors[p, i, own]
            for k in range(np.uint64(width)):
                excess = scores[p, i, k] + step * change[p, i, k] - floor
                wishes[count], classes[count] = ease * excess + anchors[p, i, k] - pull, k
                count += (wishes[count] > 0) & (k != own)
                duals[p, i, k] = 0.0
            if count > 0:
                duals[p, i, own] = -joint_step(kind, wishes, count, costs[i])
                for j in range(count):
                    duals[p, i, classes[j]] = wishes[j]
                    slope += wishes[j] * (change[p, i, classes[j]] - change[p, i, own])
        slopes[p] = slope
    return slopes


@compiled
def totals(
    loss: Loss, y: Floats, costs: Floats, scores: Floats, duals: Floats, stretch: float, live: Mask
) -> Floats:
    """Return five sums for each `live` part, as 5 × parts.

    They are the loss; the loss at `stretch · scores`; the linear and the quadratic term of
    `−loss*(duals)`; and `duals · scores`.
    """
    parts, size, width = scores.shape
    kind, margin, squared = loss.kind, loss.margin, loss.squared
    sums = np.zeros((5, parts))
    for p in range(parts):
        if not live[p]:
            continue
        label, boost = loss.labels[p], loss.boosts[p]
        plain = stretched = linear = quadratic = product = 0.0
        F, U = scores[p].ravel(), duals[p].ravel()
        for at in range(size * width):
            product += F[at] * U[at]
        for i in range(size if width == 1 else 0):
            low, high = interval(kind, margin, label, y[i])
            cost = costs[i] * (boost if y[i] == label else 1.0)
            terms = separate_terms(F[i], U[i], low, high, cost, squared)
            plain, linear, quadratic = plain + terms[0], linear + terms[1], quadratic + terms[2]
            stretched += separate_terms(stretch * F[i], 0.0, low, high, cost, squared)[0]
        for i in range(size if width > 1 else 0):
            own, first, second = np.uint64(y[i]), 0.0, 0.0
            for k in range(np.uint64(width)):
                lead = scores[p, i, k] - scores[p, i, own] if k != own else -np.inf
                if kind == WESTON_WATKINS:
                    first += max(margin + lead, 0.0)
                    second += max(margin + stretch * lead, 0.0)
                else:
                    first, second = max(first, margin + lead), max(second, margin + stretch * lead)
            plain, stretched = plain + costs[i] * first, stretched + costs[i] * second
            linear -= margin * duals[p, i, own]
        sums[0, p], sums[1, p], sums[2, p] = plain, stretched, linear
        sums[3, p], sums[4, p] = quadratic, product
    return sums


@compiled
def bends(loss: Loss, y: Floats, costs: Floats, duals: Floats, live: Mask) -> Floats:
    """Return a row's cost where a dual is strictly between its bounds, and elsewhere 0.

    Only there does the proximal step follow the scores. Its derivative is `bend / softness`, with
    ½ added to the softness of a squared loss, and for a joint loss after removing the mean.
    """
    parts, size, width = duals.shape
    result = np.zeros(duals.shape)
    for p in range(parts):
        label, boost = loss.labels[p], loss.boosts[p]
        for i in range(size if live[p] and width == 1 else 0):
            cost, u = costs[i] * (boost if y[i] == label else 1.0), abs(duals[p, i, 0])
            result[p, i, 0] = cost if (u > 0) & (loss.squared | (u < cost)) else 0.0
        for i in range(size if live[p] and width > 1 else 0):
            own, cost, count = np.uint64(y[i]), costs[i], 0
            if duals[p, i, own] == 0:
                continue
            each = cost if loss.kind == WESTON_WATKINS else np.inf
            for k in range(width):
                inside = (duals[p, i, k] > 0) & (duals[p, i, k] < each)
                result[p, i, k] = cost * inside
                count += inside
            if loss.kind == WESTON_WATKINS or -duals[p, i, own] < cost * (1 - 1e-9):
                result[p, i, own] = cost
                count += 1
            for k in range(width if count == 1 else 0):
                result[p, i, k] = 0.0
    return result

"""The loss in a kernel SVM's primal objective, and the multiple of a classifier that is best."""

from typing import NamedTuple

from dualgap.core.arrays import Floats
from dualgap.core.compiled import inlined

_LARGEST_MULTIPLE = 2.0**40


class Losses(NamedTuple):
    """Each variable's loss is the largest `u·(linear − score)` with `low ≤ u ≤ high`."""

    linear: Floats
    low: Floats
    high: Floats
    scores: Floats


@inlined
def total_loss(losses: Losses, multiple: float) -> float:
    """Return the loss of `multiple` times the model."""
    linear, low, high, scores = losses
    loss = 0.0
    for i in range(len(scores)):
        residual = linear[i] - multiple * scores[i]
        bound = high[i] if residual > 0 else 0.0
        loss += residual * (low[i] if residual < 0 else bound)
    return loss


@inlined
def best_multiple(
    losses: Losses, square: float, shift: float, kinks: Floats, jumps: Floats
) -> float:
    """Return the multiple `t` of a classifier that has the least objective.

    The objective's slope is `t·square + slope`, less a jump for each row whose kink lies beyond
    `t`. As in quickselect, each pivot among the kinks settles those on one side of it.
    """
    linear, low, high, scores = losses
    count, slope = 0, shift
    for i in range(len(scores)):
        cost = low[i] + high[i]  # one of them is 0, so this has the sign of the class
        margin = scores[i] if cost > 0 else -scores[i]
        slope -= abs(cost) * margin if margin < 0 else 0.0
        kinks[count], jumps[count] = abs(linear[i]) / margin, abs(cost) * margin
        count += margin > 0
    below, above = 0.0, _LARGEST_MULTIPLE
    pivot = 1.0  # near the optimum, the best multiple is near 1
    while count:
        jump = 0.0
        for k in range(count):
            jump += jumps[k] if kinks[k] > pivot else 0.0
        if pivot * square + slope - jump >= 0 or pivot == above:
            for k in range(count):
                slope -= jumps[k] if kinks[k] >= pivot else 0.0
            above = pivot
        else:
            below = pivot
        count, before = 0, count
        for k in range(before):
            kinks[count], jumps[count] = kinks[k], jumps[k]
            count += (below < kinks[k]) & (kinks[k] < above)
        pivot = kinks[count // 2]
    best = min(max(-slope / square, below), above) if square > 0 else above if slope < 0 else below
    return best * (1 + 2.0**-50)  # past the kink, where a hard margin's loss is finite

"""The primal and the dual objective, from the sums over the rows."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, MaskVector, Tensor, Vector
from dualgap.core.compiled import compiled, leaf
from dualgap.problems.linear.losses import LossSums
from dualgap.problems.linear.penalty import Penalty, conjugate, ratio, steepest, value_of


class Objectives(NamedTuple):
    """For each subproblem: the primal and its loss term at `stretch · W`, and the dual."""

    primals: Vector
    losses: Vector
    stretches: Vector
    duals: Vector


@compiled
def evaluate(
    penalty: Penalty,
    W: Tensor,
    sums: LossSums,
    Xtu: Tensor,
    stretch: float,
    centre: Vector,
    total_cost: float,
    negligible: Vector,
    live: MaskVector,
    found: Objectives,
) -> None:
    """Fill in `found`, with the better of `W` and `stretch · W`."""
    for p in range(len(W)):
        if not live[p]:
            continue
        plain = sums.value[p] + value_of(penalty, W[p], 1.0)
        stretched = sums.stretched[p] + value_of(penalty, W[p], stretch)
        # Undoing the centring rounds the intercepts. At a huge cost, margins need room for that.
        rounding = 0.0
        for k in range(W.shape[1]):
            for j in range(len(centre)):
                rounding += 1e-16 * total_cost * abs(W[p, k, j] * centre[j])
        if stretched < plain + rounding:
            found.primals[p], found.losses[p] = stretched, sums.stretched[p]
            found.stretches[p] = stretch
        else:
            found.primals[p], found.losses[p], found.stretches[p] = plain, sums.value[p], 1.0
        if len(negligible) > 0:
            value = sums.linear[p] - sums.quadratic[p] - _equality_error(W[p], Xtu[p], negligible)
            found.duals[p] = value if value > 0 else 0.0
        else:
            found.duals[p] = _best_dual(penalty, sums.linear[p], sums.quadratic[p], Xtu[p])


@leaf
def _best_dual(penalty: Penalty, linear: float, quadratic: float, Xtu: Floats) -> float:
    """Return the dual at the best of some fractions of the duals, all of which are feasible too.

    They are 0 and 1, the fractions that L1 alone allows, and the best fraction for L2 alone.
    """
    largest, intercepts, squares = steepest(penalty, Xtu)
    allowed, best = penalty.l1 * (1 - 1e-15), 0.0
    for scale in (
        1.0,
        ratio(allowed, max(largest, intercepts)),
        ratio(allowed, intercepts),
        ratio(linear, 2 * quadratic + ratio(squares, penalty.l2)),
    ):
        if 0 < scale <= 1:
            value = scale * (linear - scale * quadratic) - conjugate(penalty, Xtu, scale)
            best = value if value > best else best
    return best


@leaf
def _equality_error(W: Floats, Xtu: Floats, negligible: Floats) -> float:
    """Return what `Xᵀu ≠ 0` costs a dual without a penalty: infinity, unless it is `negligible`."""
    error = 0.0
    for k in range(len(W)):
        for j in range(W.shape[1]):
            error += abs(Xtu[k, j] * W[k, j]) if abs(Xtu[k, j]) <= negligible[j] else np.inf
    return error

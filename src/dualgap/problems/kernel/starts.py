"""Feasible points of the kernel QP."""

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices, Vector
from dualgap.core.compiled import compiled, inlined
from dualgap.problems.kernel.kkt import group_count
from dualgap.problems.kernel.qp import Dual, DualQP, Variables

_ROUNDING = 1e-13  # of a sum
_DUST = 1e-11  # of `Σ|β|`
_STRIDE = 7919  # a prime: steps of this size visit sorted rows in a fair order


def spread(totals: Floats, room: Floats, sides: Indices, priority: np.ndarray) -> Floats:
    """Fill the variables of each side to their `room`, by `priority`, until it has its total."""
    amounts, totals = np.zeros(len(room)), totals.astype(np.float64)
    _fill(
        totals, totals.copy(), np.minimum(room, totals[sides]), sides, priority.argsort(), amounts
    )
    return amounts


@compiled
def _fill(
    totals: Vector,
    left: Vector,
    room: Vector,
    sides: IndexVector,
    order: IndexVector,
    amounts: Vector,
) -> None:
    for k in order:
        side, rounding = sides[k], _ROUNDING * totals[sides[k]]
        if left[side] > rounding:
            amounts[k] = room[k] if room[k] <= left[side] + rounding else left[side]
            left[side] -= amounts[k]


def grown(qp: DualQP, dual: Dual, growth: float) -> Dual:
    """Return a guess for `qp` from the `dual` of the same with a box `growth` times smaller.

    Where most support vectors are at their bound, they will be again, so β grows with the box.
    """
    _, _, low, high, _ = qp.variables
    beta = snapped(qp, dual.beta * growth)
    at_bound = (beta != 0) & ((beta == low) | (beta == high))
    bounded, vectors = (np.add.reduceat(mask, qp.bounds[:-1]) for mask in (at_bound, beta != 0))
    grows = ((bounded > 0.3 * vectors) | qp.start.any())[qp.owners]
    return dual.scaled(np.where(grows, growth, 1.0))._replace(beta=np.where(grows, beta, dual.beta))


def snapped(qp: DualQP, beta: Floats) -> Floats:
    """Return `beta` with the values that rounding has moved off a bound put back on it."""
    bound = np.where(beta > 0, qp.variables.high, qp.variables.low)
    return np.where(abs(beta - bound) <= 1e-12 * abs(beta), bound, beta)


def feasible_near(qp: DualQP, guess: Floats) -> Floats:
    """Return a feasible β that differs from `guess` in few variables."""
    beta = np.minimum(np.maximum(snapped(qp, guess), qp.variables.low), qp.variables.high)
    _restore_sums(qp.variables, qp.bounds, qp.start, beta)
    return beta


@compiled
def _restore_sums(variables: Variables, bounds: IndexVector, start: Vector, beta: Vector) -> None:
    """Move first the variables that would shrink: they are likelier to belong at the bound."""
    _, _, low, high, groups = variables
    for subproblem in range(len(bounds) - 1):
        first, size = bounds[subproblem], bounds[subproblem + 1] - bounds[subproblem]
        stride = _STRIDE if size % _STRIDE else 1
        for group in range(group_count(variables, first, first + size)):
            lacking = mass = 0.0
            for i in range(first, first + size):
                lacking += start[i] - beta[i] if groups[i] == group else 0.0
                mass += abs(beta[i]) + abs(start[i])
            for turn in range(2 * size):
                if abs(lacking) <= _ROUNDING * mass:
                    break
                i = first + turn * stride % size
                bound = high[i] if lacking > 0 else low[i]
                if groups[i] == group and (bound == 0 or turn >= size):
                    fills = abs(bound - beta[i]) <= abs(lacking) + _ROUNDING * mass
                    moved = bound if fills else beta[i] + lacking
                    lacking, beta[i] = lacking - (moved - beta[i]) if fills else 0.0, moved


def without_dust(qp: DualQP, beta: Floats, diagonal: Floats) -> Floats | None:
    """Return `beta` with no free variables where only rounding made any. None if that is nowhere.

    The free variables set the offset. So one that is left a rounding error from its bound would
    put the offset at an end of its interval, where a fit from another start puts it in the middle.
    """
    cleared = beta.copy()
    return cleared if _clear_dust(qp.variables, qp.bounds, diagonal, cleared) else None


@compiled
def _clear_dust(variables: Variables, bounds: IndexVector, diagonal: Vector, beta: Vector) -> bool:
    _, _, low, high, groups = variables
    has_cleared = False
    for subproblem in range(len(bounds) - 1):
        first, last = bounds[subproblem], bounds[subproblem + 1]
        for group in range(group_count(variables, first, last)):
            if _is_dusty(variables, diagonal, beta, first, last, group):
                has_cleared = True
                for i in range(first, last):
                    nearest = low[i] if beta[i] - low[i] < high[i] - beta[i] else high[i]
                    beta[i] = nearest if groups[i] == group else beta[i]
    return has_cleared


@inlined
def _is_dusty(
    variables: Variables, diagonal: Floats, beta: Floats, first: int, last: int, group: int
) -> bool:
    """Tell whether the group is off its bounds by next to nothing, in β and in `w` alike."""
    rows, _, low, high, groups = variables
    distance = mass = 0.0
    for i in range(first, last):
        distance += min(beta[i] - low[i], high[i] - beta[i]) if groups[i] == group else 0.0
        mass += abs(beta[i])
    if not 0 < distance <= _DUST * mass:
        return False
    distance = mass = 0.0
    for i in range(first, last):
        length = np.sqrt(abs(diagonal[rows[i]]))
        distance += length * min(beta[i] - low[i], high[i] - beta[i]) if groups[i] == group else 0.0
        mass += length * abs(beta[i])
    return distance <= _DUST * mass

"""Feasible starting points of the kernel QP."""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled
from dualgap.problems.kernel.qp import Dual, DualQP, scattered


def spread(totals: Floats, room: Floats, sides: Indices, priority: np.ndarray) -> Floats:
    """Fill the variables of each side to their `room`, by `priority`, until it has its total."""
    room, order = np.minimum(room, totals[sides]), priority.argsort()
    amounts = np.zeros(len(room))
    _fill(totals.astype(np.float64), room, sides, order, amounts)
    return amounts


@compiled
def _fill(totals: Floats, room: Floats, sides: Indices, order: Indices, amounts: Floats) -> None:
    left = totals.copy()
    for k in order:
        side, rounding = sides[k], 1e-13 * totals[sides[k]]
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
    rows, _, low, high, group = qp.variables
    beta, sides = np.clip(snapped(qp, guess), low, high), 2 * qp.owners + group
    lacking = np.bincount(sides, qp.start - beta).astype(float)
    lacking[abs(lacking) <= 1e-13 * np.bincount(sides, abs(beta))] = 0
    if not lacking.any():
        return beta
    bound = np.where(lacking[sides] > 0, high, low)
    # Variables that would shrink come first: they are the likelier to belong at their new bound.
    priority = scattered(rows) >> np.uint64(1) | (bound != 0).astype(np.uint64) << np.uint64(63)
    room = abs(bound - beta)
    moves = spread(abs(lacking), room, sides, priority)
    return np.where(
        moves == room, bound, np.clip(beta + np.sign(lacking[sides]) * moves, low, high)
    )

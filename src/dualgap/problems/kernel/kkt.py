"""Where the variables of a kernel QP stand against its KKT conditions.

The gradient is `linear − Kβ`. At the optimum each group has an offset, such that no variable that
can rise has a gradient above it, and none that can fall has one below it.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Vector
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.rows import unsigned
from dualgap.problems.kernel.qp import DualQP, Variables


class KKTStatus(NamedTuple):
    """The violation of each subproblem, and the slack of each variable.

    Attributes
    ----------
    slack : how far the gradient is from the offset, on the side where the variable is satisfied at
        its bound. It is at most 0 for the *active* variables: the free ones and the violating ones.
    """

    violations: Vector
    slack: Vector


class Extremes(NamedTuple):
    """A group's largest gradient that can rise, its smallest that can fall, and its offset."""

    top: float
    bottom: float
    offset: float


def kkt_status(qp: DualQP, beta: Floats, outputs: Floats) -> KKTStatus:
    """Return the status of `beta`, whose `Kβ` is `outputs`."""
    status = KKTStatus(np.empty(qp.n_subproblems), np.empty(len(beta)))
    _fill_status(qp.variables, qp.bounds, beta, outputs, status)
    return status


@compiled
def _fill_status(
    variables: Variables, bounds: IndexVector, beta: Vector, outputs: Vector, status: KKTStatus
) -> None:
    _, linear, low, high, groups = variables
    for subproblem in range(len(bounds) - 1):
        first, last = unsigned(bounds[subproblem]), unsigned(bounds[subproblem + 1])
        violation = 0.0
        for group in range(group_count(variables, first, last)):
            top, bottom, offset = extremes(variables, beta, outputs, first, last, group)
            violation = max(violation, top - bottom)
            # Where the offset has an interval, the variables at its two ends are the active ones.
            ceiling, floor = min(offset, top), max(offset, bottom)
            for i in range(first, last):
                gradient = linear[i] - outputs[i]
                below = ceiling - gradient if beta[i] < high[i] else np.inf
                above = gradient - floor if beta[i] > low[i] else np.inf
                status.slack[i] = min(below, above) if groups[i] == group else status.slack[i]
        status.violations[subproblem] = violation


@inlined
def group_count(variables: Variables, first: int, last: int) -> int:
    """Return 2 if some of these variables are in group 1, and otherwise 1."""
    highest = 0
    for i in range(first, last):
        highest |= variables.group[i]
    return highest + 1


@leaf
def extremes(
    variables: Variables, beta: Floats, outputs: Floats, first: int, last: int, group: int
) -> Extremes:
    """Return a group's extremes. As in LIBSVM, its offset is the free variables' mean gradient."""
    _, linear, low, high, groups = variables
    top, bottom, free, total = -np.inf, np.inf, 0, 0.0
    for i in range(first, last):
        gradient, is_member = linear[i] - outputs[i], groups[i] == group
        rises, falls = is_member & (beta[i] < high[i]), is_member & (beta[i] > low[i])
        top = max(top, gradient if rises else -np.inf)
        bottom = min(bottom, gradient if falls else np.inf)
        free += rises & falls
        total += gradient if rises & falls else 0.0
    return Extremes(top, bottom, total / free if free else middle(top, bottom))


@inlined
def middle(top: float, bottom: float) -> float:
    """Return the middle of an offset's KKT interval, or the finite end that it has."""
    if top == -np.inf:
        return bottom if bottom < np.inf else 0.0
    return (top + bottom) / 2 if bottom < np.inf else top

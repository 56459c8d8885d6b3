"""A method's likely cost on one subproblem, in entries that coordinate descent would visit.

The constants are fitted to timings. They only choose a method, so an error costs time and no more.
"""

import math

import numpy as np

from dualgap.problems.linear.losses import CRAMMER_SINGER
from dualgap.solvers.linear.interior import count_constraints
from dualgap.solvers.linear.newton.curvature import LARGEST_FORMED
from dualgap.solvers.linear.task import LinearTask

_LARGEST_TABLE = 500_000  # entries, in the dense copy that the interior-point method makes


def of_newton(task: LinearTask) -> float:
    """Return the work of Newton's method."""
    subproblems, width, entries = task.problem.shape
    rows, stored = task.frame.n_rows, task.whole.X.size
    loss, l1 = task.problem.loss, task.problem.penalty.l1 > 0
    one_pass = width * (stored + 15 * rows)
    unknowns = width * (min(entries, rows // 2, 15 * rows**0.5) if l1 else entries)
    steps = (6 if loss.squared else 22) * (2 if l1 or width > 1 else 1)
    if unknowns > LARGEST_FORMED:
        return steps * (150 * one_pass + 3e7)
    used = stored / rows * unknowns / (width * entries)  # of a row's entries
    hessians = width * rows * used**2 * (0.15 if _is_dense(task) else 0.5) * (1 + steps / 10)
    factor = unknowns**3 / 40 + 10 * unknowns**2
    python = (40_000 + 300_000 / subproblems) * (2 if l1 else 1) + 20 * width * entries
    return hessians + steps * (one_pass + factor + python)


def of_interior(task: LinearTask) -> float:
    """Return the work of the interior-point method, or infinity where it does not apply."""
    (loss, penalty, features, _), rows = task.problem, task.frame.n_rows
    unknowns = loss.width * (features + 1)
    constraints = count_constraints(task.problem, rows)
    if (
        loss.kind == CRAMMER_SINGER
        or penalty.radius < math.inf
        or constraints * unknowns > _LARGEST_TABLE
    ):
        return math.inf
    if 0 <= task.max_iter < 10 or task.run.out_of_time():  # it cannot stop early
        return math.inf
    step = constraints * (8 + 3.5 * unknowns + unknowns**2 / 12) + unknowns**3 / 10
    return (8 if loss.squared else 14) * (1.6 if penalty.l1 > 0 else 1) * step


def of_row_span(task: LinearTask) -> float:
    """Return the work of solving in the span of a few wide rows, or infinity for other rows."""
    subproblems, width, entries = task.problem.shape
    rows, stored = task.frame.n_rows, task.whole.X.size
    l1, l2, _, _ = task.problem.penalty
    if not (l1 == 0 < l2 and max(2 * rows, 100) < entries - 1 and rows <= LARGEST_FORMED):
        return math.inf
    factorising = stored * rows * (0.04 if _is_dense(task) else 0.3) + rows**3 / 30 + 3e6
    return factorising / subproblems + 50 * width * rows**2


def _is_dense(task: LinearTask) -> bool:
    return isinstance(task.whole.X, np.ndarray)

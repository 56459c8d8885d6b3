"""An interior-point method for small problems, on which the others spend their time in Python.

A loss is a sum over constraints: the ends of a row's interval, or its wrong classes. The weights
exceed one by `e = normal·w − bound`. An L1 term is two more for each weight. That leaves

    minimise  ½ Σ l2 · w²  +  Σ cost · ξ (or ξ²)    subject to  ξ ≥ e,  ξ ≥ 0

Mehrotra's predictor-corrector method solves this in one compiled call. It takes some ten steps,
whatever the scaling and the costs.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import IndexVector, Matrix, Tensor, Vector, as_dense, spans
from dualgap.core.compiled import compiled, leaf
from dualgap.core.rows import signed, unsigned
from dualgap.problems.certificate import Status
from dualgap.problems.linear.conclusion import conclude
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.losses.loss import cost_of
from dualgap.problems.linear.losses.separate import FAR, interval
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear.interior.central_path import Constraints, Workspace, follow_path
from dualgap.solvers.linear.task import LinearTask

_ENTRIES_PER_THREAD = 20_000  # counted once for each subproblem
_FEW_ENTRIES = 3000  # below which a few more steps cost next to nothing


class _SharedTerms(NamedTuple):
    """What all subproblems have in common."""

    columns: Matrix  # the design matrix, transposed for loops along the rows
    y: Vector
    costs: Vector
    l1: Vector  # for each unknown
    l2: Vector


class _Origins(NamedTuple):
    """For each constraint of the loss: its row, its score, and the sign of its dual."""

    rows: IndexVector
    classes: IndexVector
    signs: Vector


def count_constraints(problem: LinearProblem, n_rows: int) -> int:
    """Return the most constraints that a subproblem has."""
    loss, l1 = problem.loss, problem.penalty.l1
    per_row = 2 if loss.kind == TUBE else max(loss.width - 1, 1)
    return n_rows * per_row + (2 * loss.width * (problem.features + 1) if l1 > 0 else 0)


def solve(task: LinearTask) -> LinearSolution:
    """Solve `task` from a cold start, since the method needs one that is far from the bounds."""
    problem, (X, y, costs), frame = task.problem, task.whole, task.frame
    columns, width = np.empty((problem.features + 1, len(y))), problem.loss.width
    np.subtract(as_dense(X).T, frame.centre[:, None], out=columns[:-1])
    columns[-1] = frame.bias
    l1, l2 = (np.concatenate([v] * width) for v in problem.penalty.per_entry(problem.features))
    terms, W = _SharedTerms(columns, y, costs, l1, l2), frame.cold_start(problem)
    duals, most = np.zeros((len(W), len(y), width)), count_constraints(problem, len(y))
    # Two more digits cost one more step. L1 needs them, to tell which weights are 0.
    tol = 1e-12 if problem.penalty.l1 > 0 or columns.size < _FEW_ENTRIES else task.tol / 1000

    def solve_some(some: slice) -> None:
        if task.run.out_of_time():
            return
        constraints = Constraints(np.empty((len(l1), most)), np.empty(most), np.empty(most))
        origins = _Origins(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most))
        loss, space = problem.loss.subset(some), Workspace.of(len(l1), most)
        flat, scale = W[some].reshape(-1, len(l1)), frame.score_scale
        _solve_each(terms, loss, scale, tol, constraints, origins, space, flat, duals[some])

    task.run.map(solve_some, spans(len(W), _ENTRIES_PER_THREAD // columns.size))
    task.scatter(duals)
    evaluator = task.gap_evaluator()
    stop = Status.TIME_LIMIT if task.run.out_of_time() else Status.STALLED
    return conclude(evaluator, evaluator.bounds(W, np.ones(len(W), bool)), stop, 1, duals)


@compiled
def _solve_each(
    terms: _SharedTerms,
    loss: Loss,
    scale: float,
    tol: float,
    constraints: Constraints,
    origins: _Origins,
    space: Workspace,
    W: Matrix,
    duals: Tensor,
) -> None:
    """Move `W` (subproblems × unknowns) to the optimum, and fill in the `duals`."""
    z, l1 = space.z, terms.l1
    for p in range(len(W)):
        of_loss, count = _build(terms, loss, p, constraints, origins)
        n_squared = of_loss if loss.squared else 0
        objective = follow_path(constraints, count, n_squared, terms.l2, W[p], scale, tol, space)
        for c in range(of_loss):
            row, dual = origins.rows[c], z[c] if loss.squared else min(z[c], constraints.costs[c])
            duals[p, row, origins.classes[c]] += origins.signs[c] * dual
            if loss.width > 1:
                duals[p, row, signed(terms.y[row])] -= dual
        # Under L1, either a weight is 0 or one of its two multipliers is at its cost.
        c = of_loss
        for j in range(len(l1)):
            if l1[j] > 0:
                slack = 1 - abs(z[c] - z[c + 1]) / constraints.costs[c]
                if l1[j] * abs(W[p, j]) < slack * objective:
                    W[p, j] = 0.0
                c += 2


@leaf
def _build(
    terms: _SharedTerms, loss: Loss, p: int, constraints: Constraints, origins: _Origins
) -> tuple[int, int]:
    """Fill in subproblem `p`'s constraints. Return how many the loss has, and how many in all."""
    (normals, bounds, costs), (rows, classes, signs), y = constraints, origins, terms.y
    count, total_cost = 0, 0.0
    for i in range(len(y)):
        cost = cost_of(terms.costs[i], y[i], loss.labels[p], loss.label_weights[p])
        low, high = interval(loss.kind, loss.margin, loss.labels[p], y[i])
        total_cost += cost
        for k in range(max(loss.width, 2)):
            if loss.width > 1:
                score, sign, bound = k, 1.0, FAR if k == y[i] else -loss.margin
            else:
                score, sign, bound = 0, 1.0 - 2 * k, -low if k else high
            if bound < FAR and cost > 0:
                rows[count], classes[count], signs[count] = i, score, sign
                bounds[count], costs[count], count = bound, cost, count + 1

    of_loss, entries = count, len(terms.columns)
    for j in range(len(normals)):
        normals[j] = 0.0
    for j in range(entries):
        for c in range(of_loss):
            value = signs[c] * terms.columns[j, unsigned(rows[c])]
            normals[unsigned(classes[c] * entries + j), c] = value
            if loss.width > 1:
                normals[signed(y[rows[c]]) * entries + j, c] = -value
    typical_cost = total_cost / max(of_loss, 1)  # for L1's constraints too, which centres the start
    for j in range(len(normals)):
        if terms.l1[j] > 0:
            for sign in (1.0, -1.0):
                normals[j, count] = sign * terms.l1[j] / typical_cost
                bounds[count], costs[count], count = 0.0, typical_cost, count + 1
    return of_loss, count

"""An interior-point method for small problems, on which the others spend their time in Python.

A loss is a sum over *sides*: the ends of a row's interval, or its wrong classes. The weights pass a
side by `e = normal·w − end`. An L1 term is two more sides for each weight. That leaves

    minimise  ½ Σ l2 · w²  +  Σ cost · ξ (or ξ²)    subject to  ξ ≥ e,  ξ ≥ 0

Mehrotra's predictor-corrector method solves this in one compiled call. It takes some ten steps,
whatever the scaling and the costs.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices, as_dense, spans
from dualgap.core.compiled import compiled, inner
from dualgap.core.rows import signed, unsigned
from dualgap.problems.certificate import Status
from dualgap.problems.linear.losses import Loss
from dualgap.problems.linear.problem import Solution
from dualgap.problems.linear.separate import FAR, cost_of, interval
from dualgap.solvers.linear.interior.central_path import Sides, follow
from dualgap.solvers.linear.task import Task

_CALL = 20_000  # entries × parts that are worth a thread
_TRIFLE = 3000  # entries, below which a few more steps cost next to nothing


def solve(task: Task) -> Solution:
    """Solve `task` from a cold start, since the method needs one that is far from the bounds."""
    problem, (X, y, costs), frame = task.problem, task.whole, task.frame
    table = np.empty((problem.features + 1, frame.size))  # by columns, for loops along the rows
    np.subtract(as_dense(X).T, frame.centre[:, None], out=table[:-1])
    table[-1] = frame.bias
    W = frame.origin(problem)
    l1, l2 = (
        np.concatenate([strengths] * problem.loss.width)
        for strengths in problem.penalty.per_entry(problem.features)
    )
    # Two more digits cost one more step. L1 needs them, to tell which weights are 0.
    aim = 1e-12 if problem.penalty.l1 > 0 or table.size < _TRIFLE else task.tol / 1000

    def solve_some(parts: slice) -> Floats:
        loss, flat = problem.loss.of_parts(parts), W[parts].reshape(-1, len(l1))
        return _solve_parts(table, y, costs, loss, l1, l2, flat, frame.unit, aim)

    duals = np.concatenate(task.run.map(solve_some, spans(len(W), _CALL // table.size)))
    task.deal(duals)
    judge = task.judge()
    return judge.conclude(judge.bounds(W, np.ones(len(W), bool)), Status.STALLED, 1, duals)


@compiled
def _solve_parts(
    table: Floats,
    y: Floats,
    costs: Floats,
    loss: Loss,
    l1: Floats,
    l2: Floats,
    W: Floats,
    unit: float,
    aim: float,
) -> Floats:
    """Move `W` (parts × unknowns) to the optimum, and return the duals."""
    duals = np.zeros((len(W), len(y), loss.width))
    for part in range(len(W)):
        sides, rows, classes, signs = _pose(table, y, costs, loss, part, l1)
        pulls, objective = follow(sides, l2, W[part], unit, aim)
        for s in range(len(rows)):
            pull = pulls[s] if loss.squared else min(pulls[s], sides.costs[s])
            duals[part, rows[s], classes[s]] += signs[s] * pull
            if loss.width > 1:
                duals[part, rows[s], signed(y[rows[s]])] -= pull
        # Under L1, either a weight is 0 or its two sides pull with their whole cost.
        s = len(rows)
        for j in range(len(l1)):
            if l1[j] > 0:
                slack = 1 - abs(pulls[s] - pulls[s + 1]) / sides.costs[s]
                if l1[j] * abs(W[part, j]) < slack * objective:
                    W[part, j] = 0.0
                s += 2
    return duals


@inner
def _pose(
    table: Floats, y: Floats, costs: Floats, loss: Loss, part: int, l1: Floats
) -> tuple[Sides, Indices, Indices, Floats]:
    """Return one part's sides, and the row, class and sign of each that belongs to the loss."""
    most = (loss.width + 1) * len(y) + 2 * len(l1)
    rows, classes = np.empty(most, np.int64), np.empty(most, np.int64)
    signs, ends, prices = np.empty(most), np.empty(most), np.empty(most)
    label, boost, count, total = loss.labels[part], loss.boosts[part], 0, 0.0
    for i in range(len(y)):
        cost = cost_of(costs[i], y[i], label, boost)
        low, high = interval(loss.kind, loss.margin, label, y[i])
        for k in range(max(loss.width, 2)):
            rows[count], prices[count] = i, cost
            if loss.width > 1:
                classes[count], signs[count] = k, 1.0
                ends[count] = FAR if k == y[i] else -loss.margin
            else:
                classes[count], signs[count], ends[count] = 0, 1.0 - 2 * k, -low if k else high
            count += (ends[count] < FAR) & (cost > 0)
        total += cost

    of_loss, entries, typical = count, len(table), total / max(count, 1)
    for j in range(len(l1)):
        count += 2 * (l1[j] > 0)
    normals = np.zeros((len(l1), count))
    for j in range(entries):
        for s in range(of_loss):
            value = signs[s] * table[j, unsigned(rows[s])]
            normals[unsigned(classes[s] * entries + j), s] = value
            if loss.width > 1:
                normals[signed(y[rows[s]]) * entries + j, s] = -value
    s = of_loss
    for j in range(len(l1)):
        for k in range(2 * (l1[j] > 0)):  # scaled to cost what a row does, which centres the start
            normals[j, s], ends[s], prices[s] = (1 - 2 * k) * l1[j] / typical, 0.0, typical
            s += 1
    sides = Sides(normals, ends[:count], prices[:count], of_loss * loss.squared)
    return sides, rows[:of_loss], classes, signs

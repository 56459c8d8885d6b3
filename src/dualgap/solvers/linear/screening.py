"""Solving under L1 on a growing set of columns, since most weights of wide rows stay 0.

A weight can leave 0 only if its slope, the entry of `|Xᵀu|`, passes `l1`. Each round admits the
columns whose slope comes near that, solves on all admitted so far, and is measured on every column.
"""

from collections.abc import Callable

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.certificate import Status
from dualgap.problems.linear import losses
from dualgap.problems.linear.conclusion import conclude
from dualgap.problems.linear.problem import LinearSolution
from dualgap.solvers.linear.task import LinearTask, WarmStart

_NEAR = 0.8  # of `l1`
_FIRST_GAP = 0.05
_GAP_FACTOR = 0.2  # from one round to the next


def suits(task: LinearTask) -> bool:
    """Tell whether screening pays. Newton's method is as fast on dense rows and a squared loss."""
    loss, penalty, features, _ = task.problem
    is_dense = isinstance(task.whole.X, np.ndarray)
    is_wide = features > max(task.frame.n_rows * (4 if is_dense else 1), 500)
    has_time = not 0 <= task.max_iter < 100
    return penalty.l1 > 0 and is_wide and has_time and not (is_dense and loss.squared)


def solve(task: LinearTask, solve_some: Callable[[LinearTask], LinearSolution]) -> LinearSolution:
    """Solve `task`, with `solve_some` for each set of columns."""
    problem, frame, tol = task.problem, task.frame, task.tol
    rows, evaluator = frame.products(task.whole.X), task.gap_evaluator()
    live = np.ones(problem.shape[0], bool)
    W, duals = task.start or (frame.cold_start(problem), None)
    if duals is None:
        scores = rows.multiply(frame.to_centred(W), live)
        smoothing = np.full(len(W), frame.score_scale)
        duals = losses.prox(problem.loss, task.whole, scores, 0 * scores, smoothing, live)
    admitted, start = abs(W[..., :-1]).max(axis=(0, 1)) > 0, task.start
    aim, iterations, stop = _FIRST_GAP / _GAP_FACTOR, 0, Status.STALLED
    while True:
        slopes = abs(rows.accumulate(duals, live)[..., :-1]).max(axis=(0, 1)) / problem.penalty.l1
        slopes[admitted] = 0
        new = _steepest(slopes, max(frame.n_rows // 2, int(admitted.sum()), 50))
        if iterations and aim == tol / 2 and slopes[new].max() <= 1:
            break
        admitted[new] = True
        is_last = np.count_nonzero(slopes > 1) <= 0.05 * np.count_nonzero(W[..., :-1])
        aim = tol / 2 if is_last else max(_GAP_FACTOR * aim, tol / 2)

        columns = admitted.nonzero()[0]
        some = task._replace(tol=aim, start=start).after(iterations).on_columns(columns)
        solution = solve_some(some).widened(columns, problem.features)
        W, duals, iterations = solution.weights, solution.duals, iterations + solution.iterations
        start = WarmStart(W, duals)
        stop = Status(max(solution.certificate.codes.max(), Status.STALLED))
        task.scatter(duals)
        bounds = evaluator.bounds(frame.to_centred(W), live)
        if (bounds.gaps <= tol).all() or not solution.certificate.converged:
            break
    return conclude(evaluator, bounds, stop, iterations, duals)


def _steepest(slopes: Floats, most: int) -> Indices:
    """Return up to `most` places whose slopes are near 1 or beyond, and at least one."""
    near = np.flatnonzero(slopes >= min(_NEAR, slopes.max()))
    return near[np.argpartition(slopes[near], -most)[-most:]] if len(near) > most else near

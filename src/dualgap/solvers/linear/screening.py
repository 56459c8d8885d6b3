"""Solving under L1 on a growing set of columns, since most weights of wide rows stay 0.

A weight can leave 0 only if the pull on it, `|Σ u x|`, passes `l1`. Each round admits the columns
whose pull comes near that, solves on all that have been admitted, and is judged on every column.
"""

from collections.abc import Callable

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.certificate import Status
from dualgap.problems.linear.problem import Solution
from dualgap.solvers.linear.task import Start, Task

_NEAR = 0.8  # of `l1`
_ROUGH = 0.05  # the first round's gap
_SHARPEN = 0.2


def suits(task: Task) -> bool:
    """Tell whether screening pays. Newton's method is as fast on dense rows and a squared loss."""
    loss, penalty, features, _ = task.problem
    is_dense = isinstance(task.whole.X, np.ndarray)
    is_wide = features > max(task.frame.size * (4 if is_dense else 1), 500)
    has_time = not 0 <= task.max_iter < 100
    return penalty.l1 > 0 and is_wide and has_time and not (is_dense and loss.squared)


def solve(task: Task, solve_some: Callable[[Task], Solution]) -> Solution:
    """Solve `task`, with `solve_some` for each set of columns."""
    problem, frame, tol = task.problem, task.frame, task.tol
    rows, judge, live = frame.products(task.whole.X), task.judge(), np.ones(problem.shape[0], bool)
    W, duals = task.start or (frame.origin(problem), None)
    if duals is None:
        scores, softness = rows.multiply(frame.enter(W), live), np.full(len(W), frame.unit)
        duals, _ = problem.loss.respond(task.whole, scores, 0 * scores, softness, live)
    admitted, start = abs(W[..., :-1]).max(axis=(0, 1)) > 0, task.start
    aim, iterations, stop = _ROUGH / _SHARPEN, 0, Status.STALLED
    while True:
        pulls = abs(rows.accumulate(duals, live)[..., :-1]).max(axis=(0, 1)) / problem.penalty.l1
        pulls[admitted] = 0
        new = _strongest(pulls, max(frame.size // 2, int(admitted.sum()), 50))
        if iterations and aim == tol / 2 and pulls[new].max() <= 1:
            break
        admitted[new] = True
        is_last = np.count_nonzero(pulls > 1) <= 0.05 * np.count_nonzero(W[..., :-1])
        aim = tol / 2 if is_last else max(_SHARPEN * aim, tol / 2)

        columns = admitted.nonzero()[0]
        some = task._replace(tol=aim, start=start).after(iterations).on_columns(columns)
        solution = solve_some(some).widened(columns, problem.features)
        W, duals, iterations = solution.weights, solution.duals, iterations + solution.iterations
        start, stop = Start(W, duals), Status(max(solution.certificate.codes.max(), Status.STALLED))
        task.deal(duals)
        bounds = judge.bounds(frame.enter(W), live)
        if (bounds.gaps <= tol).all() or not solution.certificate.converged:
            break
    return judge.conclude(bounds, stop, iterations, duals)


def _strongest(pulls: Floats, most: int) -> Indices:
    """Return up to `most` places whose pulls are near 1 or beyond, and at least one."""
    near = np.flatnonzero(pulls >= min(_NEAR, pulls.max()))
    return near[np.argpartition(pulls[near], -most)[-most:]] if len(near) > most else near

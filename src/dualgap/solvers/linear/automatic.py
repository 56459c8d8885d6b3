"""The choice of method, for rows in memory.

Coordinate descent is far faster than the others when the rows are well conditioned, and hopeless
when they are not. The others cost about the same either way. So descent runs for as long as it
promises to be the cheapest, and each further method takes over the subproblems on which the last
one stalled. All count work, so the choice never depends on the clock or on the threads.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dualgap.core.arrays import Floats, Mask, spans
from dualgap.core.blocks import StoredBlock
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status
from dualgap.problems.linear.conclusion import assess
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear import cost_model, interior, layout, newton, screening
from dualgap.solvers.linear.columns import take_columns, used_columns
from dualgap.solvers.linear.descent import Descent
from dualgap.solvers.linear.span import RowSpan, row_products
from dualgap.solvers.linear.task import LinearTask, WarmStart
from dualgap.solvers.linear.time_sharing import map_in_shares

_TINY = 1000  # entries: too few to give up the interior-point method's many digits for speed

# Work that is all in Python.
_SETTING_UP = 300_000  # of descent
_HANDOVER = 1_500_000  # of changing to Newton's method

_UNMEASURED_NOTE = "Time ran out before some classes were begun. Their objectives are given as inf."


def solve(
    problem: LinearProblem,
    whole: StoredBlock,
    run: Run,
    tol: float,
    max_iter: int,
    start: WarmStart | None = None,
) -> LinearSolution:
    """Solve `problem` on the rows of `whole` to a relative duality gap of `tol`."""
    whole = whole._replace(X=layout.fastest_form(whole.X, run))
    if (columns := used_columns(whole.X)) is None:
        return _solve_groups(problem, whole, run, tol, max_iter, start)
    X = take_columns(whole.X, columns)
    narrow, start = problem._replace(features=len(columns)), start and start.on_columns(columns)
    solution = _solve_groups(narrow, whole._replace(X=X), run, tol, max_iter, start)
    return solution.widened(columns, problem.features)


def _solve_groups(
    problem: LinearProblem,
    whole: StoredBlock,
    run: Run,
    tol: float,
    max_iter: int,
    start: WarmStart | None,
) -> LinearSolution:
    def solve_group(subproblems: slice, share: Run) -> LinearSolution:
        group, own_start = problem.subset(subproblems), start and start.subset(subproblems)
        if subproblems.start > 0 and run.out_of_time():
            return _unmeasured(group, len(whole.y), own_start)
        cold = LinearTask.of(group, whole, share, tol, max_iter)
        task = cold if own_start is None else cold.starting_from(own_start)
        screens = screening.suits(task)
        solution = screening.solve(task, _solve_task) if screens else _solve_task(task)
        used_short_cut = screens or start is not None
        if used_short_cut and solution.certificate.status == "stalled":
            return _solve_task(cold)
        return solution

    groups = spans(problem.shape[0], layout.group_size(problem, whole))
    solution = LinearSolution.join(map_in_shares(run, solve_group, groups))
    late = solution.certificate.codes == Status.TIME_LIMIT.value
    if late.any() and not run.out_of_time():  # the other groups left some of their shares
        left = max_iter if max_iter < 0 else max(max_iter - solution.iterations, 0)
        resumed = WarmStart(solution.weights, solution.duals).subset(late)
        rest = _solve_groups(problem.subset(late), whole, run, tol, left, resumed)
        return _improved(solution, rest, late)
    return solution


def _unmeasured(problem: LinearProblem, n_rows: int, start: WarmStart | None) -> LinearSolution:
    """Return a solution for classes that there is no time to start on, without reading a row."""
    count, width, _ = problem.shape
    W = np.zeros(problem.shape)
    W[..., -1] = -problem.loss.margin * problem.fit_intercept  # "not this class"
    primals, violations, losses = np.full((3, count), np.inf)
    codes = np.full(count, Status.TIME_LIMIT, np.int8)
    certificate = Certificate(primals, np.zeros(count), violations, codes, _UNMEASURED_NOTE)
    duals = np.zeros((count, n_rows, width))
    return LinearSolution(W if start is None else start.weights, certificate, losses, 0, duals)


def _solve_task(task: LinearTask) -> LinearSolution:
    methods = _methods(task)
    solution = next(methods)(task)
    for method in methods:
        left = solution.certificate.codes == Status.STALLED.value
        if not left.any():
            break
        solution = _improved(solution, method(_remainder(task, solution, left)), left)
    return solution


def _methods(task: LinearTask) -> Iterator[Callable[[LinearTask], LinearSolution]]:
    """Yield the methods to try, in order."""
    by_interior, in_span = cost_model.of_interior(task), cost_model.of_row_span(task)
    budget = in_span if in_span < math.inf else cost_model.of_newton(task)
    # Only Newton's method ends on the optimum itself, as a dual without a penalty needs too.
    is_exacting = task.problem.penalty.is_void or (task.tol < 1e-7 and budget < 1e9)
    is_small = by_interior < budget and not is_exacting
    if is_small:
        is_tiny = task.frame.n_rows * task.problem.features < _TINY
        budget = 0 if is_tiny else by_interior - _SETTING_UP / task.problem.shape[0]
    if not is_exacting and budget > 0 and budget >= (descent := Descent(task)).least_work():
        yield lambda _: descent.solve(budget + (_SETTING_UP if is_small else _HANDOVER))
    if is_small:
        yield interior.solve
    if in_span < math.inf:
        yield _in_row_span
    yield _by_newton
    if not is_small and by_interior < math.inf:
        yield interior.solve


def _by_newton(task: LinearTask) -> LinearSolution:
    problem, _, blocks, frame, run, tol, max_iter, start = task
    weights, duals = start or (None, None)
    if duals is not None:
        task.scatter(duals)
    solution = newton.solve(
        problem, blocks, run, tol, max_iter, weights, frame=frame, keep_duals=duals is not None
    )
    return solution._replace(duals=task.gather("duals"))


def _in_row_span(task: LinearTask) -> LinearSolution:
    """Solve in the span of the rows, where the weights lie unless there is L1."""
    problem, whole, _, frame, run, tol, max_iter, start = task
    products = row_products(whole.X, frame, run)
    if run.out_of_time():  # they are incomplete, and Newton's method only measures the start
        return _by_newton(task)
    span = RowSpan(whole.X, products, frame)
    narrow = problem._replace(features=span.rows.shape[1])
    start = start and start._replace(weights=span.narrow(frame.to_centred(start.weights)))
    inner = _solve_groups(narrow, whole._replace(X=span.rows), run, tol / 2, max_iter, start)
    W = problem.penalty.project(span.widen(inner.weights))
    stop = Status(max(inner.certificate.codes.max(), Status.STALLED))
    solution = assess(problem, whole, frame.to_raw(problem, W), inner.duals, tol, stop, run)
    return solution._replace(iterations=inner.iterations)


def _remainder(task: LinearTask, solution: LinearSolution, left: Mask) -> LinearTask:
    """Return the task of the subproblems that are `left`, with `solution` as its start.

    Poor duals are worse than none as Newton's multipliers, but a squared loss needs no multipliers.
    """
    is_useful = task.problem.loss.squared or solution.certificate.relative_gaps.max() < 0.3
    return task.after(solution.iterations)._replace(
        problem=task.problem.subset(left),
        frame=task.frame._replace(intercepts=task.frame.intercepts[left]),
        start=WarmStart(solution.weights, solution.duals).subset(left) if is_useful else None,
    )


def _improved(first: LinearSolution, second: LinearSolution, subproblems: Mask) -> LinearSolution:
    """Return `first`, with those of its `subproblems` replaced on which `second` did better."""
    old, new = first.certificate, second.certificate
    better = (new.codes == Status.OPTIMAL.value) | ~(old.primals[subproblems] <= new.primals)
    places = np.flatnonzero(subproblems)
    old.codes[places] = new.codes
    for mine, theirs in zip(_arrays(first), _arrays(second), strict=True):
        mine[places[better]] = theirs[better]
    return first._replace(iterations=first.iterations + second.iterations)


def _arrays(solution: LinearSolution) -> tuple[Floats, ...]:
    proof = solution.certificate
    bounds = proof.primals, proof.duals, proof.kkt_violations
    return solution.weights, solution.losses, solution.duals, *bounds

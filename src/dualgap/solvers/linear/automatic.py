"""The choice between the two solvers, for rows in memory.

Coordinate descent is far faster when the rows are well conditioned, and hopeless when they are not.
Newton's method costs about the same either way. So the first runs for as long as it promises to
beat the second, which takes over from there. Both count work, so the choice never depends on the
clock or on the threads.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask, Rows, spans
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.rows import compress
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status
from dualgap.problems.linear.bounds import Judge, RowState, assess
from dualgap.problems.linear.problem import Frame, Problem, Solution, find_frame
from dualgap.solvers.linear import newton
from dualgap.solvers.linear.coordinate import Descent
from dualgap.solvers.linear.curvature import LARGEST_FORMED
from dualgap.solvers.linear.span import Span

_HANDOVER = 1_500_000  # the work, all in Python, of changing methods
_BLOCK = 300_000  # the least work that is worth a thread


class Start(NamedTuple):
    """Weights to start from and, if the rows may be the same, duals. Any values are safe."""

    weights: Floats
    duals: Floats | None = None


def solve(
    problem: Problem,
    whole: StoredBlock,
    run: Run,
    tol: float,
    max_iter: int,
    start: Start | None = None,
) -> Solution:
    """Solve `problem` on the rows of `whole` to a relative duality gap of `tol`."""
    if isinstance(whole.X, np.ndarray):
        whole = whole._replace(X=_fastest_form(problem, whole.X, run))

    def solve_group(parts: slice) -> Solution:
        own = start and Start(
            start.weights[parts], None if start.duals is None else start.duals[parts]
        )
        solution = _solve_group(problem.of_parts(parts), whole, run, tol, max_iter, own)
        if own and solution.certificate.status == "stalled":
            return _solve_group(problem.of_parts(parts), whole, run, tol, max_iter, None)
        return solution

    return Solution.join(run.map(solve_group, spans(problem.shape[0], _group_size(problem, whole))))


def _fastest_form(problem: Problem, X: Floats, run: Run) -> Rows:
    """Return dense rows in C order, or as CSR if they are mostly zeros."""
    # Only dense rows are centred, which is worth something when the intercept is free.
    sample, density = X[:: len(X) // 100 + 1], 0.125 if problem.has_free_intercept else 0.25
    if X.size > 200_000 and X.shape[1] >= 64 and np.count_nonzero(sample) < density * sample.size:
        return compress(X, run)
    return np.ascontiguousarray(X)


def _group_size(problem: Problem, whole: StoredBlock) -> int:
    """Return how many parts should share each pass over the rows."""
    if not isinstance(whole.X, np.ndarray) and whole.X.nnz + problem.features > 100_000:
        return 1  # a sparse pass gains nothing from sharing, and one part's weights stay in cache
    return newton.group_size(problem)


def _blocks(problem: Problem, whole: StoredBlock, run: Run) -> MemoryBlocks:
    parts, width, entries = problem.shape
    rows, stored = len(whole.y), whole.X.size
    work = stored + 10 * rows * parts * width
    # Every block returns its own Hessians, and together they must stay small beside the rows.
    hessians = parts * min(width * entries, LARGEST_FORMED) ** 2
    most = 1 + work / 1e8 if parts >= 16 else max(stored / (8 * hessians), 2)
    count = min(work / _BLOCK, work / (80 * entries), most, 8)
    return MemoryBlocks(whole, 2 ** int(np.log2(max(count, 1))), run)


def _newton_work(problem: Problem, whole: StoredBlock) -> float:
    """Estimate the work of Newton's method on one part, in entries that descent would visit."""
    (parts, width, entries), rows, stored = problem.shape, len(whole.y), whole.X.size
    loss, dense, l1 = problem.loss, isinstance(whole.X, np.ndarray), problem.penalty.l1 > 0
    if _is_wide(problem, whole):
        narrowing = stored * rows * (0.04 if dense else 0.3) + rows**3 / 30 + 3e6
        return narrowing / parts + 50 * width * rows**2
    one_pass = width * (stored + 15 * rows)
    unknowns = width * (min(entries, rows // 2, 15 * rows**0.5) if l1 else entries)
    steps = (6 if loss.squared else 22) * (2 if l1 or width > 1 else 1)
    if unknowns > LARGEST_FORMED:
        return steps * (150 * one_pass + 3e7)
    used = stored / rows * unknowns / (width * entries)  # of a row's entries
    hessians = width * rows * used**2 * (0.15 if dense else 0.5) * (1 + steps / 10)
    factor = unknowns**3 / 40 + 10 * unknowns**2
    python = (40_000 + 150_000 / parts) * (2 if l1 else 1) + 20 * width * entries
    return hessians + steps * (one_pass + factor + python)


def _solve_group(
    problem: Problem, whole: StoredBlock, run: Run, tol: float, max_iter: int, start: Start | None
) -> Solution:
    blocks = _blocks(problem, whole, run)
    frame = find_frame(problem, blocks)
    if start is not None and start.duals is not None:
        start = start._replace(duals=_feasible(problem, whole, start.duals))
    budget = _newton_work(problem, whole)
    # Only Newton's method ends on the optimum itself, as a dual without a penalty needs too.
    exacting = tol < 1e-7 and budget < 1e9
    if problem.penalty.is_void or exacting:
        return _by_newton(problem, whole, blocks, frame, run, tol, max_iter, start)
    descent = Descent(Judge(problem, frame, blocks, tol), whole, run)
    if budget < descent.least_work():
        return _by_newton(problem, whole, blocks, frame, run, tol, max_iter, start)

    W = frame.origin(problem) if start is None else frame.enter(start.weights)
    descent.start(W, None if start is None else start.duals)
    bounds, stop = descent.solve(tol, max_iter, budget + _HANDOVER)
    bounds = descent.judge.without_dust(bounds)
    certificate = bounds.certificate(problem, tol, np.full(len(W), stop.value))
    first = Solution(
        frame.leave(bounds.weights), certificate, bounds.losses, descent.iterations, descent.duals
    )
    left = certificate.codes != Status.OPTIMAL.value
    if stop != Status.STALLED or not left.any():
        return first

    start = Start(first.weights[left], first.duals[left]) if bounds.gaps.max() < 0.3 else None
    frame = frame._replace(intercepts=frame.intercepts[left])
    remaining = max(max_iter - first.iterations, -1)
    second = _by_newton(problem.of_parts(left), whole, blocks, frame, run, tol, remaining, start)
    return _improved(first, second, left)


def _by_newton(
    problem: Problem,
    whole: StoredBlock,
    blocks: MemoryBlocks,
    frame: Frame,
    run: Run,
    tol: float,
    max_iter: int,
    start: Start | None,
) -> Solution:
    if _is_wide(problem, whole):
        solution = _by_narrowing(problem, whole, frame, run, tol, max_iter, start)
        if solution.certificate.status != "stalled":
            return solution
        start = Start(solution.weights, solution.duals)
    weights, duals = start or (None, None)
    if duals is not None:
        blocks.states = [RowState(np.ascontiguousarray(duals[:, at])) for at in blocks.spans]
    solution = newton.solve(
        problem, blocks, run, tol, max_iter, weights, frame=frame, keep_duals=duals is not None
    )
    return replace(solution, duals=np.concatenate([s.duals for s in blocks.states], axis=1))


def _is_wide(problem: Problem, whole: StoredBlock) -> bool:
    rows = len(whole.y)
    return (
        problem.penalty.l1 == 0 < problem.penalty.l2
        and max(2 * rows, 100) < problem.features
        and rows <= LARGEST_FORMED
    )


def _by_narrowing(
    problem: Problem,
    whole: StoredBlock,
    frame: Frame,
    run: Run,
    tol: float,
    max_iter: int,
    start: Start | None,
) -> Solution:
    """Solve in the span of the rows, where the weights lie unless there is L1."""
    span = Span(whole.X, frame, run)
    narrow = problem._replace(features=span.rows.shape[1])
    start = start and start._replace(weights=span.narrow(frame.enter(start.weights)))
    inner = _solve_group(narrow, whole._replace(X=span.rows), run, tol / 2, max_iter, start)
    W = problem.penalty.confine(span.widen(inner.weights))
    stop = Status(max(inner.certificate.codes.max(), Status.STALLED))
    solution = assess(problem, whole, frame.leave(W), inner.duals, tol, stop, run)
    return replace(solution, iterations=inner.iterations)


def _improved(first: Solution, second: Solution, parts: Mask) -> Solution:
    """Return `first`, with those of its `parts` replaced on which `second` did better."""
    old, new = first.certificate, second.certificate
    better = (new.codes == Status.OPTIMAL.value) | (new.primals < old.primals[parts])
    places = np.flatnonzero(parts)
    old.codes[places] = new.codes
    for mine, theirs in zip(_arrays(first, old), _arrays(second, new), strict=True):
        mine[places[better]] = theirs[better]
    return replace(first, iterations=first.iterations + second.iterations)


def _arrays(solution: Solution, proof: Certificate) -> tuple[Floats, ...]:
    bounds = proof.primals, proof.duals, proof.kkt_violations
    return solution.weights, solution.losses, solution.duals, *bounds


def _feasible(problem: Problem, whole: StoredBlock, duals: Floats) -> Floats:
    """Project `duals` onto their boxes: a proximal step with all but infinite inertia."""
    parts = len(duals)
    return problem.loss.respond(whole, duals, duals, np.full(parts, 1e100), np.ones(parts, bool))[0]

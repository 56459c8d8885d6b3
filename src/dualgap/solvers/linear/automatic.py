"""The choice between the two solvers, for rows in memory.

Coordinate descent is far faster when the rows are well conditioned, and hopeless when they are not.
Newton's method costs about the same either way. So the first runs for as long as it promises to
beat the second, which takes over from there. Both count work, so the choice never depends on the
clock or on the threads.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask, spans
from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status
from dualgap.problems.linear.bounds import Judge, RowState
from dualgap.problems.linear.losses import respond
from dualgap.problems.linear.problem import Frame, Problem, Solution, find_frame
from dualgap.solvers.linear import newton
from dualgap.solvers.linear.coordinate import Descent
from dualgap.solvers.linear.sweeps import VISIT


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
        whole = whole._replace(X=np.ascontiguousarray(whole.X))

    def solve_group(parts: slice) -> Solution:
        own = start and Start(
            start.weights[parts], None if start.duals is None else start.duals[parts]
        )
        solution = _solve_group(problem.of_parts(parts), whole, run, tol, max_iter, own)
        if own and solution.certificate.status == "stalled":
            return _solve_group(problem.of_parts(parts), whole, run, tol, max_iter, None)
        return solution

    return Solution.join(run.map(solve_group, spans(problem.shape[0], _group_size(problem, whole))))


def _group_size(problem: Problem, whole: StoredBlock) -> int:
    """Return how many parts should share each pass over the rows."""
    if not isinstance(whole.X, np.ndarray) and whole.X.nnz + problem.features > 100_000:
        return 1  # a sparse pass gains nothing from sharing, and one part's weights stay in cache
    return newton.group_size(problem)


def _blocks(problem: Problem, whole: StoredBlock, run: Run) -> MemoryBlocks:
    parts, width, entries = problem.shape
    rows, stored = len(whole.y), whole.X.size
    work = stored + 10 * rows * parts * width
    # Each block's sums must be small beside the block.
    sums = entries * (min(width**2 * entries, 1e6 / entries) if parts * width > 1 else 20)
    count = min(work / 1e6, work / (4 * sums), 8)
    return MemoryBlocks(whole, 2 ** int(np.log2(max(count, 1))), run)


def _newton_work(problem: Problem, whole: StoredBlock) -> tuple[float, float]:
    """Estimate the work for one part of Newton's method, and of one sweep of descent."""
    (parts, width, entries), rows, stored = problem.shape, len(whole.y), whole.X.size
    loss, dense = problem.loss, isinstance(whole.X, np.ndarray)
    sweep = width * (stored + VISIT * rows)
    unknowns = width * (min(entries, rows) if problem.penalty.l1 > 0 else entries)
    steps = (8 if loss.squared else 40) * (2 if problem.penalty.l1 > 0 or width > 1 else 1)
    if unknowns > newton.LARGEST_FORMED:
        return steps * (40 * sweep + 3e7), sweep
    hessians = width * stored * (stored / rows) * (0.15 if dense else 1) * (1 + steps / 15)
    factor = unknowns**3 / 40 + 20 * unknowns**2
    return hessians + steps * (0.5 * sweep + factor + 60_000 + 500_000 / parts), sweep


def _solve_group(
    problem: Problem, whole: StoredBlock, run: Run, tol: float, max_iter: int, start: Start | None
) -> Solution:
    blocks = _blocks(problem, whole, run)
    frame = find_frame(problem, blocks)
    if start is not None and start.duals is not None:
        start = start._replace(duals=_feasible(problem, whole, start.duals))
    budget, sweep = _newton_work(problem, whole)
    exacting = tol < 1e-7 and budget < 1e9  # only Newton's method ends on the optimum itself
    exacting |= problem.penalty.l1 > 0 and budget < 2e7
    if problem.penalty.is_void or exacting or budget < 15 * sweep:
        return _by_newton(problem, blocks, frame, run, tol, max_iter, start)

    W = frame.origin(problem) if start is None else frame.enter(start.weights)
    duals = None if start is None or start.duals is None else start.duals.copy()
    descent = Descent(Judge(problem, frame, blocks, tol), whole, W, duals, run)
    bounds, stop = descent.solve(tol, max_iter, budget)
    certificate = bounds.certificate(problem, tol, np.full(len(W), stop.value))
    first = Solution(
        frame.leave(bounds.weights), certificate, bounds.losses, descent.iterations, descent.duals
    )
    left = certificate.codes != Status.OPTIMAL.value
    if stop != Status.STALLED or not left.any():
        return first

    start = Start(first.weights[left], first.duals[left]) if bounds.gaps.max() < 0.3 else None
    frame = frame._replace(intercepts=frame.intercepts[left])
    second = _by_newton(problem.of_parts(left), blocks, frame, run, tol, max_iter, start)
    return _improved(first, second, left, max_iter)


def _by_newton(
    problem: Problem,
    blocks: MemoryBlocks,
    frame: Frame,
    run: Run,
    tol: float,
    max_iter: int,
    start: Start | None,
) -> Solution:
    weights, duals = start or (None, None)
    if duals is not None:
        blocks.states = [RowState(np.ascontiguousarray(duals[:, at])) for at in blocks.spans]
    solution = newton.solve(
        problem, blocks, run, tol, max_iter, weights, frame=frame, keep_duals=duals is not None
    )
    return replace(solution, duals=np.concatenate([s.duals for s in blocks.states], axis=1))


def _improved(first: Solution, second: Solution, parts: Mask, max_iter: int) -> Solution:
    """Return `first`, with those of its `parts` replaced on which `second` did better."""
    old, new = first.certificate, second.certificate
    better = (new.codes == Status.OPTIMAL.value) | (new.primals < old.primals[parts])
    places = np.flatnonzero(parts)
    old.codes[places] = new.codes
    for mine, theirs in zip(_arrays(first, old), _arrays(second, new), strict=True):
        mine[places[better]] = theirs[better]
    iterations = first.iterations + second.iterations
    return replace(first, iterations=min(iterations, max_iter) if max_iter > 0 else iterations)


def _arrays(solution: Solution, proof: Certificate) -> tuple[Floats, ...]:
    bounds = proof.primals, proof.duals, proof.kkt_violations
    return solution.weights, solution.losses, solution.duals, *bounds


def _feasible(problem: Problem, whole: StoredBlock, duals: Floats) -> Floats:
    """Project `duals` onto their boxes: a proximal step with all but infinite inertia."""
    parts, result = len(duals), np.empty(duals.shape)
    args = duals, duals, np.zeros(parts), duals, np.full(parts, 1e100), np.ones(parts, bool)
    respond(problem.loss, whole.y, whole.costs, *args, result)
    return result

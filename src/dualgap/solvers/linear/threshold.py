"""The L1 strength at which the first weight leaves 0."""

import numpy as np

from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear import losses
from dualgap.problems.linear.frame import find_frame
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear.automatic import solve

_TOL = 1e-8


def l1_threshold(problem: LinearProblem, whole: StoredBlock, run: Run) -> float:
    """Return the least `l1` under which all penalised weights of a classifier can be 0.

    It is the steepest rate at which the loss can fall from there, per unit of `Σ|w|`.
    """
    frame = find_frame(problem, MemoryBlocks(whole, 1, run))
    subproblems, width, _ = problem.shape
    live = np.ones(subproblems, bool)

    def solved(l1: float) -> LinearSolution:
        penalty = Penalty(l1, 0.0, intercept_weight=problem.penalty.intercept_weight)
        return solve(problem._replace(penalty=penalty), whole, run, _TOL, -1)

    if problem.loss.squared or not problem.has_free_intercept:
        scores = np.zeros((subproblems, len(whole.y), width)) + frame.intercepts[:, None, None]
        duals = losses.prox(
            problem.loss, whole, scores, 0 * scores, np.full(subproblems, 1e-100), live
        )
        at_zero = None
    else:
        at_zero = solved(1e100)
        duals = at_zero.duals
    Xtu = frame.products(whole.X).accumulate(duals, live)
    weight = problem.penalty.intercept_weight
    upper = float(max(abs(Xtu[..., :-1]).max(), weight and abs(Xtu[..., -1]).max() / weight))
    if at_zero is None:
        return upper

    # The best intercept puts rows on the hinge's corner, so those slopes are only a bound. Any
    # weights give a bound from below, and solving at that bound raises it (Dinkelbach's method).
    lower, l1 = 0.0, upper / 2
    while l1 > 1e-4 * upper:
        solution = solved(l1)
        gains = at_zero.losses - solution.losses
        sizes = abs(solution.weights[..., :-1]).sum(axis=(1, 2))
        moved = (gains > 100 * _TOL * at_zero.losses) & (sizes > 0)
        rate = (gains[moved] / sizes[moved]).max(initial=0)
        if lower > 0 and rate < l1:
            break
        lower = max(lower, rate)
        l1 = 1.001 * lower or l1 / 4
    return float(lower)

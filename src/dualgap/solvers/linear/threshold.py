"""The L1 strength at which the first weight leaves 0."""

import numpy as np

from dualgap.core.blocks import MemoryBlocks, StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import Problem, Solution, find_frame
from dualgap.solvers.linear.automatic import solve

_TOL = 1e-8


def l1_threshold(problem: Problem, whole: StoredBlock, run: Run) -> float:
    """Return the least `l1` under which all penalised weights of a classifier can be 0.

    It is the steepest rate at which the loss can fall from there, per unit of `Σ|w|`.
    """
    frame = find_frame(problem, MemoryBlocks(whole, 1, run))
    parts, width, _ = problem.shape
    live = np.ones(parts, bool)

    def solved(l1: float) -> Solution:
        penalty = Penalty(l1, 0.0, reach=problem.penalty.reach)
        return solve(problem._replace(penalty=penalty), whole, run, _TOL, -1)

    if problem.loss.squared or not problem.has_free_intercept:
        scores = np.zeros((parts, len(whole.y), width)) + frame.intercepts[:, None, None]
        duals, _ = problem.loss.respond(whole, scores, 0 * scores, np.full(parts, 1e-100), live)
        origin = None
    else:
        origin = solved(1e100)
        duals = origin.duals
    image = frame.products(whole.X).accumulate(duals, live)
    reach = problem.penalty.reach
    upper = float(max(abs(image[..., :-1]).max(), reach and abs(image[..., -1]).max() / reach))
    if origin is None:
        return upper

    # The best intercept puts rows on the hinge's corner, so those slopes are only a bound. Any
    # weights give a bound from below, and solving at that bound raises it (Dinkelbach's method).
    lower, l1 = 0.0, upper / 2
    while l1 > 1e-4 * upper:
        solution = solved(l1)
        gains = origin.losses - solution.losses
        sizes = abs(solution.weights[..., :-1]).sum(axis=(1, 2))
        moved = (gains > 100 * _TOL * origin.losses) & (sizes > 0)
        rate = (gains[moved] / sizes[moved]).max(initial=0)
        if lower > 0 and rate < l1:
            break
        lower = max(lower, rate)
        l1 = 1.001 * lower or l1 / 4
    return float(lower)

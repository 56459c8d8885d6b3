"""Minibatch stochastic subgradient descent, for the mean multiclass hinge plus a penalty.

Each update takes a subgradient step on the batch's loss, then the proximal step of the penalty
(weight decay for L2, shrinking toward 0 for L1), and then projects onto the max-norm ball.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import row_norms

from dualgap.core.arrays import Floats
from dualgap.core.blocks import StoredBlock
from dualgap.core.errors import InputError
from dualgap.core.run import Progress, Run
from dualgap.problems.certificate import Status
from dualgap.problems.linear.conclusion import assess
from dualgap.problems.linear.multiclass_hinge import hinge_gradient, hinge_terms
from dualgap.problems.linear.problem import LinearProblem, LinearSolution

_PATIENCE = 3  # epochs without a new best objective, after which the rate is halved
_HALVINGS = 10


class StepRule(NamedTuple):
    """How to step."""

    rate: float
    batch_size: int
    random: np.random.RandomState


def natural_rate(problem: LinearProblem, whole: StoredBlock) -> float:
    """Return a rate at which one row's step moves its scores by about the margin."""
    mean_square = np.average(row_norms(whole.X, squared=True), weights=whole.costs)
    return problem.loss.margin / (float(mean_square) + problem.fit_intercept or 1.0)


def solve(
    problem: LinearProblem,
    whole: StoredBlock,
    run: Run,
    tol: float,
    max_iter: int,
    W: Floats,
    rule: StepRule,
) -> tuple[LinearSolution, list[float]]:
    """Run epochs from `W`. Return the last weights, and the objective after each epoch."""
    history: list[float] = []
    mean_slopes, idle, halvings = np.zeros((len(whole.y), len(W))), 0, 0
    while True:
        rate = rule.rate / 2**halvings
        with np.errstate(over="ignore", invalid="ignore"):
            W, slopes = _epoch(problem, whole, run, W, rule._replace(rate=rate))
        if not np.isfinite(W).all():
            raise InputError(f"The weights overflowed at a learning rate of {rate:g}: lower it.")
        # Any mean of a row's slopes is a valid dual, and a running one approaches the optimal.
        mean_slopes += (slopes - mean_slopes) * 4 / (len(history) + 4)
        stop = Status.MAX_ITER if 0 <= max_iter <= len(history) + 1 else Status.STALLED
        stop = Status.TIME_LIMIT if run.out_of_time() else stop
        solution = assess(problem, whole, W[None], mean_slopes[None], tol, stop, run)
        certificate = solution.certificate
        idle = 0 if certificate.primal < (1 - 1e-4) * min(history, default=np.inf) else idle + 1
        history.append(certificate.primal)
        run.report(Progress(len(history), certificate.relative_gap))
        if idle == _PATIENCE:
            idle, halvings = 0, halvings + 1
        if certificate.converged or stop != Status.STALLED or halvings > _HALVINGS:
            return solution._replace(iterations=len(history)), history


def _epoch(
    problem: LinearProblem, whole: StoredBlock, run: Run, W: Floats, rule: StepRule
) -> tuple[Floats, Floats]:
    """Pass once over the rows, in random order, from `W` (classes × features and intercept).

    Return the new weights, and the slope that each row's loss had when it was visited.
    """
    (X, y, costs), (rate, batch_size, random) = whole, rule
    l1, l2 = problem.penalty.per_entry(problem.features)
    order = random.permutation(np.flatnonzero(costs))
    slopes = np.zeros((len(y), len(W)))
    W, labels = W.copy(), y.astype(np.intp)
    for first in range(0, len(order), batch_size):
        if run.out_of_time():
            break
        batch = order[first : first + batch_size]
        rows = X[batch]
        args = rows, labels[batch], costs[batch], problem.loss.margin
        _, slopes[batch] = hinge_terms(W[:, :-1], W[:, -1], *args)
        gradient, intercept_gradient = hinge_gradient(rows, slopes[batch])
        step = rate * len(order) / min(batch_size, len(order))
        W[:, :-1] -= step * gradient
        W[:, -1] -= step * problem.fit_intercept * intercept_gradient
        if problem.penalty.l1 > 0:
            W -= np.clip(W, -rate * l1, rate * l1)
        W = problem.penalty.project(W / (1 + rate * l2))
    return W, slopes

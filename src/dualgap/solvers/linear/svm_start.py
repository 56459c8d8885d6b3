"""A starting point for the kernel SVM's dual problem, when the kernel is linear."""

import numpy as np

from dualgap.core.arrays import Floats, Rows
from dualgap.core.blocks import StoredBlock
from dualgap.core.run import Run
from dualgap.problems.linear import losses
from dualgap.problems.linear.losses import HINGE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear.automatic import solve


def svm_duals(X: Rows, signs: Floats, costs: Floats, run: Run, tol: float = 1e-6) -> Floats:
    """Return nearly optimal `α` for the binary SVM, with `0 ≤ α ≤ costs` and `Σ sign · α = 0`.

    `costs` are finite, and `tol` is a relative duality gap.
    """
    problem = LinearProblem(Loss.single(HINGE, 1), Penalty(0.0, 1.0), X.shape[1], True)
    whole = StoredBlock(X, 1.0 * (signs > 0), np.array(costs, np.float64))
    solution = solve(problem, whole, run, tol, -1)
    # A proximal step puts on their bounds the duals that have only come near them.
    w = solution.weights[0, 0]
    scores = (X @ w[:-1] + w[-1]).reshape(1, -1, 1)
    smoothing = np.full(1, whole.costs.max() / max(abs(solution.duals).max(), 1e-100))
    duals = losses.prox(problem.loss, whole, scores, solution.duals, smoothing, np.ones(1, bool))
    alphas = abs(duals[0, :, 0])

    # Take what is left of the imbalance from the heavier side, sparing the duals at their bound.
    surplus = alphas @ np.sign(signs)
    heavy = np.flatnonzero((signs * surplus > 0) & (alphas > 0))
    heavy = heavy[np.argsort(alphas[heavy] == costs[heavy], kind="stable")]
    alphas[heavy] = np.clip(alphas[heavy].cumsum() - abs(surplus), 0, alphas[heavy])
    return alphas

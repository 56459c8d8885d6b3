"""From a `DualQP` to a fitted model with its certificate, without scikit-learn.

operator = training_operator(kernel, data.X, run)
qp = build_qp(Objective(Formulation.C_SVC, C=10), data, data.weights, operator)
trained = train(qp, data, kernel, operator, Settings(1e-3, -1, default_memory(data.X)), run)
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.data import Data
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.precomputed import checked_matrix
from dualgap.problems.certificate import Certificate
from dualgap.problems.kernel.layout import margins_and_intercepts, to_model
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.kernel.qp import Dual, DualQP, Formulation
from dualgap.problems.kernel.residuals import certificate
from dualgap.solvers.kernel.calibration import Sigmoids, calibrate
from dualgap.solvers.kernel.forecast import warn_if_long
from dualgap.solvers.kernel.plan import Plan
from dualgap.solvers.kernel.solve import Settings, Start, solve

_NO_SIGMOIDS = Sigmoids(np.empty(0), np.empty(0))


class Trained(NamedTuple):
    """A fit. Another on the same operator can start from its `dual`."""

    model: KernelModel
    certificate: Certificate
    iterations: Indices
    sigmoids: Sigmoids
    dual: Dual


def default_memory(X: Rows) -> float:
    """Return the bytes for kernel values. The more bytes `X` has, the more an entry costs."""
    size = float(X.size * X.dtype.itemsize)
    if getattr(X, "is_remote", False):  # the client of a cluster may have no room for `X`
        return min(max(64 * 2.0**20, size / 4), 2.0**31)
    return max(400 * 2.0**20, 4 * size)


def training_operator(kernel: Kernel, X: Rows, run: Run) -> KernelOperator:
    """Return the kernel matrix of the training rows, having checked it."""
    operator = kernel_operator(
        kernel, checked_matrix(X, run) if kernel.name == "precomputed" else X, run
    )
    _ = operator.diagonal  # raises if the kernel overflows
    return operator


def train(
    qp: DualQP,
    data: Data,
    kernel: Kernel,
    operator: KernelOperator,
    settings: Settings,
    run: Run,
    start: Start = None,
    random: np.random.RandomState | None = None,
    plan: Plan | None = None,
) -> Trained:
    """Solve `qp`. Given `random`, which deals the folds, also fit a classifier's sigmoids."""
    settings = settings._replace(is_convex=not kernel.indefinite)
    if kernel.indefinite:  # another start could lead to another local optimum
        start = None
    elif start is None and operator.is_linear:
        start = linear_start(qp, data.X, settings, run)
    warn_if_long(qp, operator, settings, run)
    dual, residuals, iterations, stops = solve(qp, operator, settings, run, start, plan)
    margins, intercepts = margins_and_intercepts(qp, residuals)
    scaled, sigmoids = dual, _NO_SIGMOIDS
    if qp.formulation is Formulation.NU_SVC:
        scaled = dual.scaled(1 / margins[qp.owners])
    if random is not None:
        sigmoids = calibrate(
            qp, scaled, margins, intercepts, data.weights, random, operator, settings, run
        )
    model = to_model(qp, scaled.beta, intercepts, kernel, data.X, len(data.classes))
    proof = certificate(residuals, kernel, settings.tol, stops)
    return Trained(model, proof, iterations, sigmoids, dual)


def linear_start(qp: DualQP, X: Rows, settings: Settings, run: Run) -> Floats | None:
    """Ask a linear solver, where it is faster. The kernel solver then finishes and certifies."""
    if qp.formulation is not Formulation.C_SVC or qp.ceiling < np.inf or qp.sizes.min() < 2000:
        return None
    if settings.max_iter >= 0 or not (sp.issparse(X) or X.shape[1] < 300):
        return None
    from dualgap.solvers.linear.svm_start import svm_duals

    def duals(subproblem: int) -> Floats:
        rows, signs, low, high, _ = qp.variables.take(qp.span(subproblem))
        return signs * svm_duals(X[rows], signs, high - low, run)

    return np.concatenate([duals(subproblem) for subproblem in range(qp.n_subproblems)])

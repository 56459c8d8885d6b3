"""Between the variables of a `DualQP` and scikit-learn's `support_` and `dual_coef_`."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, order_of
from dualgap.kernels.functions import Kernel
from dualgap.problems.kernel.builders import class_pairs
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.kernel.qp import DualQP, Formulation
from dualgap.problems.kernel.residuals import Residuals


def margins_and_intercepts(qp: DualQP, residuals: Residuals) -> tuple[Floats, Floats]:
    """Return what each subproblem's `Kβ` is divided by in the model, and what is then added."""
    first, second = residuals.offsets.T
    margins = np.ones(qp.n_subproblems)
    if qp.formulation is Formulation.NU_SVC:  # the offsets are b ∓ ρ
        margins = np.where(residuals.has_margin, (second - first) / 2, margins)
        intercepts = (first + second) / 2 / margins
        intercepts[abs(intercepts) < 1e-15] = 0  # rounding must not decide what symmetry ties
        return margins, intercepts
    if qp.formulation is Formulation.NU_SVR:  # they are b ± ε
        return margins, (first + second) / 2
    return margins, first.copy()


def to_model(
    qp: DualQP, beta: Floats, intercept: Floats, kernel: Kernel, X: Rows, classes: int
) -> KernelModel:
    """Return the model whose functions are `Σ β·k + intercept`. Without classes, pass 0."""
    rows = qp.variables.rows
    table = np.zeros((max(classes - 1, 1), len(qp.labels)))
    if classes:
        table[_coef_rows(qp, classes), rows] = beta
    else:
        table[0], intercept = np.bincount(rows, beta, len(qp.labels)), intercept + qp.origin
    support = np.logical_or.reduce(table).nonzero()[0]
    labels = qp.labels[support]
    support = support[order_of(labels)]
    counts = np.bincount(labels, minlength=max(classes, 1)).astype(np.int32)
    vectors = np.empty((0, 0)) if kernel.name == "precomputed" else X[support]
    dual_coef = table.take(support, axis=1)
    if classes == 2:
        dual_coef, intercept = 0.0 - dual_coef, 0.0 - intercept
    return KernelModel(kernel, support.astype(np.int32), vectors, counts, dual_coef, intercept)


def from_model(
    qp: DualQP, support: Indices, dual_coef: Floats, intercept: Floats, classes: int
) -> tuple[Floats, Floats]:
    """Undo `to_model`: return β and each subproblem's intercept."""
    rows, _, low, high, _ = qp.variables
    table = np.zeros((len(dual_coef), len(qp.labels)))
    table[:, support] = dual_coef
    if classes:
        sign = -1.0 if classes == 2 else 1.0
        return sign * table[_coef_rows(qp, classes), rows], sign * intercept
    # Of a row's two variables in regression, the one whose box has the coefficient's sign takes it.
    beta = table[0, rows]
    return np.where(np.where(beta > 0, high > 0, low < 0), beta, 0.0), intercept - qp.origin


def _coef_rows(qp: DualQP, classes: int) -> Indices:
    """Return the row of `dual_coef` that holds each variable."""
    if classes == 2:
        return np.zeros(len(qp.start), np.intp)
    first, second = class_pairs(classes).T
    return np.where(qp.variables.high > 0, (second - 1).repeat(qp.sizes), first.repeat(qp.sizes))

"""A fresh certificate for a kernel SVM, ours or scikit-learn's, from its public attributes."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, as_dense
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run, start_run
from dualgap.estimators.inputs import check_data
from dualgap.estimators.kernel.base import KernelEstimator
from dualgap.estimators.kernel.choice import are_objects, choose_kernel
from dualgap.estimators.kernel.classifiers import SVC, NuSVC
from dualgap.estimators.kernel.one_class import OneClassSVM
from dualgap.estimators.kernel.regressors import SVR, NuSVR
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.certificate import Certificate, Status
from dualgap.problems.kernel.changes import dual_at
from dualgap.problems.kernel.layout import from_model
from dualgap.problems.kernel.qp import DualQP, Formulation
from dualgap.problems.kernel.residuals import IMBALANCE, Residuals, certificate, measure
from dualgap.problems.kernel.starts import feasible_near, snapped, spread
from dualgap.solvers.kernel.training import training_operator

KINDS: dict[str, type[KernelEstimator]] = {
    kind.__name__: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM)
}


def certify_kernel(
    model: Any, kind: type[KernelEstimator], X: Any, y: Any, sample_weight: Any
) -> Certificate:
    """Return how far `model` is from the optimum of the problem that `kind` poses on these rows."""
    twin, data = _twin(model, kind, X, y, sample_weight)
    # scikit-learn's gamma="scale" ignores the weights.
    kernel = choose_kernel(twin, replace(data, weights=np.ones(len(data.weights))))
    kernel = replace(kernel, gamma=getattr(model, "gamma_", kernel.gamma))
    with start_run(twin.n_jobs) as run:
        operator = training_operator(kernel, data.X, run)
        qp = twin.build_qp(data, operator)
        support, dual_coef = _support(model, data), as_dense(model.dual_coef_)
        beta, intercept = from_model(qp, support, dual_coef, model.intercept_, len(data.classes))
        residuals = _audit(qp, beta, intercept, operator, twin.tol, run)
    return certificate(residuals, kernel, twin.tol, Status.UNCONVERGED)


def _audit(
    qp: DualQP, beta: Floats, intercept: Floats, operator: KernelOperator, tol: float, run: Run
) -> Residuals:
    """Measure the model `Σ β·k + intercept`, whose `beta` may be infeasible."""
    offsets = np.column_stack([intercept, np.full(qp.n_subproblems, np.nan)])
    if qp.formulation is Formulation.NU_SVC:  # undo the division by the margin
        margins = qp.sum_factors(beta)
        beta, offsets = beta * margins[qp.owners], margins[:, None] * (intercept[:, None] + [-1, 1])
    dual, diagonal = dual_at(qp, snapped(qp, beta), operator, run), operator.diagonal
    if qp.formulation is Formulation.NU_SVR:  # the model does not keep its ε
        misfits = abs(qp.variables.linear - dual.outputs - intercept)
        dual = dual._replace(beta=snapped(qp, _with_both_sides(qp, dual.beta, misfits)))
        best = measure(qp, dual, diagonal, tol).offsets
        offsets = intercept[:, None] + best - best.mean()
    residuals = measure(qp, dual, diagonal, tol, offsets)
    feasible = feasible_near(qp, dual.beta)
    excess = np.bincount(qp.owners, abs(feasible - dual.beta))
    is_infeasible = excess > IMBALANCE * np.bincount(qp.owners, abs(dual.beta))
    if not is_infeasible.any():
        return residuals
    duals = measure(qp, dual_at(qp, feasible, operator, run), diagonal, tol).duals
    return residuals._replace(  # only a feasible β bounds the optimum
        duals=np.where(is_infeasible, duals, residuals.duals),
        violations=np.maximum(residuals.violations, excess * is_infeasible),
        violation_bounds=np.where(is_infeasible, np.inf, residuals.violation_bounds),
    )


def _twin(
    model: Any, kind: type[KernelEstimator], X: Any, y: Any, sample_weight: Any
) -> tuple[KernelEstimator, Data]:
    """Return an estimator of ours that poses the problem of `model`, and the checked data."""
    twin = kind(**{name: getattr(model, name) for name in kind.rules if hasattr(model, name)})
    if callable(twin.kernel) and are_objects(X):
        X, twin.kernel = twin.kernel(X, X), "precomputed"
    if hasattr(model, "feature_names_in_"):
        twin.adopt(feature_names_in_=model.feature_names_in_)
    is_known = hasattr(model, "n_features_in_")
    twin.adopt(n_features_in_=getattr(model, "n_features_in_", 0))
    data = check_data(twin, X, y, sample_weight, reset=not is_known)
    if len(data.classes):
        if not np.array_equal(data.classes, model.classes_):
            raise InputError(
                f"y has the classes {data.classes}, but the model has {model.classes_}."
            )
        is_ignored = kind is NuSVC and not _is_our_fit(model)  # as scikit-learn does
        weights = dict(zip(data.classes.tolist(), model.class_weight_, strict=True))
        twin.class_weight = None if is_ignored else weights
    return twin, data


def _is_our_fit(model: Any) -> bool:
    """Tell whether dualgap fitted `model`, which `to_sklearn` may have converted since."""
    return hasattr(model, "gamma_")


def _support(model: Any, data: Data) -> Indices:
    """Return the rows of the support vectors, having checked that they are the model's."""
    support, vectors = model.support_, model.support_vectors_
    if not _is_our_fit(model):  # LIBSVM counts only the rows that have weight
        support = np.flatnonzero(data.weights).take(support, mode="clip")
    is_same = support.max(initial=0) < data.X.shape[0]
    if is_same and vectors.shape[0]:
        rows = data.X[support]
        layout = sp.csr_array if sp.issparse(rows) or sp.issparse(vectors) else np.asarray
        difference = layout(rows) - layout(vectors)
        is_same = abs(difference).max() <= 1e-6 * abs(vectors).max()
    if not is_same or not data.weights[support].all():
        raise InputError(
            "These are not the rows that the model was fitted to: its support vectors are not "
            "where support_ says. Pass the training rows and weights, in their original order."
        )
    return support


def _with_both_sides(qp: DualQP, beta: Floats, misfits: Floats) -> Floats:
    """Restore what cancels in `dual_coef_` if a NuSVR's tube has no width, on the closest rows."""
    high = qp.variables.high
    lacking = (abs(qp.start).sum() - abs(beta).sum()) / 2
    if lacking <= IMBALANCE * abs(beta).sum():
        return beta
    room = high[::2] - np.maximum(beta[::2], -beta[1::2])
    both = spread(np.array([lacking]), room, np.zeros(len(room), np.intp), misfits[::2])
    return beta + np.column_stack([both, -both]).ravel()

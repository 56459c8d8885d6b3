"""A fresh certificate for a fitted linear model, ours or scikit-learn's."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from dualgap.core.arrays import Floats
from dualgap.core.blocks import StoredBlock
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.base import LinearEstimator, weights_for
from dualgap.estimators.linear.svc import LinearSVC
from dualgap.estimators.linear.svr import LinearSVR
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.linear.conclusion import assess
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear.automatic import solve
from dualgap.solvers.linear.task import WarmStart


def certify_linear(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Return how far `model` is from the optimum of its own objective on these rows.

    The primal is that of `coef_` and `intercept_`, and the lower bound comes from a closer solve.
    The status is `"optimal"` if the relative gap is within the model's `tol`.
    """
    check_is_fitted(model)
    if isinstance(model, LinearEstimator):
        reference = clone(model)
    else:
        kind = LinearSVC if is_classifier(model) else LinearSVR
        shared = {name: getattr(model, name) for name in kind.rules if hasattr(model, name)}
        reference = kind(**shared, penalize_intercept=True)
    seen = {"n_features_in_", "feature_names_in_"}
    reference.adopt(**{name: getattr(model, name) for name in seen if hasattr(model, name)})
    problem, whole = reference.build_on_rows(check_same_data(reference, model, X, y, sample_weight))
    W = weights_for(problem, model.coef_, model.intercept_)
    if W is None:
        raise InputError(f"coef_ has shape {model.coef_.shape}, which does not fit X and y.")
    with reference.set_params(time_limit=None, verbose=0).start_run() as run:
        best = solve(problem, whole, run, closer(model.tol), -1, WarmStart(W))
        return measure_against(best, problem, whole, W, model.tol, run)


def check_same_data(checker: Any, model: Any, X: Any, y: Any, sample_weight: Any) -> Data:
    """Return the data as `checker` would take it, if its classes are those of `model`."""
    data = check_data(checker, X, y, sample_weight, reset=False)
    if is_classifier(model) and not np.array_equal(data.classes, model.classes_):
        raise InputError(f"y has the classes {data.classes}, but the model has {model.classes_}.")
    return data


def closer(tol: float) -> float:
    """Return the gap to solve to, for a lower bound that can judge a model at `tol`."""
    return min(tol, 1e-4) / 100


def measure_against(
    best: LinearSolution,
    problem: LinearProblem,
    whole: StoredBlock,
    W: Floats,
    tol: float,
    run: Run,
) -> Certificate:
    """Return the certificate of `W`, with the duals and the lower bound of `best`."""
    own = assess(problem, whole, W, best.duals, tol, Status.UNCONVERGED, run).certificate
    duals = np.maximum(own.duals, best.certificate.duals)
    codes = earned_codes(relative_gaps(own.primals, duals) <= tol, Status.UNCONVERGED)
    return replace(own, duals=duals, codes=codes)

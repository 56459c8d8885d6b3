"""A fresh certificate for a fitted linear model, ours or scikit-learn's."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from dualgap.core.errors import InputError
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.base import LinearEstimator, weights_for
from dualgap.estimators.linear.svc import LinearSVC
from dualgap.estimators.linear.svr import LinearSVR
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.linear.bounds import assess
from dualgap.solvers.linear.automatic import Start, solve


def certify_linear(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Return how far `model` is from the optimum of its own objective on these rows.

    The primal is that of `coef_` and `intercept_`, and the lower bound comes from a closer solve.
    The status is `"optimal"` if the relative gap is within the model's `tol`.
    """
    check_is_fitted(model)
    if isinstance(model, LinearEstimator):
        twin = clone(model)
    else:
        kind = LinearSVC if is_classifier(model) else LinearSVR
        shared = {name: getattr(model, name) for name in kind.rules if hasattr(model, name)}
        twin = kind(**shared, penalize_intercept=True)
    seen = {"n_features_in_", "feature_names_in_"}
    twin.adopt(**{name: getattr(model, name) for name in seen if hasattr(model, name)})
    data = check_data(twin, X, y, sample_weight, reset=False)
    if is_classifier(model) and not np.array_equal(data.classes, model.classes_):
        raise InputError(f"y has the classes {data.classes}, but the model has {model.classes_}.")

    problem, whole = twin.pose_on_rows(data)
    W = weights_for(problem, model.coef_, model.intercept_)
    if W is None:
        raise InputError(f"coef_ has shape {model.coef_.shape}, which does not fit X and y.")
    with twin.set_params(time_limit=None, verbose=0).start_run() as run:
        best = solve(problem, whole, run, min(model.tol, 1e-4) / 100, -1, Start(W))
        own = assess(problem, whole, W, best.duals, model.tol, Status.UNCONVERGED, run).certificate
    duals = np.maximum(own.duals, best.certificate.duals)
    codes = earned_codes(relative_gaps(own.primals, duals) <= model.tol, Status.UNCONVERGED)
    return Certificate(own.primals, duals, own.kkt_violations, codes, own.note)

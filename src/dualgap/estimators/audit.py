"""`certify`: a fresh certificate for a model that is already fitted."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dualgap.core.arrays import as_dense
from dualgap.core.errors import InputError
from dualgap.estimators.deferred import computed
from dualgap.estimators.kernel.audit import KINDS, certify_kernel
from dualgap.estimators.linear.audit import certify_linear
from dualgap.estimators.nystroem import certify_nystroem
from dualgap.estimators.nystroem.base import NystroemEstimator
from dualgap.problems.certificate import Certificate

_LINEAR = {"LinearSVC", "LinearSVR", "HingeClassifier"}


def certify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Compute how close a fitted SVM is to the optimum of its training problem.

    Nothing is taken on trust from the fit. A kernel model is judged by its public attributes. A
    linear model's objective comes from `coef_`, and its lower bound from our solver.

    Parameters
    ----------
    model : estimator
        A fitted SVM of dualgap's or of scikit-learn's, a Pipeline that ends in one, a fitted
        search, whose best model is taken, or an `RFE`, `OneVsRestClassifier` or
        `MultiOutputRegressor` around one.
    X, y, sample_weight : array-like
        What the model was fitted to, in the same order. Dask collections are computed into memory.

    Returns
    -------
    Certificate
        Its status is `"unconverged"` if the model does not meet its own `tol`.

    Examples
    --------
    >>> from sklearn import datasets, svm
    >>> from dualgap import certify
    >>> X, y = datasets.load_iris(return_X_y=True)
    >>> certify(svm.SVC().fit(X, y), X, y).status
    'optimal'
    """
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    X, y, sample_weight = computed(X, y, sample_weight)
    if isinstance(model, Pipeline):
        for name, step in model.steps:
            if hasattr(step, "fit_resample"):
                raise InputError(
                    f"The step {name!r} resamples the rows, so the SVM was not fitted to X. Pass "
                    "the last step with the rows that it saw, or read its certificate_."
                )
        X = model[:-1].transform(X) if len(model) > 1 else X
        return certify(model[-1], X, y, sample_weight)
    if hasattr(model, "compression_"):
        raise InputError(
            "A compressed model is no optimum, so it has no certificate. Certify its original; "
            "compression_ bounds the distance between the two."
        )
    if isinstance(model, NystroemEstimator):
        return certify_nystroem(model, X, y, sample_weight)
    for ancestor in type(model).__mro__:
        if ancestor.__module__.startswith(("dualgap.", "sklearn.")):
            if ancestor.__name__ == "RFE":
                return certify(model.estimator_, _selected(model, X), y, sample_weight)
            if ancestor.__name__ in ("OneVsRestClassifier", "MultiOutputRegressor"):
                return _certify_each(model, X, y, sample_weight)
            if ancestor.__name__ in _LINEAR:
                return certify_linear(model, X, y, sample_weight)
            if ancestor.__name__ in KINDS:
                return certify_kernel(model, KINDS[ancestor.__name__], X, y, sample_weight)
    raise InputError(f"certify needs a support vector machine. Got {type(model).__name__}.")


def _selected(selector: Any, X: Any) -> Any:
    rows = selector.transform(X)
    return np.asarray(rows) if hasattr(rows, "columns") else rows  # its estimator saw no names


def _certify_each(model: Any, X: Any, y: Any, sample_weight: Any) -> Certificate:
    """Certify the model of each target, except a label that never varies."""
    if hasattr(model, "label_binarizer_"):
        columns = (as_dense(each).ravel() for each in model.label_binarizer_.transform(y).T.tocsr())
    elif np.shape(y)[1:] == (len(model.estimators_),):
        columns = (each for each in np.asarray(y).T)
    else:
        raise InputError(f"y must have a column for each of the {len(model.estimators_)} targets.")
    pairs = zip(model.estimators_, columns, strict=True)
    return Certificate.join(
        [certify(part, X, own, sample_weight) for part, own in pairs if not hasattr(part, "y_")]
    )

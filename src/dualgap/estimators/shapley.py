"""`shapley_values`: each feature's part in each decision value."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.utils.validation import check_non_negative

from dualgap.core.arrays import Floats, Rows, as_dense
from dualgap.core.errors import InputError
from dualgap.core.run import start_run
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import computed
from dualgap.estimators.inputs import check_rows
from dualgap.estimators.pipelines import check_ours, unwrap
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.linear.model import LinearModel
from dualgap.problems.shapley.kernels import SEPARABLE_KERNELS, kernel_shapley_values

_PER_FEATURE = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
)


def shapley_values(model: Any, X: Any, background: Any) -> Floats:
    """Return each feature's exact interventional Shapley value, for each row's decision values.

    A feature that is absent from a coalition takes its value from each background row in turn. A
    row's values sum to its decision value less the mean of those of the background.

    Parameters
    ----------
    model : estimator
        A fitted dualgap estimator that is linear, or has the kernel `"rbf"`, `"laplacian"` or
        `"chi2"`. It may follow scalers that treat each feature alone, or be a search's best model.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to explain.
    background : array-like or sparse matrix of shape (n_background, n_features)
        The rows to compare them with, such as a hundred training rows. With a kernel, the time
        grows with their number.

    Returns
    -------
    ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
        With three or more classes there is an output for each class, or for `SVC` and `NuSVC` one
        for each pair, as in `decision_function_shape="ovo"`. A regressor's are of its prediction.

    Examples
    --------
    >>> from dualgap import SVC, shapley_values
    >>> X, y = [[0, 0], [0, 1], [2, 0], [2, 1]], [0, 0, 1, 1]
    >>> shapley_values(SVC(kernel="linear").fit(X, y), [[3, 1]], X).round(2) + 0
    array([[2., 0.]])
    """
    scalers, estimator = unwrap(model)
    check_ours(estimator)
    X, background = (_prepared(scalers, estimator, rows) for rows in computed(X, background))
    functions = estimator.model_
    if isinstance(functions, LinearModel):
        values = _linear_values(functions.coef, X, background)
    else:
        values = _kernel_values(estimator, X, background)
    return values[:, :, 0] if values.shape[2] == 1 else values


def _prepared(scalers: list[Any], estimator: Estimator, rows: Any) -> Rows:
    for scaler in scalers:
        if not isinstance(scaler, _PER_FEATURE):
            raise InputError(
                f"Exact Shapley values need steps that scale each feature alone, unlike "
                f"{type(scaler).__name__}. Explain the last step, on the rows that it is given."
            )
        rows = scaler.transform(rows)
    return check_rows(estimator, rows)


def _linear_values(coef: Rows, X: Rows, background: Rows) -> Floats:
    mean = np.ones(background.shape[0]) @ background / background.shape[0]
    return (as_dense(X) - mean)[:, :, None] * as_dense(coef).T


def _kernel_values(estimator: Estimator, X: Rows, background: Rows) -> Floats:
    model = estimator.model_
    if isinstance(model, KernelModel):
        vectors, coefficients = model.vectors, model.coefficients
    else:
        vectors, coefficients = model.landmarks, model.coef
    if model.kernel.name == "linear":
        return _linear_values(coefficients @ vectors, X, background)
    if model.kernel.name not in SEPARABLE_KERNELS:
        raise InputError(
            f"Exact Shapley values need one of the kernels linear, {', '.join(SEPARABLE_KERNELS)}. "
            f"This model's is {model.kernel.name}."
        )
    if model.kernel.name == "chi2":
        for rows in (X, background):
            check_non_negative(rows, "the kernel 'chi2'")
    with start_run(estimator.n_jobs) as run:
        return kernel_shapley_values(model.kernel, vectors, coefficients.T, X, background, run)

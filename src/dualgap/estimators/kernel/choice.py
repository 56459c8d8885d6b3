"""From an estimator's parameters and data to its kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from dualgap.core.arrays import Rows, spans
from dualgap.core.data import Data
from dualgap.estimators import parameters as rule
from dualgap.kernels.functions import KERNELS, Kernel, KernelOverflowError

KERNEL_RULES = {
    "kernel": rule.one_of(*KERNELS) | rule.Rule(callable, "a callable"),
    "degree": rule.integer(0),
    "gamma": rule.one_of("scale", "auto") | rule.NON_NEGATIVE,
    "coef0": rule.FINITE,
}

USED_PARAMETERS = {
    "rbf": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
    "laplacian": ("gamma",),
    "chi2": ("gamma",),
}
"""The parameters that each kernel reads. The other kernels read none."""


def are_objects(X: Any) -> bool:
    """Tell whether `X` is anything but finite float rows, and so for a callable kernel to read."""
    is_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f"
    return not (sp.issparse(X) or (is_matrix and np.isfinite(X).all()))


def as_given(X: Any) -> Rows:
    """Return new rows for a callable kernel, which may read rows of any length, or with NaN."""
    if sp.issparse(X):
        return X.tocsr()
    try:
        return check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False)
    except ValueError:
        return np.fromiter(X, object)


def entry_variance(data: Data) -> float:
    """Return the variance of all entries of `X`, with each row counted by its weight."""
    X, shares = data.X, data.weights / (data.weights.sum() * data.X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            stored = shares.repeat(np.diff(X.indptr))
            mean = stored @ X.data
            square = (
                stored @ (X.data - mean) ** 2 + shares @ (X.shape[1] - np.diff(X.indptr)) * mean**2
            )
        else:
            # Measuring from one of the entries keeps the one-pass formula sound on shifted data.
            origin, mean, square = np.float64(X[shares.argmax(), 0]), 0.0, 0.0
            for span in spans(len(X), 2**16 // X.shape[1]):
                deviations = X[span] - origin
                mean += shares[span] @ np.einsum("ij->i", deviations)
                square += shares[span] @ np.einsum("ij,ij->i", deviations, deviations)
            square -= mean**2
    if not np.isfinite(square):
        raise KernelOverflowError
    return float(square)


def choose_kernel(
    estimator: Any, data: Data, variance: Callable[[Data], float] = entry_variance
) -> Kernel:
    """Return the kernel that `kernel`, `gamma`, `degree` and `coef0` describe on `data`."""
    name, gamma = estimator.kernel, estimator.gamma
    if hasattr(estimator, "objects_"):
        return Kernel("precomputed", 0.0)
    if callable(name):
        return Kernel("callable", 0.0, function=name)
    if name not in USED_PARAMETERS and isinstance(gamma, str):
        gamma = 0.0
    elif gamma == "auto":
        gamma = 1 / data.X.shape[1]
    elif gamma == "scale":
        spread = variance(data)
        gamma = 1 / (data.X.shape[1] * spread) if spread > 1e-300 else 1.0
    return Kernel(name, float(gamma), int(estimator.degree), float(estimator.coef0))

"""From an estimator's parameters and data to its kernel."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import spans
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


def choose_kernel(estimator: Any, data: Data) -> Kernel:
    """Return the kernel that `kernel`, `gamma`, `degree` and `coef0` describe on `data`."""
    name, gamma = estimator.kernel, estimator.gamma
    if callable(name):
        return Kernel("callable", 0.0, function=name)
    if name not in USED_PARAMETERS and isinstance(gamma, str):
        gamma = 0.0
    elif gamma == "auto":
        gamma = 1 / data.X.shape[1]
    elif gamma == "scale":
        variance = _variance(data)
        gamma = 1 / (data.X.shape[1] * variance) if variance > 1e-300 else 1.0
    return Kernel(name, float(gamma), int(estimator.degree), float(estimator.coef0))


def _variance(data: Data) -> float:
    """Return the variance of all entries of `X`, with each row counted by its weight."""
    X, shares = data.X, data.weights / (data.weights.sum() * data.X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            stored = shares.repeat(np.diff(X.indptr))
            mean = stored @ X.data
            variance = (
                stored @ (X.data - mean) ** 2 + shares @ (X.shape[1] - np.diff(X.indptr)) * mean**2
            )
        else:
            # Measuring from one of the entries keeps the one-pass formula sound on shifted data.
            origin, mean, variance = np.float64(X[shares.argmax(), 0]), 0.0, 0.0
            for span in spans(len(X), 2**16 // X.shape[1]):
                deviations = X[span] - origin
                mean += shares[span] @ np.einsum("ij->i", deviations)
                variance += shares[span] @ np.einsum("ij,ij->i", deviations, deviations)
            variance -= mean**2
    if not np.isfinite(variance):
        raise KernelOverflowError
    return float(variance)

"""The back ends of `KernelOperator`: points, a table, a function, or points on a device."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows, as_dense
from dualgap.core.run import Run
from dualgap.kernels.backends.encoding import Encoding, Points
from dualgap.kernels.backends.function import FunctionOperator
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.backends.table import TableOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator

_USERS_CODE = threading.RLock()


def kernel_operator(kernel: Kernel, X: Rows, run: Run) -> KernelOperator:
    """Return the float64 matrix of `kernel` on the rows `X`, by the back end that suits them."""
    if kernel.name == "precomputed":
        return TableOperator.given(X)
    if kernel.function is not None:
        return FunctionOperator(partial(_call_alone, kernel.function), X)
    if kernel.name in ("laplacian", "chi2"):
        return FunctionOperator(partial(_call_by_name, kernel), X)
    return PointsOperator(Points.of(X, Encoding.of(kernel, X), run))


def _call_alone(function: Callable[[Any, Any], Any], left: Rows, right: Rows) -> Any:
    """Call the user's kernel from one thread at a time: it may not be safe otherwise."""
    with _USERS_CODE:
        return function(left, right)


def _call_by_name(kernel: Kernel, left: Rows, right: Rows) -> Floats:
    from sklearn.metrics import pairwise

    sides = [side.astype(np.float64) for side in (left, right)]
    if kernel.name == "laplacian":
        for side in filter(sp.issparse, sides):  # copies; scikit-learn wants 32-bit indices
            side.indices, side.indptr = side.indices.astype(np.int32), side.indptr.astype(np.int32)
        return pairwise.laplacian_kernel(*sides, gamma=kernel.gamma)
    return pairwise.chi2_kernel(*map(as_dense, sides), gamma=kernel.gamma)

"""The choice of a tiler for a kernel and its rows."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows, as_dense
from dualgap.kernels.functions import Kernel
from dualgap.kernels.opaque import CallableTiler, StoredTiler
from dualgap.kernels.sparse import SparseTiler
from dualgap.kernels.tiles import DenseTiler, Tiler, sample_of

_USERS_CODE = threading.RLock()


def make_tiler(kernel: Kernel, X: Rows, may_compile: bool = False) -> Tiler:
    """Return the tiler that suits `kernel` when the panels are rows of `X`.

    Unless it `may_compile`, as a fit's does, its tiles of few rows need no compiler.
    """
    if kernel.name == "precomputed":
        return StoredTiler()
    if kernel.function is not None:
        return CallableTiler(partial(_call_alone, kernel.function))
    if kernel.name in ("laplacian", "chi2"):
        return CallableTiler(partial(_call_by_name, kernel))
    if sp.issparse(X) and X.shape[1] > 1024 and 30 * X.nnz <= X.shape[0] * X.shape[1]:
        return SparseTiler(kernel, X, may_compile)  # other rows are made dense, a tile at a time
    if kernel.name != "rbf" or X.shape[0] == 0:
        return DenseTiler(kernel, np.zeros(X.shape[1]))
    sample = sample_of(X, 64)
    return DenseTiler(kernel, np.add.reduce(sample, dtype=np.float64) / len(sample))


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

"""A kernel that is known only as a function of two sets of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, as_dense, spans
from dualgap.core.errors import InputError
from dualgap.core.lazy import lazy
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.rounding import given_scales


class FunctionOperator(KernelOperator):
    """The matrix `function(X, X)`, asked for a tile at a time."""

    def __init__(self, function: Callable[[Any, Any], Any], X: Rows, cost: float = 30.0) -> None:
        self.function, self.X, self.size, self.cost = function, X, X.shape[0], cost

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        return self._call(self.X[rows], self.X[columns])

    def against(self, X: Rows) -> Floats:
        return self._call(X, self.X) if self.size else np.empty((X.shape[0], 0))

    @lazy
    def diagonal(self) -> Floats:
        groups = (self.X[rows] for rows in spans(self.size, 256))
        return np.concatenate([self._call(rows, rows).diagonal() for rows in groups])

    @lazy
    def error_scales(self) -> Floats:
        return given_scales(self.diagonal)

    def _call(self, left: Rows, right: Rows) -> Floats:
        entries = np.asarray(as_dense(self.function(left, right)), np.float64)
        expected = left.shape[0], right.shape[0]
        if entries.shape != expected:
            raise InputError(f"The kernel returned shape {entries.shape} where {expected} was due.")
        if not np.isfinite(entries).all():
            raise InputError("The kernel returned NaN or infinity.")
        return entries

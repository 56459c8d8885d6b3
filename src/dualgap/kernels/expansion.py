"""Weighted sums of a kernel over fixed vectors, for new rows: the work of prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.devices import DeviceRows
from dualgap.core.lazy import lazy
from dualgap.core.run import Run, start_run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.backends.device import on_device
from dualgap.kernels.backends.encoding import renumbered, used_features
from dualgap.kernels.backends.function import FunctionOperator
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.rounding import UNDERFLOW

_BATCH_VALUES = 2**22  # the most sums, or features, that one batch of rows holds
_BATCH_WORK = 2e6  # nanoseconds; enough that the interpreter's share of a batch is small
_LONE_WORK = 5e4  # nanoseconds of work below which BLAS wakes no threads of its own
_SHARED_WORK = 5e5  # nanoseconds of work that repay waking another thread


class Expansion:
    """`sums[row, run, output] = Σ weights[output, j]·k(row, vector j)`, over each run of vectors.

    Attributes
    ----------
    cost : about the nanoseconds that a row takes
    batch : how many rows to pass at a time
    """

    def __init__(self, operator: KernelOperator, weights: Floats, runs: Indices) -> None:
        self.operator, self.weights = operator, np.ascontiguousarray(weights, operator.dtype)
        self.runs, self.bounds = runs, np.append(0, runs.cumsum(dtype=np.int64))
        values = len(runs) * len(weights)
        self.cost = operator.size * (operator.cost + len(weights) / 25) + 5 * values
        work = _BATCH_WORK + 50 * operator.overhead * len(runs)
        strips = max(int(work / self.cost) // 64, 2)
        self.largest_batch = max(_BATCH_VALUES // values, 1)
        self.batch = min(64 * strips, self.largest_batch)

    @classmethod
    def of(cls, kernel: Kernel, vectors: Rows, weights: Floats, runs: Indices) -> "Expansion":
        """Return the sums over `vectors`. For a precomputed kernel, those are column numbers."""
        if kernel.name == "precomputed":
            return cls(FunctionOperator(_columns_of, vectors, cost=2.0), weights, runs)
        return cls(kernel_operator(kernel, vectors, Run()), weights, runs)

    def batches(self, X: Rows) -> list[Any]:
        """Return the rows of `X` that are best taken together, if not the consecutive ones."""
        return []

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`."""
        return self.operator.expand(X, self.weights, self.bounds).T

    def bounded(self, rows: int) -> Any:
        """Return an expansion with `bounded_sums`, if that is quicker for so many rows."""
        pays = self.operator.has_float32 and rows > 64 and rows * self.cost > _BATCH_WORK
        return self._bounded if pays else None

    @lazy
    def _bounded(self) -> "BoundedExpansion":
        operator = self.operator.prepared(np.dtype(np.float32), Run())
        sizes = abs(self.weights).max(axis=0) * operator.error_scales
        with np.errstate(over="ignore"):
            return BoundedExpansion(operator, np.vstack([self.weights, sizes]), self.runs)


class BoundedExpansion(Expansion):
    """An expansion in float32, whose last output bounds the error of the others."""

    operator: PointsOperator

    def bounded_sums(self, X: Rows) -> tuple[Floats, Floats]:
        """Return the sums, and as rows × runs how far off each may be."""
        points = self.operator.measured(X)
        sums = self.operator.expand_points(points, self.weights, self.bounds).T
        scales = self.operator.rounding.scales(points.norms, points.chains)
        return sums[:, :, :-1], scales[:, None] * (sums[:, :, -1] + self._underflow)

    @lazy
    def _underflow(self) -> float:
        return UNDERFLOW * (float(self.weights[-1].sum()) + 1)


class LinearExpansion:
    """The sums of a linear kernel, which collapse to one weight vector per output."""

    def __init__(self, coefficients: Rows, vectors: Rows) -> None:
        self.n_features, self.features = vectors.shape[1], used_features(vectors)
        self.used_coef = coefficients @ renumbered(vectors, self.features)
        self.by_feature = self.used_coef.T.tocsr() if sp.issparse(vectors) else self.used_coef.T
        outputs, features = coefficients.shape[0], min(self.n_features, 1000)
        self.cost = outputs * (5 + features / 25) + features / 2
        self.batch = max(_BATCH_VALUES // max(outputs, features // 2), 1)

    @lazy
    def coef(self) -> Rows:
        """The weights, as outputs × features."""
        coef = self.used_coef
        if self.features is not None:
            parts = coef.data, self.features[coef.indices // 2], coef.indptr
            coef = sp.csr_array(parts, (coef.shape[0], self.n_features))
        return coef.sorted_indices() if sp.issparse(coef) else coef

    def sums(self, X: Rows) -> Floats:
        """Return the sums for the rows `X`, as one run."""
        return as_dense(renumbered(X, self.features) @ self.by_feature)[:, None]

    def bounded(self, rows: int) -> None:
        """Return nothing: reading the rows is the whole cost."""


def placed(
    expansion: Expansion | LinearExpansion, X: Rows
) -> tuple[Expansion | LinearExpansion, Rows]:
    """Return `expansion` and `X` in one place: on the device of `X` if it can, else on the host."""
    if not isinstance(X, DeviceRows):
        return expansion, X
    if isinstance(expansion, Expansion):
        operator = on_device(expansion.operator, X.device)
        if operator is not expansion.operator:
            return Expansion(operator, expansion.weights, expansion.runs), X
    return expansion, X.on_host()


def map_batches(
    function: Callable[[Rows], Any],
    X: Rows,
    expansion: Expansion | LinearExpansion,
    n_jobs: int | None,
) -> Any:
    """Apply `function` to `X` in batches that suit `expansion`, and join the results."""
    rows, batch = X.shape[0], expansion.batch
    if rows <= batch and rows * expansion.cost < _LONE_WORK:
        return function(X)
    with start_run(1 if rows * expansion.cost < _SHARED_WORK else n_jobs) as run:
        groups = expansion.batches(X) if isinstance(expansion, Expansion) else []
        batches = groups or [slice(first, first + batch) for first in range(0, rows, batch)]
        results = np.concatenate(run.map(lambda chosen: function(X[chosen]), batches))
    return results[np.concatenate(groups).argsort()] if groups else results


def _columns_of(matrix: Floats, columns: Indices) -> Floats:
    return matrix.take(columns, axis=1)

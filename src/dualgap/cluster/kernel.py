"""The back end of `KernelOperator` for rows on a cluster.

In a round, the rows of some columns go to every worker. Each treats them as a model's support
vectors, and predicts its own rows. So a worker keeps nothing between rounds.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.cluster.rows import RemoteRows
from dualgap.cluster.tasks import upload
from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.blocks import RowBlock
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.backends.encoding import Encoding, Points
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.functions import PRODUCT_KERNELS, Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.request import Placement, Request
from dualgap.kernels.rounding import Rounding, given_scales

_SAMPLE = 500  # rows that choose the encoding
_COLUMNS = 4096  # the most in a round, after which the clock is looked at
_ENTRIES = 2**22  # the most in a worker's batch of rows, or in a piece of a table


class _Recipe(NamedTuple):
    """What makes an operator of any rows. One `encoding` for all gives them one error bound."""

    kernel: Kernel
    encoding: Encoding | None

    def operator(self, X: Rows) -> KernelOperator:
        if self.encoding is None:
            return kernel_operator(self.kernel, X, Run())
        return PointsOperator(Points.of(X, self.encoding, Run()))


class ClusterOperator(KernelOperator):
    """The matrix of `kernel` on the rows `X`, of which the client holds a few numbers each."""

    overhead = 3e7

    def __init__(self, kernel: Kernel, X: RemoteRows) -> None:
        self.X, self.size, self.row_size = X, X.shape[0], max(X.size // X.shape[0], 1)
        sample = X[np.linspace(0, self.size - 1, min(self.size, _SAMPLE), dtype=np.int64)]
        self.encoding = None
        if kernel.name in PRODUCT_KERNELS:
            is_hashed = sp.issparse(sample) and X.shape[1] > X.size
            features = np.unique(np.concatenate(X.collect(_features))) if is_hashed else None
            self.encoding = Encoding.of_sample(kernel, sample, features)
        recipe = _Recipe(kernel, self.encoding)
        self.recipe, local = upload(X.client, recipe), recipe.operator(sample)
        self.cost, self.has_float32 = local.cost, kernel.name == "rbf"
        self.n_features, self.is_sparse = local.n_features, local.is_sparse
        self.diagonal, *self.sizes = np.hstack(X.collect(_measure, self.recipe))
        self.error_scales = self._scales()

    def prepared(self, dtype: np.dtype, run: Run) -> KernelOperator:
        if dtype == self.dtype:
            return self
        twin = copy.copy(self)
        twin.dtype, twin.cost = dtype, self.cost * dtype.itemsize / self.dtype.itemsize
        twin.error_scales, twin.has_relative_errors = twin._scales(), dtype == np.float32
        twin.is_exact = dtype == np.float64  # the copy may have kept this operator's answer
        return twin

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        sums = np.zeros((len(weights), len(request.rows)))
        for own, span in request.segments():
            rows, columns, terms = request.rows[own], request.columns[span], weights[:, span]
            for part in self._rounds(len(columns), _COLUMNS) if len(rows) else ():
                run.check_deadline()
                sums[:, own] += self._round(rows, columns[part], terms[:, part]).T
        return sums

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        return self._round(columns, rows, None).T

    def write(self, table: Floats, placement: Placement, run: Run) -> None:
        rows, columns, top, left, mirror = placement
        block = table[top : top + len(rows), left : left + len(columns)]
        # The shorter side travels.
        short, long = (rows, columns) if len(rows) < len(columns) else (columns, rows)
        for part in self._rounds(len(short), _ENTRIES // max(len(long), 1)):
            run.check_deadline()
            (block if short is rows else block.T)[part] = self.entries(short[part], long)
        if mirror and top != left:
            table[left : left + len(columns), top : top + len(rows)] = block.T

    def _rounds(self, columns: int, most: int) -> list[slice]:
        return spans(columns, min(most, _ENTRIES // self.row_size))

    def _round(self, rows: Indices, columns: Indices, weights: Floats | None) -> Floats:
        """Return `K[rows, columns]`, times the transposed `weights` if there are any."""
        batch = _ENTRIES // max(len(columns), self.row_size)
        arguments = self.recipe, self.X.together(columns), self.dtype, weights
        return self.X.map(rows, batch, _predictor, *arguments)

    def _scales(self) -> Floats:
        if self.encoding is None:
            return given_scales(self.diagonal)
        norms, chains = self.sizes
        return Rounding.of(self.encoding.formula, norms, chains, self.dtype).scales(norms, chains)


def _features(block: RowBlock) -> Indices:
    return np.unique(block.X.indices)


def _measure(block: RowBlock, recipe: _Recipe) -> Floats:
    """Return the diagonal, and for points what their rounding depends on."""
    operator: Any = recipe.operator(block.X)
    if recipe.encoding is None:
        return operator.diagonal[None]
    points = operator.points
    return np.array(np.broadcast_arrays(operator.diagonal, points.norms, points.chains))


def _predictor(
    recipe: _Recipe, columns: Rows, dtype: np.dtype, weights: Floats | None
) -> Callable[[Rows], Floats]:
    operator = recipe.operator(columns).prepared(dtype, Run())
    if weights is None:
        return operator.against
    return lambda X: operator.expand(X, weights, np.array([0, operator.size]))[:, 0].T

"""Many fits as the subproblems of one `DualQP`, and the functions that solve them.

Targets and weights have a row per fit, and a column per row of the kernel matrix. Folds,
permutations and values of `C` then differ only in those arrays.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, order_of
from dualgap.core.run import Run
from dualgap.kernels.functions import KernelOverflowError
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.request import Request
from dualgap.problems.kernel.builders import c_classification, class_pairs, epsilon_regression
from dualgap.problems.kernel.qp import Dual, DualQP, Variables


class Stack(NamedTuple):
    """A `qp` whose subproblems are those of one fit after another.

    Attributes
    ----------
    origins : what was taken off each subproblem's targets
    """

    qp: DualQP
    origins: Floats

    @classmethod
    def of_classifiers(cls, y: Indices, classes: int, costs: Floats) -> "Stack":
        """Return a subproblem for each fit and pair of classes."""
        firsts = classes * np.arange(len(y))[:, None]  # each fit has classes of its own
        pairs = (firsts[:, :, None] + class_pairs(classes)).reshape(-1, 2)
        qp = c_classification((firsts + y).ravel(), classes * len(y), costs.ravel(), 1.0, pairs)
        labels = y[0] if (y == y[0]).all() else np.zeros_like(y[0])
        return cls(_on_shared_rows(qp, qp.bounds, labels), np.zeros(len(pairs)))

    @classmethod
    def of_regressors(cls, y: Floats, epsilon: float, costs: Floats) -> "Stack":
        """Return a subproblem for each fit."""
        origins = np.mean(y, axis=1, where=costs > 0)
        qp = epsilon_regression((y - origins[:, None]).ravel(), costs.ravel(), 1.0, epsilon)
        bounds = np.append(0, 2 * np.count_nonzero(costs, axis=1).cumsum())
        return cls(_on_shared_rows(qp, bounds, np.zeros(y.shape[1], np.int64)), origins + qp.origin)

    def scaled(self, factors: Floats) -> "Stack":
        """Return a copy of all the fits for each row of `factors`, which multiply the costs."""
        qp, origins, copies = self.qp, self.origins, len(factors)
        rows, linear, low, high, group = qp.variables
        start, bounds = qp.start, qp.bounds
        if copies > 1:
            arrays = rows, linear, group, start, origins, qp.sizes
            rows, linear, group, start, origins, sizes = (np.tile(a, copies) for a in arrays)
            bounds = np.append(0, sizes.cumsum())
        variables = Variables(
            rows, linear, (factors * low).ravel(), (factors * high).ravel(), group
        )
        return Stack(DualQP(qp.formulation, variables, start, bounds, qp.labels), origins)

    def on_own_rows(self, fits: int) -> "Stack":
        """Return the same `fits` on a matrix that has a block on its diagonal for each of them."""
        qp, size = self.qp, len(self.qp.labels)
        rows = qp.variables.rows + size * (qp.owners * fits // qp.n_subproblems)
        variables, labels = qp.variables._replace(rows=rows), np.zeros(fits * size, np.int64)
        return self._replace(qp=replace(qp, variables=variables, labels=labels))


class Functions(NamedTuple):
    """The function `Σ β·k(x, row) + intercept` of each subproblem of `qp`.

    Attributes
    ----------
    statuses : each subproblem's `Status`
    """

    qp: DualQP
    dual: Dual
    intercepts: Floats
    statuses: Indices
    operator: KernelOperator

    def at(self, subproblems: Indices, rows: Indices, run: Run) -> Floats:
        """Return the values of `subproblems`, which has a row for each of the `rows`."""
        asked, vectors = subproblems.ravel(), self.dual.beta.nonzero()[0]
        order, values = order_of(asked), self.intercepts[asked]
        request = Request(
            rows[order // subproblems.shape[1]],
            self.qp.variables.rows[vectors],
            asked[order].searchsorted(np.arange(len(self.qp.bounds))),
            vectors.searchsorted(self.qp.bounds),
        )
        if len(vectors):
            values[order] += self.operator.products(request, self.dual.beta[vectors][None], run)[0]
        if not np.isfinite(values).all():
            raise KernelOverflowError
        return values.reshape(subproblems.shape)


def _on_shared_rows(qp: DualQP, bounds: Indices, labels: Indices) -> DualQP:
    """Return `qp`, built as if each fit had a copy of the rows, on the rows themselves."""
    variables = qp.variables._replace(rows=qp.variables.rows % len(labels))
    return replace(qp, variables=variables, bounds=bounds, labels=labels, origin=0.0)

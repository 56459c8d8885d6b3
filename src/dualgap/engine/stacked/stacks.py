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
        labels = y[0].copy() if y.strides[0] == 0 else np.zeros(y.shape[1], np.int64)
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
            rows, group = np.concatenate([rows] * copies), np.concatenate([group] * copies)
            linear, origins = np.concatenate([linear] * copies), np.concatenate([origins] * copies)
            start, bounds = (
                np.zeros(len(rows)),
                np.concatenate([[0], *[qp.sizes] * copies]).cumsum(),
            )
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


class Cells(NamedTuple):
    """Pairs of a fit, by its place in the stack, and a row that it is asked about, by fit."""

    fits: Indices
    rows: Indices

    def take(self, chosen: Indices | slice) -> "Cells":
        """Return the `chosen` cells."""
        return Cells(self.fits[chosen], self.rows[chosen])


class Functions(NamedTuple):
    """The functions `Σ β·k(x, row) + intercept` that solve `qp`, at one `C` after another.

    Attributes
    ----------
    statuses : each function's `Status`
    """

    qp: DualQP
    dual: Dual
    intercepts: Floats
    statuses: Indices
    operator: KernelOperator

    @classmethod
    def join(cls, qp: DualQP, walk: list["Functions"]) -> "Functions":
        """Return those of `walk`, which has the variables of `qp` for each `C`."""
        if len(walk) == 1:
            return walk[0]._replace(qp=qp)
        _, duals, intercepts, statuses, operators = zip(*walk, strict=True)
        dual = Dual(*map(np.concatenate, zip(*duals, strict=True)))
        return cls(qp, dual, np.concatenate(intercepts), np.concatenate(statuses), operators[0])

    def terms(self) -> tuple[Indices, Indices, Floats]:
        """Return the rows that are ever support vectors, their bounds, and β at each `C`."""
        beta = self.dual.beta.reshape(-1, len(self.qp.start))
        vectors = np.flatnonzero((beta != 0).any(axis=0))
        rows, bounds = self.qp.variables.rows[vectors], vectors.searchsorted(self.qp.bounds)
        return rows, bounds, beta.take(vectors, axis=1)

    def at(self, cells: Cells, per_fit: int, run: Run) -> Floats:
        """Return the values, with a row for each `C` and cell, and a column per function."""
        asked, (columns, bounds, beta) = cells.fits, self.terms()
        order: Indices | slice = slice(None)
        rows, intercepts = cells.rows, self.intercepts.reshape(len(beta), -1)
        if per_fit > 1:
            asked = (per_fit * asked[:, None] + np.arange(per_fit)).ravel()
            order = order_of(asked)
            rows = rows[order // per_fit]
        values = intercepts.take(asked, axis=1)
        if len(columns):
            request = Request(
                rows, columns, asked[order].searchsorted(np.arange(len(bounds))), bounds
            )
            values[:, order] += self.operator.products(request, beta, run)
        if not np.isfinite(values).all():
            raise KernelOverflowError
        return values.reshape(-1, per_fit)


def _on_shared_rows(qp: DualQP, bounds: Indices, labels: Indices) -> DualQP:
    """Return `qp`, built as if each fit had a copy of the rows, on the rows themselves."""
    variables = qp.variables._replace(rows=qp.variables.rows % len(labels))
    return DualQP(qp.formulation, variables, qp.start, bounds, labels)

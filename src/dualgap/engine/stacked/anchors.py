"""Fits that leave a few rows out, solved from the fit to all rows."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.run import Run
from dualgap.engine.stacked.stacks import Functions, Stack
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.changes import add_changes
from dualgap.problems.kernel.qp import Dual, Formulation
from dualgap.solvers.kernel.decremental import Tableau
from dualgap.solvers.kernel.solve import Start

_CLEARLY = 0.1  # of the margin; far more than `tol` can move a decision value


class Anchor(NamedTuple):
    """The `stack` of one fit, in which the rows have these `costs`, and its `functions`.

    Attributes
    ----------
    tableaus : one for each subproblem, or none
    """

    stack: Stack
    costs: Floats
    functions: Functions
    tableaus: tuple[Tableau, ...] = ()

    def with_tableaus(self, memory: float, run: Run) -> "Anchor":
        """Prepare to leave out one row after another, if that takes no more than `memory` bytes."""
        qp, dual, _, statuses, operator = self.functions
        if statuses.any() or 8 * qp.sizes @ qp.sizes > memory:
            return self
        spans = map(qp.span, range(qp.n_subproblems))
        parts = [(qp.variables.take(span), dual.take(span)) for span in spans]
        return self._replace(tableaus=tuple(Tableau.of(*part, operator, run) for part in parts))

    def answers_for(self, costs: Floats, only_asked: Indices) -> Mask:
        """Tell for which fits, each a row of `costs` on the same kernel, this one can answer.

        The costs of rows that are no support vectors change nothing, if a free one fixes the
        intercept. Leaving out one row cannot lower its loss, so if it is misclassified it stays so:
        that answers a fit of which nothing but the class of that row, `only_asked`, is wanted.
        """
        qp, (beta, outputs, _, _), intercepts, statuses, _ = self.functions
        rows, signs, low, high, _ = qp.variables
        is_free = (low < beta) & (beta < high)
        if statuses.any() or not np.add.reduceat(is_free, qp.bounds[:-1]).all():
            return np.zeros(len(costs), bool)
        is_changed, size = costs != self.costs, len(self.costs)
        is_same = ~(is_changed & (np.bincount(rows, beta != 0, size) > 0)).any(axis=1)
        if qp.formulation is Formulation.C_SVC and qp.n_subproblems == 1:
            is_wrong = np.bincount(rows, signs * (outputs + intercepts) < -_CLEARLY, size) > 0
            is_alone = is_changed.sum(axis=1, dtype=np.int32) == 1
            is_same |= is_alone & (is_changed.argmax(axis=1) == only_asked) & is_wrong[only_asked]
        return is_same

    def nearby(self, costs: Floats, operator: KernelOperator, run: Run) -> tuple[Stack, Start]:
        """Return the fits with these `costs`, and their start. A row of no cost keeps its place."""
        rows, dual = self.stack.qp.variables.rows, self.functions.dual
        factors = costs.take(rows, axis=1) / self.costs[rows]
        stack, beta = self.stack.scaled(factors), dual.beta
        if operator is not self.functions.operator:
            return stack, (factors * beta).ravel()
        if self.tableaus:
            left_out = ((costs == 0) & (self.costs > 0)).argmax(axis=1)
            beta = np.hstack([tableau.without(left_out) for tableau in self.tableaus])
        known = Dual(*map(np.concatenate, zip(*[dual] * len(costs), strict=True)))
        start = known._replace(beta=(factors * beta).ravel())
        add_changes(stack.qp, start, known.beta, np.arange(len(known.beta)), operator, np.inf, run)
        return stack, start

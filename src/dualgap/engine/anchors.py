"""Fits that leave a few rows out, solved from the fit to all rows."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.engine.stacks import Functions, Stack
from dualgap.problems.kernel.qp import Dual, Formulation
from dualgap.solvers.kernel.solve import Start

_CLEARLY = 0.1  # of the margin; far more than `tol` can move a decision value


class Anchor(NamedTuple):
    """The `stack` of one fit, in which the rows have these `costs`, and its `functions`."""

    stack: Stack
    costs: Floats
    functions: Functions

    def answers_for(self, costs: Floats, asks_only_own_class: Mask) -> Mask:
        """Tell for which fits, each a row of `costs` on the same kernel, this one can answer.

        Leaving out rows that are no support vectors changes nothing, if a free one fixes the
        intercept. Leaving out one row cannot lower its loss, so if it is misclassified it stays so.
        """
        qp, (beta, outputs, _, _), intercepts, statuses, _ = self.functions
        rows, signs, low, high, _ = qp.variables
        is_free = (low < beta) & (beta < high)
        if statuses.any() or not np.add.reduceat(is_free, qp.bounds[:-1]).all():
            return np.zeros(len(costs), bool)
        is_out, is_vector = costs == 0, np.bincount(rows, beta != 0, len(self.costs)) > 0
        has_same_costs = (is_out | (costs == self.costs)).all(axis=1)
        is_same = ~(is_out & is_vector).any(axis=1)
        if qp.formulation is Formulation.C_SVC and qp.n_subproblems == 1:
            is_wrong = is_out[:, rows[signs * (outputs + intercepts) < -_CLEARLY]].any(axis=1)
            is_same |= is_wrong & asks_only_own_class & (np.count_nonzero(is_out, axis=1) == 1)
        return is_same & has_same_costs

    def nearby(self, costs: Floats, has_same_kernel: bool) -> tuple[Stack, Start]:
        """Return the fits with these `costs`, and their start. A row of no cost keeps its place."""
        rows = self.stack.qp.variables.rows
        factors = costs[:, rows] / self.costs[rows]
        if has_same_kernel:
            start: Start = Dual(*(np.tile(array, len(costs)) for array in self.functions.dual))
        else:
            start = (factors * self.functions.dual.beta).ravel()
        return self.stack.scaled(factors), start

"""A subproblem of any size, by solving one working set of its variables at a time.

Steps are nearly free and kernel entries are the cost. So a block is solved first, and the other
outputs are then updated once, for the net change of only the variables that moved.
"""

from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.kernels.rounding import FLOAT32_UNIT
from dualgap.problems.kernel.iterate import Iterate
from dualgap.problems.kernel.qp import scattered
from dualgap.solvers.kernel.direct import DirectSolver, check_separable
from dualgap.solvers.kernel.plan import Sizes
from dualgap.solvers.kernel.selection import Selection

_PRECISION = (
    0.1  # of a working set's solution, as a share of the violation; the rest will disturb it
)


@dataclass
class Decomposition:
    """The solver of one subproblem, in blocks of these `sizes`.

    Attributes
    ----------
    block_cost : the nanoseconds of the latest block
    """

    direct: DirectSolver
    sizes: Sizes
    block_cost: float = 0.0

    def descend(self, iterate: Iterate, tol: float, may_shrink: bool = True) -> None:
        """Bring the violation of `iterate` down to `tol`, unless a limit comes first."""
        while not self.direct.is_stopped():
            iterate.update(self.direct.run)
            selection = Selection(iterate)
            target = max(tol, _rounding_floor(iterate))
            if selection.violation <= target:
                return
            self.direct.report(selection.violation)
            check_separable(iterate.qp, iterate.beta)
            chosen, precision = self._working_set(selection, may_shrink)
            self.direct.work.spent[0] += len(iterate.beta) * len(chosen) / 2
            if not self._improve(
                iterate, chosen, max(0.8 * target, precision * selection.violation)
            ):
                return

    def _working_set(self, selection: Selection, may_shrink: bool) -> tuple[Indices, float]:
        """Return the variables to solve for, and to what share of the violation."""
        sizes, iterate = self.sizes, selection.iterate
        n_variables, active, free = len(iterate.beta), selection.active, selection.free
        # An update is worth putting off, by solving more precisely, if it costs several blocks.
        update_cost = n_variables * active * iterate.operator.cost / (self.block_cost + 1)
        precision = 0 if update_cost > 1 and sizes.is_settled(active, free) else _PRECISION
        newcomers, wanted = (
            min(sizes.newcomers(iterate.n_vectors), active - free),
            sizes.with_margin(active),
        )
        if sizes.is_frugal and free + newcomers + 4 < sizes.block:
            return selection.free_and_worst(newcomers + 4), precision
        if may_shrink and update_cost > 2 and (shrunk := sizes.shrunk(n_variables, active)):
            return selection.nearest(shrunk), 0 if update_cost > 6 else precision / 5
        if wanted <= sizes.block or 1.5 * wanted < n_variables:
            chosen = selection.nearest(wanted)
            iterate.operator.focus(iterate.qp.variables.rows[chosen], self.direct.run)
            return chosen, precision
        if 4 * free < 3 * sizes.block:
            return selection.free_and_worst(sizes.block - free), _PRECISION
        return selection.neighbourhood(
            sizes.neighbourhood, sizes.neighbourhood // 6
        ), _PRECISION / 2

    def sweep(self, iterate: Iterate, tol: float) -> None:
        """Go from β = 0 to near the optimum, in one pass that admits the variables in chunks.

        A newcomer is judged by the model so far, so most take their final value at once. This is
        the online pass of LASVM (Bordes and others, JMLR 6, 2005), done in blocks. It computes each
        entry between a row and a support vector about once, where `descend` takes three to six.
        """
        qp, run = iterate.qp, self.direct.run
        size, admitted, pool = len(qp.start), 0, np.empty(0, np.int64)
        order = scattered(qp.variables.rows).argsort()
        try:
            while admitted < size and not self.direct.is_stopped():
                count = self.sizes.chunk(size, admitted, iterate.n_vectors, len(pool))
                chunk = np.sort(order[admitted : admitted + count])
                admitted += count
                iterate.move(chunk, qp.start[chunk])
                present = np.sort(np.concatenate([pool, chunk]), kind="stable")
                iterate.update(run, present)
                selection = Selection(iterate.restricted(present))
                self.direct.report(selection.violation)
                pool = present[selection.nearest(self.sizes.pool(selection.active))]
                loose = max(_PRECISION * selection.violation, tol)
                iterate.operator.focus(qp.variables.rows[pool], run)
                self._improve(iterate, pool, loose)
                check_separable(qp, iterate.beta)
                if admitted < size:
                    iterate.update(run, pool)
                    selection = Selection(iterate.restricted(pool))
                    pool = pool[selection.nearest(self.sizes.pool(selection.active))]
        finally:  # β is feasible only once every variable has its start
            iterate.move(order[admitted:], qp.start[order[admitted:]])

    def _improve(self, iterate: Iterate, chosen: Indices, tol: float) -> bool:
        """Solve for the `chosen` variables, with the rest held. Tell whether any moved."""
        if len(chosen) <= self.sizes.block:
            before = self.direct.work.spent[0]
            has_moved = len(chosen) > 0 and self.direct.solve(iterate, chosen, np.array([tol]))
            self.block_cost = (self.direct.work.spent[0] - before) / 2
            return has_moved
        part = iterate.restricted(chosen)
        try:
            self.descend(part, tol, may_shrink=False)
        finally:  # what was gained before a deadline still counts
            iterate.move(chosen, part.beta)
        return bool((part.beta != part.known.beta).any())


def _rounding_floor(iterate: Iterate) -> float:
    """Return the violation below which float32's noise in the outputs would lead the solver."""
    if iterate.operator.dtype == np.float64:
        return 0.0
    change = iterate.beta - iterate.known.beta
    return 4 * FLOAT32_UNIT * float(np.sqrt(np.einsum("i,i", change, change)))

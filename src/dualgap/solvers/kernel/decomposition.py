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
    0.03  # of a working set's solution, as a share of the violation; the rest will disturb it
)


@dataclass(frozen=True)
class Decomposition:
    """The solver of one subproblem, in blocks of these `sizes`."""

    direct: DirectSolver
    sizes: Sizes

    def descend(self, iterate: Iterate, tol: float, may_shrink: bool = True) -> None:
        """Bring the violation of `iterate` down to `tol`, unless a limit comes first."""
        run, sizes, n_variables = self.direct.run, self.sizes, len(iterate.beta)
        while not self.direct.is_stopped():
            iterate.update(run)
            selection = Selection(iterate)
            violation, active, free = selection.violation, selection.active, selection.free
            target = max(tol, _rounding_floor(iterate))
            if violation <= target:
                return
            self.direct.report(violation)
            check_separable(iterate.qp, iterate.beta)
            wanted, loose = sizes.with_margin(active), max(0.8 * target, _PRECISION * violation)
            newcomers = sizes.newcomers(iterate.n_vectors)
            if may_shrink and n_variables > max(sizes.block, 7.5 * active):
                chosen = selection.nearest(max(3 * active, n_variables // 10))
                loose = 0.9 * target
            elif active <= free + newcomers and (
                wanted <= sizes.block or wanted < n_variables / 1.5
            ):
                chosen = selection.nearest(wanted)
            elif free <= 0.75 * sizes.block:
                chosen = selection.free_and_worst(min(newcomers, sizes.block - free - 4))
            else:
                iterate.operator.focus(iterate.qp.variables.rows, 0)
                chosen = selection.neighbourhood(sizes.neighbourhood, sizes.neighbourhood // 6, run)
            self.direct.work.spent[0] += n_variables * len(chosen) / 2
            if not self._improve(iterate, chosen, loose, active):
                return

    def sweep(self, iterate: Iterate, tol: float) -> None:
        """Go from β = 0 to near the optimum, in one pass that admits the variables in chunks.

        A newcomer is judged by the model so far, so most take their final value at once. This is
        the online pass of LASVM (Bordes and others, JMLR 6, 2005), done in blocks. It computes each
        entry between a row and a support vector about once, where `descend` takes three to six.
        """
        qp, run = iterate.qp, self.direct.run
        size, admitted, pool = len(qp.start), 0, np.empty(0, np.int64)
        turns = scattered(qp.variables.rows) * (size / 2.0**64)
        try:
            while admitted < size and not self.direct.is_stopped():
                count = self.sizes.chunk(size, admitted, iterate.n_vectors, len(pool))
                chunk = np.flatnonzero((admitted <= turns) & (turns < admitted + count))
                admitted += count
                iterate.move(chunk, qp.start[chunk])
                present = np.sort(np.concatenate([pool, chunk]), kind="stable")
                iterate.update(run, present)
                selection = Selection(iterate.restricted(present))
                self.direct.report(selection.violation)
                pool = present[selection.nearest(self.sizes.pool(selection.active))]
                loose = max(_PRECISION * selection.violation, tol)
                self._improve(iterate, pool, loose, selection.active)
                check_separable(qp, iterate.beta)
        finally:  # β is feasible only once every variable has its start
            rest = np.flatnonzero(turns >= admitted)
            iterate.move(rest, qp.start[rest])

    def _improve(self, iterate: Iterate, chosen: Indices, tol: float, active: int) -> bool:
        """Solve for the `chosen` variables, with the rest held. Tell whether any moved."""
        if len(chosen) <= self.sizes.block:
            return len(chosen) > 0 and self.direct.solve(iterate, chosen, np.array([tol]))
        part = iterate.restricted(chosen)
        iterate.operator.focus(part.qp.variables.rows, active)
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

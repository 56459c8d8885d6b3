"""The record of β and `Kβ`, which stands between the solver and the certificate.

The solver reads it and proposes new values of β. Only the record computes `Kβ`, through the
operator and with a bound on the error. So a faulty solver can waste time, but not earn a proof.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.run import OutOfTimeError, Run
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.changes import add_changes
from dualgap.problems.kernel.kkt import KKTStatus, kkt_status
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.residuals import Residuals, measure, unmeasured
from dualgap.problems.kernel.starts import without_dust

_GRACE = 0.5  # seconds past the deadline in which the model may still be measured
_SAMPLE = 256  # variables of each kind that give the offset, when time allows no more
_NEGLIGIBLE = 0.01  # of `tol`; a float64 output with more error than this is computed afresh


class Iterate:
    """A β of `qp` that starts at `known`, and its outputs `Kβ`, which are updated on request.

    Attributes
    ----------
    operator : what the updates use. If that is not exact, `measure` recomputes what matters.
    beta, outputs : read-only. An output is stale from a `move` until its next `update`.
    """

    def __init__(self, qp: DualQP, operator: KernelOperator, tol: float, known: Dual) -> None:
        self.qp, self.operator, self.tol, self.known = qp, operator, tol, known
        self._dual = Dual._make(array.copy() for array in known)
        self.beta, self.outputs = _read_only(self._dual.beta), _read_only(self._dual.outputs)
        self._moves: list[tuple[Indices | slice, Floats]] = []  # with the β that each replaced
        self._seen = np.zeros(len(known.beta), np.int32)  # the moves that each output includes

    def move(self, variables: Indices | slice, beta: Floats) -> None:
        """Give the `variables` the values `beta`, as far as their boxes allow."""
        _, _, low, high, _ = self.qp.variables
        self._moves.append((variables, self._dual.beta[variables].copy()))
        self._dual.beta[variables] = np.minimum(np.maximum(beta, low[variables]), high[variables])

    def update(self, run: Run, variables: Indices | None = None) -> None:
        """Bring the outputs of the ascending `variables` up to date, or those of all."""
        if not self._moves:
            return
        chosen = np.arange(len(self.beta)) if variables is None else variables
        seen, earlier = self._seen[chosen], self._dual.beta.copy()
        counts = np.bincount(seen)[: len(self._moves)].tolist()
        for age in reversed(range(len(self._moves))):
            moved, replaced = self._moves[age]
            earlier[moved] = replaced
            if age < len(counts) and counts[age]:
                alike = chosen if counts[age] == len(chosen) else chosen[seen == age]
                self._add(self.operator, alike, earlier, run)
                self._seen[alike] = len(self._moves)
        if variables is None:
            self._moves, self._seen[:] = [], 0

    @property
    def n_vectors(self) -> int:
        """The number of variables that are not 0."""
        return int(np.count_nonzero(self.beta))

    def status(self) -> KKTStatus:
        """Return what the outputs say of the KKT conditions."""
        return kkt_status(self.qp, self.beta, self.outputs)

    def restricted(self, variables: Indices) -> "Iterate":
        """Return a copy of some up-to-date `variables`, to be solved with the rest held."""
        qp = self.qp.restricted(variables, self.beta)
        return Iterate(qp, self.operator, self.tol, self._dual.take(variables))

    def measure(self, exact: KernelOperator | None, run: Run) -> tuple[Dual, Residuals]:
        """End the work, and return the dual with its residuals. A proof needs `exact` entries."""
        if (cleared := without_dust(self.qp, self.beta, self.operator.diagonal)) is not None:
            self.move(slice(None), cleared)
        try:
            self.update(run.unhurried(_GRACE))
            if exact is not None:
                self._refine(exact, run.unhurried(_GRACE))
        except OutOfTimeError:
            return self._measure_sample(run.unhurried())
        return self._dual, measure(self.qp, self._dual, self.operator.diagonal, self.tol)

    def _refine(self, exact: KernelOperator, run: Run) -> None:
        """Make exact the outputs of the support vectors, and of the variables near the margin.

        The others lie farther from the margin than their error could carry them, so they add
        nothing to the violation or to the objectives.
        """
        beta, outputs, errors, is_exact = self._dual
        if np.count_nonzero(is_exact) == len(beta):
            return
        is_vector, known = beta != 0, self.known
        is_known = known.is_exact & (np.count_nonzero(beta != known.beta) < is_vector.sum())
        while not is_exact.all():
            violations, slack = self.status()
            reach = errors + 2 * np.maximum(violations, self.tol).repeat(self.qp.sizes)
            is_needed = ((slack <= reach) | is_vector) & ~is_exact
            if len(chosen := np.flatnonzero(is_needed & is_known)):
                outputs[chosen], errors[chosen] = known.outputs[chosen], known.errors[chosen]
                is_exact[chosen], is_known[chosen] = True, False
                self._add(exact, chosen, known.beta, run)
            elif len(chosen := np.flatnonzero(is_needed)):
                self._recompute(exact, chosen, run)
            else:
                return

    def _recompute(self, operator: KernelOperator, variables: Indices, run: Run) -> None:
        self._dual.outputs[variables] = self._dual.errors[variables] = 0
        self._add(operator, variables, np.zeros(len(self.beta)), run)
        self._dual.is_exact[variables] = operator.is_exact

    def _add(self, operator: KernelOperator, variables: Indices, earlier: Floats, run: Run) -> None:
        exact_error = _NEGLIGIBLE * self.tol if operator.is_exact else -1.0
        add_changes(self.qp, self._dual, earlier, variables, operator, exact_error, run)

    def _measure_sample(self, run: Run) -> tuple[Dual, Residuals]:
        """Find offsets for a model that there is no time to measure."""
        qp, (_, _, low, high, _) = self.qp, self.qp.variables
        free = np.flatnonzero((low < self.beta) & (self.beta < high))
        anyone = np.arange(0, len(self.beta), qp.sizes.min() // _SAMPLE + 1)
        sample = np.union1d(anyone, free[:: len(free) // _SAMPLE // qp.n_subproblems + 1])
        self._dual.errors[:], self._dual.is_exact[:] = np.inf, False
        self._recompute(self.operator, sample, run)
        return self._dual, unmeasured(qp.restricted(sample, self.beta), self._dual.take(sample))


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view

"""Solve a `DualQP` until its residuals earn a certificate, or until something stops the work."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.run import Progress, Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.residuals import Residuals, measure
from dualgap.solvers.kernel import ledger
from dualgap.solvers.kernel.iterate import EVERYONE
from dualgap.solvers.kernel.large import improve_large
from dualgap.solvers.kernel.small import improve_small, subtract_outputs
from dualgap.solvers.kernel.sources import small_groups
from dualgap.solvers.kernel.state import Settings, State

_ATTEMPTS = 12  # times to tighten the violation, for a gap that is still open


class Solution(NamedTuple):
    """What the solver found. `stops` is the `Status` to blame for a part that falls short."""

    dual: Dual
    residuals: Residuals
    iterations: Indices
    stops: Indices


def solve(
    qp: DualQP, gram: Gram, settings: Settings, run: Run, guess: Dual | Floats | None = None
) -> Solution:
    """Solve every part of `qp`, starting near `guess` if there is one. It need not be feasible."""
    state = State(qp, gram, settings, run, guess)
    pending = np.ones(qp.parts, bool)
    for _ in range(_ATTEMPTS):
        dual = _improve(state, pending, exactly=True)
        residuals = measure(qp, dual, gram.diagonal, settings.tol)
        pending = ~residuals.meet(settings.tol, settings.convex)
        if pending.any():
            noise = residuals.doubts - residuals.violations
            ledger.cut_short(state.ledgers, ~residuals.has_margin)
            pending &= ~ledger.is_spent(state.ledgers) & (state.tols > noise)
            state.tols = np.maximum(np.minimum(state.tols, residuals.violations) / 5, noise)
        if not pending.any() or run.out_of_time():
            break
    iterations = ledger.iterations(state.ledgers)
    run.report(Progress(int(iterations.sum()), residuals.violations.max(), qp.parts, qp.parts))
    return Solution(dual, residuals, iterations, ledger.stops(state.ledgers, run.out_of_time()))


def estimate(qp: DualQP, gram: Gram, settings: Settings, run: Run, guess: Dual) -> Dual:
    """Solve `qp` to about `tol`, without the float64 passes that a certificate needs."""
    return _improve(State(qp, gram, settings, run, guess), np.ones(qp.parts, bool), exactly=False)


def dual_at(qp: DualQP, beta: Floats, gram: Gram, settings: Settings, run: Run) -> Dual:
    """Return `beta`, feasible or not, with its `Kβ` computed in float64 from nothing else."""
    state, large = State(qp, gram, settings, run, None), np.ones(qp.parts, bool)
    state.beta, state.gradient[:] = beta, 0
    for group in small_groups(state, np.arange(qp.parts)):
        large[group.parts] = False
        subtract_outputs(state, group)
    for part in map(state.iterate, large.nonzero()[0].tolist()):
        part.account_for(EVERYONE, part.variables.rows, part.beta, gram, run)
    return Dual(beta, -state.gradient, state.errors)


def _improve(state: State, chosen: Mask, exactly: bool) -> Dual:
    """Bring the `chosen` parts to their `tols`, each by the method that suits its size."""
    parts, large = chosen.nonzero()[0], chosen.copy()
    state.parts_done = len(chosen) - len(parts)
    for group in small_groups(state, parts):
        improve_small(state, group, exactly)
        large[group.parts] = False
    if len(parts := large.nonzero()[0]):
        improve_large(state, parts, exactly)
    state.is_cold, state.unaccounted[:] = False, 0
    return state.dual

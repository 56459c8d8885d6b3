"""Solve a `DualQP` until its residuals earn a certificate, or until something stops the work."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.run import Progress, Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.residuals import Residuals, measure
from dualgap.solvers.kernel import ledger
from dualgap.solvers.kernel.parts import Parts, Settings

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
    parts = Parts(qp, gram, settings, run, guess)
    pending = np.ones(qp.parts, bool)
    for _ in range(_ATTEMPTS):
        dual = parts.improve(pending, exactly=True)
        residuals = measure(qp, dual, gram.diagonal, settings.tol)
        pending = ~residuals.meet(settings.tol, settings.convex)
        if pending.any():
            noise = residuals.doubts - residuals.violations
            pending &= ~ledger.is_spent(parts.ledgers) & (parts.tols > noise)
            parts.tols = np.maximum(np.minimum(parts.tols, residuals.violations) / 5, noise)
        if not pending.any() or run.out_of_time():
            break
    iterations = ledger.iterations(parts.ledgers)
    run.report(Progress(int(iterations.sum()), residuals.violations.max(), qp.parts, qp.parts))
    return Solution(dual, residuals, iterations, ledger.stops(parts.ledgers, run.out_of_time()))


def estimate(qp: DualQP, gram: Gram, settings: Settings, run: Run, guess: Dual) -> Dual:
    """Solve `qp` to about `tol`, without the float64 passes that a certificate needs."""
    return Parts(qp, gram, settings, run, guess).improve(np.ones(qp.parts, bool), exactly=False)

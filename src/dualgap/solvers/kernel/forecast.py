"""An early word about an exact fit that will take very long."""

import numpy as np

from dualgap.core.errors import warn
from dualgap.core.run import Run
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.qp import DualQP, scattered
from dualgap.solvers.kernel.solve import Settings, solve

PATIENCE = 600.0  # seconds
_SAMPLE = 2000  # variables
_SERIAL_SHARE = 0.05  # of a large fit, which more threads do not shorten


def warn_if_long(qp: DualQP, operator: KernelOperator, settings: Settings, run: Run) -> None:
    """Warn if rows × support vectors kernel entries would outlast `PATIENCE`.

    The share of support vectors comes from solving a sample of the largest subproblem.
    """
    entry = operator.cost / 1e9 * (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / run.threads)
    if operator.overhead:  # the work is done elsewhere, at a speed that is not known here
        return
    if operator.is_linear or len(qp.start) ** 2 * entry < PATIENCE or run.deadline < np.inf:
        return
    rows = qp.sizes / (2 if qp.formulation.regresses else 1)
    if (seconds := rows @ rows * entry) < PATIENCE:
        return
    largest, _ = qp.take(qp.sizes.argmax(0, keepdims=True))
    beta = largest.start  # a nu model has at least the support vectors of its start
    if not beta.any():
        chosen = np.sort(scattered(largest.variables.rows).argsort()[:_SAMPLE])
        loose = settings._replace(tol=0.1, max_iter=1000, needs_proof=False)
        beta = solve(largest.restricted(chosen, beta), operator, loose, run).dual.beta
    share = min(np.mean(beta != 0) * len(largest.start) / rows.max(), 1)
    if seconds * share > PATIENCE:
        name = "NystroemSVC" if qp.formulation.classifies else "NystroemSVR"
        advice = (
            f"For that many rows, {name} (--model nystroem) is nearly as accurate and far faster."
        )
        if not (qp.formulation.classifies or qp.formulation.regresses):
            advice = "A sample of the rows gives nearly the same boundary far sooner."
        warn(
            f"An exact fit on {operator.size:,} rows, with about {share:.0%} support vectors, will "
            f"take roughly {seconds * share / 60:,.0f} minutes or more. {advice}"
        )

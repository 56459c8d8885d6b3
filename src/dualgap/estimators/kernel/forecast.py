"""An early word about an exact fit that will take very long."""

import numpy as np

from dualgap.core.errors import warn
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import DualQP, scattered
from dualgap.solvers.kernel.solve import solve
from dualgap.solvers.kernel.state import Settings

PATIENCE = 600.0  # seconds
_SAMPLE = 2000  # variables


def warn_if_long(qp: DualQP, gram: Gram, settings: Settings, run: Run) -> None:
    """Warn if rows × support vectors kernel entries would outlast `PATIENCE`.

    The share of support vectors comes from solving a sample of the largest part.
    """
    if gram.tiler.is_linear or len(qp.start) ** 2 * gram.tiler.cost < 1e9 * PATIENCE:
        return
    seconds = (qp.sizes.astype(float) ** 2).sum() * gram.tiler.cost / 1e9 / run.threads
    if seconds < PATIENCE:
        return
    span = qp.span(int(qp.sizes.argmax()))
    if qp.start.any():  # a nu model has at least the support vectors of its start
        share = np.mean(qp.start[span] != 0)
    else:
        chosen = span.start + np.sort(scattered(qp.variables.rows[span]).argsort()[:_SAMPLE])
        sample = DualQP(
            qp.variables.take(chosen), qp.start[chosen], np.array([0, len(chosen)]), qp.labels
        )
        share = np.mean(
            solve(sample, gram, settings._replace(tol=0.1, max_iter=1000), Run()).dual.beta != 0
        )
    if seconds * share > PATIENCE:
        warn(
            f"An exact fit on {gram.size:,} rows, with about {share:.0%} support vectors, will "
            f"take roughly {seconds * share / 60:,.0f} minutes or more. To classify that many "
            "rows, NystroemSVC (--model nystroem) is nearly as accurate and far faster."
        )

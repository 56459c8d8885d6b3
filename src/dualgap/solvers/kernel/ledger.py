"""Each part's account of work done and work allowed, as a row that compiled code can update."""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.certificate import Status

STEPS, WORK, CREDIT, STEP_LIMIT, WORK_LIMIT = range(5)
"""The columns. CREDIT is the work of SMO steps that Newton steps have not yet matched."""

# LIBSVM's iteration is one step. Ours is ten, so that a `max_iter` that is enough there is enough
# here, but the first is one, so that `max_iter=1` means the same in both.
_STEPS_PER_ITERATION = 10


def open_ledgers(sizes: Indices, max_iter: int) -> Floats:
    """Return a ledger per part. With `max_iter=-1`, a bound on work ends a hopeless fit."""
    ledgers = np.zeros((len(sizes), 5))
    ledgers[:, STEP_LIMIT:] = np.inf
    if max_iter < 0:
        ledgers[:, WORK_LIMIT] = sizes * (500.0 * sizes + 5e3 * np.minimum(sizes + 100, 2000))
    else:
        ledgers[:, STEP_LIMIT] = max(_STEPS_PER_ITERATION * (max_iter - 1) + 1, 0)
    return ledgers


def iterations(ledgers: Floats) -> Indices:
    """Return the iterations that each part has begun."""
    return (
        ledgers[..., STEPS].astype(np.int32) + 2 * _STEPS_PER_ITERATION - 2
    ) // _STEPS_PER_ITERATION


def is_spent(ledgers: Floats) -> np.ndarray:
    """Tell which parts have reached a limit."""
    return (ledgers[..., :CREDIT] >= ledgers[..., STEP_LIMIT:]).any(axis=-1)


def stops(ledgers: Floats, out_of_time: bool) -> Indices:
    """Return what to blame for each part, should it turn out not to have converged."""
    otherwise = Status.TIME_LIMIT if out_of_time else Status.STALLED
    return np.where(
        ledgers[:, STEPS] >= ledgers[:, STEP_LIMIT], Status.MAX_ITER.value, otherwise.value
    )

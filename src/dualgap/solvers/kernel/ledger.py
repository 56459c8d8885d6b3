"""Each part's account of work done and work allowed, as a row that compiled code can update."""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.problems.certificate import Status

STEPS, WORK, CREDIT, STEP_LIMIT, WORK_LIMIT = range(5)
"""The columns. CREDIT is the work of SMO steps that Newton steps have not yet matched."""

# LIBSVM's iteration is one step. So are our first two, so that the smallest `max_iter` is as strict
# as there. The later ones are ten, so that a `max_iter` that is enough there is enough here.
_SINGLE_STEPS, _STEPS_PER_ITERATION = 2, 10
_BENEFIT_OF_DOUBT = 2e8  # work; enough to solve a few hundred variables to rounding


def open_ledgers(sizes: Indices, max_iter: int) -> Floats:
    """Return a ledger per part. With `max_iter=-1`, a bound on work ends a hopeless fit."""
    ledgers = np.zeros((len(sizes), 5))
    ledgers[:, STEP_LIMIT:] = np.inf
    if max_iter < 0:
        ledgers[:, WORK_LIMIT] = sizes * (500.0 * sizes + 5e3 * np.minimum(sizes + 100, 2000))
    else:
        later = max(max_iter - _SINGLE_STEPS, 0)
        ledgers[:, STEP_LIMIT] = max_iter + (_STEPS_PER_ITERATION - 1) * later
    return ledgers


def cut_short(ledgers: Floats, chosen: Mask) -> None:
    """Let the `chosen` parts, which are probably hopeless, do about as much work again."""
    limits = np.minimum(ledgers[:, WORK_LIMIT], 2 * ledgers[:, WORK] + _BENEFIT_OF_DOUBT)
    ledgers[:, WORK_LIMIT] = np.where(chosen, limits, ledgers[:, WORK_LIMIT])


def iterations(ledgers: Floats) -> Indices:
    """Return the iterations that each part has begun. Finding that no step is needed is one."""
    steps = np.maximum(ledgers[..., STEPS], ledgers[..., STEP_LIMIT] > 0)
    later = np.ceil((steps - _SINGLE_STEPS) / _STEPS_PER_ITERATION)
    return np.minimum(steps, _SINGLE_STEPS + later).astype(np.int32)


def is_spent(ledgers: Floats) -> Mask | np.bool_:
    """Tell which parts have reached a limit."""
    return (ledgers[..., :CREDIT] >= ledgers[..., STEP_LIMIT:]).any(axis=-1)


def stops(ledgers: Floats, out_of_time: bool) -> Indices:
    """Return what to blame for each part, should it turn out not to have converged."""
    otherwise = Status.TIME_LIMIT if out_of_time else Status.STALLED
    return np.where(
        ledgers[:, STEPS] >= ledgers[:, STEP_LIMIT], Status.MAX_ITER.value, otherwise.value
    )

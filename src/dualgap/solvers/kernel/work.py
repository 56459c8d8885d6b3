"""Each subproblem's counters of work done and work allowed.

The unit of work is one variable in one SMO step, about a third of a nanosecond.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices, Mask, Vector
from dualgap.problems.certificate import Status

# LIBSVM's iteration is one step. So are our first two, so that the smallest `max_iter` is as strict
# as there. The later ones are ten, so that a `max_iter` that is enough there is enough here.
_SINGLE_STEPS, _STEPS_PER_ITERATION = 2, 10
_BENEFIT_OF_DOUBT = 2e8  # work; enough to solve a few hundred variables to rounding


class Work(NamedTuple):
    """The counters, which compiled code updates.

    Attributes
    ----------
    credit : the work of SMO steps that Newton steps have not yet matched
    """

    steps: Vector
    spent: Vector
    credit: Vector
    step_limit: Vector
    work_limit: Vector

    @classmethod
    def allowed(cls, sizes: Indices, max_iter: int) -> "Work":
        """Return fresh counters. With `max_iter=-1`, a bound on work ends a hopeless fit."""
        steps, spent, credit = np.zeros((3, len(sizes)))
        unlimited = steps + np.inf
        if max_iter < 0:
            work: Vector = (np.minimum(5500.0 * sizes + 5e5, 500.0 * sizes + 1e7)) * sizes
            return cls(steps, spent, credit, unlimited, work)
        limit = max_iter + (_STEPS_PER_ITERATION - 1) * max(max_iter - _SINGLE_STEPS, 0)
        return cls(steps, spent, credit, steps + limit, unlimited)

    def cut_short(self, chosen: Mask) -> None:
        """Let the `chosen` subproblems, probably hopeless, do about as much work again."""
        limits = np.minimum(self.work_limit, 2 * self.spent + _BENEFIT_OF_DOUBT)
        self.work_limit[chosen] = limits[chosen]

    def is_exhausted(self) -> Mask:
        """Tell which subproblems have reached a limit."""
        return (self.steps >= self.step_limit) | (self.spent >= self.work_limit)

    def iterations(self) -> Indices:
        """Return the iterations that each has begun. Finding that no step is needed is one."""
        steps = np.maximum(self.steps, self.step_limit > 0)
        later = np.ceil((steps - _SINGLE_STEPS) / _STEPS_PER_ITERATION)
        return np.minimum(steps, _SINGLE_STEPS + later).astype(np.int32)

    def stops(self, out_of_time: bool) -> Indices:
        """Return what to blame for each subproblem, should it turn out not to have converged."""
        otherwise = Status.TIME_LIMIT if out_of_time else Status.STALLED
        return np.where(self.steps >= self.step_limit, Status.MAX_ITER.value, otherwise.value)

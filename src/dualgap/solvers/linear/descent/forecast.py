"""Whether descent, at its recent pace, will finish for less work than the next method needs."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask

_TRIAL = 0.05  # the share of the budget that is spent before the forecast counts
# On rows that are all but separable, Newton's method needs many more steps than it budgets for.
# And the gap says little there, because slight violations dominate the primal until the very end.
_SEPARABLE_TRIAL, _SEPARABLE_LIMIT = 0.6, 4


class Checkpoint(NamedTuple):
    """Each subproblem's record at one evaluation of the gap."""

    work: Floats  # since the start
    best_gaps: Floats
    duals: Floats


def is_promising(history: list[Checkpoint], tol: float, budget: float, is_separable: Mask) -> Mask:
    """Tell which subproblems should go on, if the next method would take `budget` for each."""
    now, then = history[-1], history[(len(history) - 1) // 2]
    odds, old_odds = (
        np.maximum(gaps, tol) / np.maximum(1 - gaps, 1e-9)
        for gaps in (now.best_gaps, then.best_gaps)
    )
    progress = np.maximum(np.log(old_odds / odds), 0.02)
    remaining = np.maximum(np.log(odds / tol), 0.3)  # a gap can also stick just above `tol`
    ahead = remaining / progress * (now.work - then.work)
    # At first the duals only grow toward their bounds, at a steady pace.
    is_growing = (now.duals >= 1.5 * then.duals) & (now.best_gaps > 0.3)
    ahead = np.where(is_growing, 2 * now.work * (1 + odds), ahead)
    trial = np.where(is_separable, _SEPARABLE_TRIAL, _TRIAL) * budget
    limit = np.where(is_separable, _SEPARABLE_LIMIT, 1) * budget
    return (now.work < trial) | (np.maximum(now.work, ahead) < limit)

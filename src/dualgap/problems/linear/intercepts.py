"""One choice among intercepts that are equally good, so that it does not depend on the start.

When no row lies on a corner of the loss, as with balanced classes at a small `C`, the objective is
flat in a free intercept. At the far end of that range every row gets the same class. So the
intercepts move, for as long as the loss does not rise, toward those that centre the scores.
"""

from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks, RowBlock, Sums
from dualgap.problems.linear import losses
from dualgap.problems.linear.frame import Frame
from dualgap.problems.linear.losses import Loss, Ray

_LEAST_RANGE = 0.01  # of the score scale. Solvers do not place an intercept more closely.
_FLAT = 1e-10  # of the largest possible slope
_ACCURACY = 1e-3  # of the whole shift


def tie_break(loss: Loss, frame: Frame, blocks: Blocks, live: Mask) -> Floats:
    """Return shifts (subproblems × width) of the `live` scores that the blocks' states hold."""
    scores, costs = blocks.reduce(_sum_scores, loss)
    shifts = frame.intercepts[:, None] - scores / costs[:, None]
    if loss.width > 1:
        shifts -= shifts.mean()
    sizes = abs(shifts).max(axis=1)

    def is_flat(lengths: Floats, live: Mask) -> Mask:
        (slopes,) = blocks.reduce(_sum_slopes, _Probe(loss, shifts, lengths, live))
        return live & (slopes <= _FLAT * costs * sizes)

    least = _LEAST_RANGE * frame.score_scale
    low, high = least / np.maximum(sizes, least), np.ones(len(live))
    live, trial = is_flat(low, live), high
    while (searching := live & (high - low > _ACCURACY)).any():
        flat = is_flat(trial, searching)
        low, high = np.where(flat, trial, low), np.where(flat, high, trial)
        trial = (low + high) / 2
    return (live * low)[:, None] * shifts


class _Probe(NamedTuple):
    """Where to measure the loss's slope: at `scores + length · shifts`."""

    loss: Loss
    shifts: Floats
    lengths: Floats
    live: Mask


def _sum_scores(block: RowBlock, state: Any, loss: Loss) -> tuple[Any, Sums]:
    """Sum the scores and 1, weighted by each subproblem's costs."""
    costs = np.broadcast_to(block.costs, state.scores.shape[:2])
    if (loss.label_weights != 1).any():
        costs = costs * np.where(block.y == loss.labels[:, None], loss.label_weights[:, None], 1)
    return state, ((costs[:, None] @ state.scores)[:, 0], costs.sum(axis=1))


def _sum_slopes(block: RowBlock, state: Any, probe: _Probe) -> tuple[Any, Sums]:
    loss, shifts, lengths, live = probe
    direction = np.repeat(shifts[:, None], len(block.y), axis=1)
    # With next to no smoothing, the proximal step gives the slopes of the loss itself.
    smoothing, ray = np.full(len(live), 1e-100), Ray(state.scores, direction, lengths)
    _, slopes = losses.prox_along(loss, block, ray, np.zeros(direction.shape), smoothing, live)
    return state, (slopes,)

"""The losses, each described by its dual variables `u`: the slopes of a row's loss in its scores.

A *separate* loss has one score per subproblem, and a *joint* loss one per class. The solvers rest
on one operation, the proximal step of the conjugate:

    prox(u₀) = argmax  u·f − loss*(u) − smoothing / (2 · cost) · ‖u − u₀‖²

Scores and duals are subproblems × rows × width, and only the `live` subproblems are worked out.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import RowBlock
from dualgap.problems.linear.losses import joint, separate
from dualgap.problems.linear.losses.loss import (
    CRAMMER_SINGER,
    HINGE,
    TUBE,
    WESTON_WATKINS,
    Loss,
    LossSums,
)

__all__ = ["CRAMMER_SINGER", "HINGE", "TUBE", "WESTON_WATKINS", "Loss", "LossSums"]


class Ray(NamedTuple):
    """The scores `origin + length · direction`, with one length for each subproblem."""

    origin: Floats
    direction: Floats
    lengths: Floats


def prox(
    loss: Loss, block: RowBlock, scores: Floats, previous: Floats, smoothing: Floats, live: Mask
) -> Floats:
    """Return the proximal step from the `previous` duals. Those that are not `live` are unset."""
    ray = Ray(scores, scores, np.zeros(len(live)))
    return prox_along(loss, block, ray, previous, smoothing, live)[0]


def prox_along(
    loss: Loss, block: RowBlock, ray: Ray, previous: Floats, smoothing: Floats, live: Mask
) -> tuple[Floats, Floats]:
    """Return `prox` at the end of `ray`, and each subproblem's slope there, `duals · direction`."""
    duals, slopes = np.empty(previous.shape), np.zeros(len(live))
    y, costs = block.y, block.costs
    F, D, U0, U = (_matrix(loss, each) for each in (ray.origin, ray.direction, previous, duals))
    if loss.width == 1:
        separate.prox(loss, y, costs, F, D, ray.lengths, U0, smoothing, live, U, slopes)
    else:
        step = joint.RowStep.of(loss.width)
        slopes[0] = joint.prox(loss, y, costs, F, D, ray.lengths[0], U0, smoothing[0], step, U)
    return duals, slopes


def sums(
    loss: Loss, block: RowBlock, scores: Floats, duals: Floats, stretch: float, live: Mask
) -> LossSums:
    """Return the sums over the rows. The `stretched` value is at `stretch · scores`."""
    result = LossSums(*np.zeros((len(LossSums._fields), len(live))))
    F, U = _matrix(loss, scores), _matrix(loss, duals)
    if loss.width == 1:
        separate.add_up(loss, block.y, block.costs, F, U, stretch, live, result)
    else:
        joint.add_up(loss, block.y, block.costs, F, U, stretch, result)
    return result


def hessian_diagonal(loss: Loss, block: RowBlock, duals: Floats, live: Mask) -> Floats:
    """Return a row's cost where a dual is strictly between its bounds, and elsewhere 0.

    Only there does `prox` follow the scores. Its derivative is this divided by the smoothing, to
    which a squared loss adds ½. For a joint loss, the mean over those classes is subtracted.
    """
    diagonal = np.zeros(duals.shape)
    U, out = _matrix(loss, duals), _matrix(loss, diagonal)
    if loss.width == 1:
        separate.hessian_diagonal(loss, block.y, block.costs, U, live, out)
    else:
        joint.hessian_diagonal(loss, block.y, block.costs, U, out)
    return diagonal


def flows(loss: Loss, block: RowBlock, duals: Floats) -> Floats:
    """Return sums of the duals, from which `shares` can tell how to balance them."""
    return separate.flows(duals) if loss.width == 1 else joint.flows(block.y, duals[0])


def shares(loss: Loss, flows: Floats) -> Floats:
    """Return how much of each flow to keep, so that each score's duals sum to 0.

    A free intercept demands that. Scaling down keeps every dual within its bounds.
    """
    return separate.shares(flows) if loss.width == 1 else joint.shares(flows)


def balanced(loss: Loss, block: RowBlock, duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    if loss.width == 1:
        return separate.balanced(duals, shares)
    return joint.balanced(block.y, duals[0], shares)[None]


def _matrix(loss: Loss, array: Floats) -> Floats:
    """Drop the axis of length 1: the width of a separate loss, or the subproblem of a joint one."""
    return array[:, :, 0] if loss.width == 1 else array[0]

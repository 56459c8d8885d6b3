"""All that Newton's method asks of the rows: pure functions of a block, its state and a message."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask, MaskVector, Tensor, Vector
from dualgap.core.blocks import RowBlock, Sums
from dualgap.core.compiled import compiled
from dualgap.problems.linear import losses
from dualgap.problems.linear.bounds import RowState
from dualgap.problems.linear.frame import Frame
from dualgap.problems.linear.losses import Loss, Ray


class SmoothedLoss(NamedTuple):
    """What every round is told. `smoothing` and `live` have one entry per subproblem."""

    loss: Loss
    frame: Frame
    smoothing: Floats
    live: Mask


def begin(
    block: RowBlock, state: RowState | None, message: tuple[SmoothedLoss, Floats, bool]
) -> tuple[RowState, Sums]:
    """Score the starting weights. The multipliers are the state's duals, if kept, or else 0."""
    smoothed, W, keep_duals = message
    scores = smoothed.frame.products(block.X).multiply(W, smoothed.live)
    zeros = np.zeros(scores.shape)
    duals = state.duals if state is not None and keep_duals else zeros
    return RowState(
        duals, scores, multipliers=duals, origin=scores, direction=zeros, hessian_diagonal=zeros
    ), ()


def set_direction(
    block: RowBlock, state: RowState, message: tuple[SmoothedLoss, Floats]
) -> tuple[RowState, Sums]:
    """Work out how the scores change along a new direction."""
    smoothed, direction = message
    change = smoothed.frame.products(block.X).multiply(direction, smoothed.live)
    return state._replace(origin=state.scores, direction=change), ()


def slopes(
    block: RowBlock, state: RowState, message: tuple[SmoothedLoss, Floats]
) -> tuple[RowState, Sums]:
    """Sum the loss's slope at some lengths along the direction."""
    (loss, _, smoothing, live), lengths = message
    ray = Ray(state.origin, state.direction, lengths)
    _, sums = losses.prox_along(loss, block, ray, state.multipliers, smoothing, live)
    return state, (sums,)


def move(block: RowBlock, state: RowState, lengths: Floats) -> tuple[RowState, Sums]:
    """Go some lengths along the direction, from where it began."""
    scores = lengths[:, None, None] * state.direction
    scores += state.origin
    return state._replace(scores=scores), ()


def update_multipliers(block: RowBlock, state: RowState, which: Mask) -> tuple[RowState, Sums]:
    """Take the duals of some subproblems as their multipliers."""
    if which.all():
        return state._replace(multipliers=state.duals), ()
    multipliers = np.where(which[:, None, None], state.duals, state.multipliers)
    return state._replace(multipliers=multipliers), ()


def gradient(
    block: RowBlock, state: RowState, message: tuple[SmoothedLoss, float]
) -> tuple[RowState, Sums]:
    """Work out the duals. Sum the loss's terms, `Xᵀu`, and `‖dual − multiplier‖² / cost`."""
    (loss, frame, smoothing, live), stretch = message
    duals = losses.prox(loss, block, state.scores, state.multipliers, smoothing, live)
    if not live.all():
        duals[~live] = state.duals[~live]
    sums = losses.sums(loss, block, state.scores, duals, stretch, live)
    Xtu, distances = frame.products(block.X).accumulate(duals, live), np.zeros(len(live))
    if not loss.squared:
        _find_distances(block.costs, duals, state.multipliers, live, distances)
    return state._replace(duals=duals), (sums, Xtu, distances)


class HessianRequest(NamedTuple):
    """Which Hessians to sum."""

    smoothed: SmoothedLoss
    chosen: dict[int, Mask]  # the entries, for each subproblem that is wanted
    change_only: bool  # since the last request
    deadline: float  # by `time.time`, which workers share; later sums are left incomplete


def hessians(block: RowBlock, state: RowState, request: HessianRequest) -> tuple[RowState, Sums]:
    """Sum `Xᵀ D X` for some subproblems."""
    (loss, frame, _, live), chosen, change_only, deadline = request
    now = losses.hessian_diagonal(loss, block, state.duals, live)
    amounts = now - state.hessian_diagonal if change_only else now
    if not chosen:
        return state._replace(hessian_diagonal=now), ()
    rows, sums, last = frame.products(block.X), list[Floats](), None
    for p, mask in chosen.items():
        # From a cold start, every row counts in every subproblem.
        is_same = last is not None and mask is chosen[last] and (amounts[p] == amounts[last]).all()
        sums.append(sums[-1].copy() if is_same else rows.hessian(amounts[p], mask, deadline))
        last = p
    return state._replace(hessian_diagonal=now), tuple(sums)


def diagonal(block: RowBlock, state: RowState, message: tuple[Frame, int]) -> tuple[RowState, Sums]:
    """Sum the diagonal of one subproblem's Hessian; for a joint loss, at most twice that."""
    frame, p = message
    return state, (frame.products(block.X).column_squares(state.hessian_diagonal[p]),)


def product(
    block: RowBlock, state: RowState, message: tuple[Frame, int, Floats]
) -> tuple[RowState, Sums]:
    """Sum the product of one subproblem's Hessian with a vector."""
    frame, p, V = message
    return state, (frame.products(block.X).product(state.hessian_diagonal[p], V),)


@compiled
def _find_distances(
    costs: Vector, duals: Tensor, multipliers: Tensor, live: MaskVector, distances: Vector
) -> None:
    for p in range(len(live)):
        if not live[p]:
            continue
        total = 0.0
        for i in range(len(costs)):
            squares = 0.0
            for k in range(duals.shape[2]):
                squares += (duals[p, i, k] - multipliers[p, i, k]) ** 2
            total += squares / costs[i] if costs[i] > 0 else 0.0
        distances[p] = total

"""All that Newton's method asks of the rows: pure functions of a block, its state and a message."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Block, Sums
from dualgap.core.compiled import compiled
from dualgap.problems.linear.bounds import RowState
from dualgap.problems.linear.losses import Loss
from dualgap.problems.linear.problem import Frame


class Setting(NamedTuple):
    """What every round is told. `softness` and `live` have one entry per part."""

    loss: Loss
    frame: Frame
    softness: Floats
    live: Mask


def begin(
    block: Block, state: RowState | None, message: tuple[Setting, Floats, bool]
) -> tuple[RowState, Sums]:
    """Score the starting weights. Anchor at the state's duals if they are to be kept, or at 0."""
    setting, W, keep_duals = message
    scores = setting.frame.products(block.X).multiply(W, setting.live)
    zeros = np.zeros(scores.shape)
    duals = state.duals if state is not None and keep_duals else zeros
    return RowState(duals, scores, duals, zeros, zeros), ()


def gradient(
    block: Block, state: RowState, message: tuple[Setting, Floats, Mask | None, float]
) -> tuple[RowState, Sums]:
    """Move by `steps`, and anchor some parts anew. Sum `totals`, `Σ u xᵀ` and the duals' travel."""
    (loss, frame, softness, live), steps, anew, stretch = message
    scores, anchors = state.scores, state.anchors
    if steps.any():
        scores = _advanced(scores, state.change, steps)
    if anew is not None:
        anchors = np.where(anew[:, None, None], state.duals, anchors)
    duals, _ = loss.respond(block, scores, anchors, softness, live)
    if not live.all():
        duals[~live] = state.duals[~live]
    sums = loss.totals(block, scores, duals, stretch, live)
    image = frame.products(block.X).accumulate(duals, live)
    travel = 0.0 if loss.squared else _travel(block.costs, duals, anchors, live)
    return RowState(duals, scores, anchors, state.change, state.bends), (sums, image, travel)


def slopes(
    block: Block, state: RowState, message: tuple[Setting, Floats | None, Floats]
) -> tuple[RowState, Sums]:
    """Sum the loss's slope at `steps` along a new direction, or along the last one."""
    (loss, frame, softness, live), direction, steps = message
    if direction is not None:
        state = state._replace(change=frame.products(block.X).multiply(direction, live))
    _, scores, anchors, change, _ = state
    return state, (loss.respond(block, scores, anchors, softness, live, (change, steps))[1],)


def hessians(
    block: Block, state: RowState, message: tuple[Setting, dict[int, Mask], bool]
) -> tuple[RowState, Sums]:
    """Sum `bend · x xᵀ` on the chosen entries of some parts, or only its change since last time."""
    (loss, frame, _, live), chosen, change_only = message
    now = loss.bends(block, state.duals, live)
    amounts = now - state.bends if change_only else now
    if not chosen:
        return state._replace(bends=now), ()
    rows = frame.products(block.X)
    sums = tuple(rows.hessian(amounts[part], mask) for part, mask in chosen.items())
    return state._replace(bends=now), sums


def diagonal(block: Block, state: RowState, message: tuple[Frame, int]) -> tuple[RowState, Sums]:
    """Sum the diagonal of one part's Hessian; for a joint loss, at most twice that."""
    frame, part = message
    return state, (frame.products(block.X).column_squares(state.bends[part]),)


def product(
    block: Block, state: RowState, message: tuple[Frame, int, Floats]
) -> tuple[RowState, Sums]:
    """Sum the product of one part's Hessian with a vector."""
    frame, part, V = message
    return state, (frame.products(block.X).product(state.bends[part], V),)


@compiled
def _advanced(scores: Floats, change: Floats, steps: Floats) -> Floats:
    result = np.empty(scores.shape)
    for p, step in enumerate(steps):
        old, along, new = scores[p].ravel(), change[p].ravel(), result[p].ravel()
        for at in range(len(new)):
            new[at] = old[at] + step * along[at]
    return result


@compiled
def _travel(costs: Floats, duals: Floats, anchors: Floats, live: Mask) -> Floats:
    """Return `Σ ‖dual − anchor‖² / cost`."""
    parts, size, width = duals.shape
    result = np.zeros(parts)
    for p in range(parts):
        total = 0.0
        for i in range(size if live[p] else 0):
            squares = 0.0
            for k in range(width):
                squares += (duals[p, i, k] - anchors[p, i, k]) ** 2
            total += squares / costs[i] if costs[i] > 0 else 0.0
        result[p] = total
    return result

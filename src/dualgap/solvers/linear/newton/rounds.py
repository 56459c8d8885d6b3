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
    return RowState(duals, scores, duals, scores, zeros, zeros), ()


def aim(block: Block, state: RowState, message: tuple[Setting, Floats]) -> tuple[RowState, Sums]:
    """Work out how the scores change along a new direction."""
    setting, direction = message
    change = setting.frame.products(block.X).multiply(direction, setting.live)
    return state._replace(before=state.scores, change=change), ()


def slopes(block: Block, state: RowState, message: tuple[Setting, Floats]) -> tuple[RowState, Sums]:
    """Sum the loss's slope at some lengths along the direction."""
    (loss, _, softness, live), lengths = message
    move = state.change, lengths
    return state, (loss.respond(block, state.before, state.anchors, softness, live, move)[1],)


def move(block: Block, state: RowState, lengths: Floats) -> tuple[RowState, Sums]:
    """Go some lengths along the direction, from where it began."""
    return state._replace(scores=_advanced(state.before, state.change, lengths)), ()


def anchor(block: Block, state: RowState, parts: Mask) -> tuple[RowState, Sums]:
    """Take the duals of some parts as their anchors."""
    return state._replace(anchors=np.where(parts[:, None, None], state.duals, state.anchors)), ()


def gradient(
    block: Block, state: RowState, message: tuple[Setting, float]
) -> tuple[RowState, Sums]:
    """Work out the duals. Sum the loss's `totals`, `Σ u xᵀ` and the duals' travel."""
    (loss, frame, softness, live), stretch = message
    duals, _ = loss.respond(block, state.scores, state.anchors, softness, live)
    if not live.all():
        duals[~live] = state.duals[~live]
    sums = loss.totals(block, state.scores, duals, stretch, live)
    image = frame.products(block.X).accumulate(duals, live)
    travel = 0.0 if loss.squared else _travel(block.costs, duals, state.anchors, live)
    return state._replace(duals=duals), (sums, image, travel)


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

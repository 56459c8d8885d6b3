"""Both bounds on the optimum, from any weights and any duals that are within their boxes.

    primal = Σ loss(scores) + penalty(W)
    dual   = −Σ loss*(u) − penalty*(−Xᵀu)

Everything is recomputed from the rows, so the proof does not depend on the solver being right.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask, MaskVector, Tensor, Vector
from dualgap.core.blocks import Blocks, Largest, RowBlock, Sums
from dualgap.core.compiled import compiled
from dualgap.problems.certificate import relative_gaps
from dualgap.problems.linear import losses
from dualgap.problems.linear.frame import Frame, column_squares
from dualgap.problems.linear.losses import TUBE, Loss, LossSums
from dualgap.problems.linear.losses.loss import cost_of
from dualgap.problems.linear.objectives import Objectives, evaluate
from dualgap.problems.linear.problem import LinearProblem

UNSET = np.empty(0)


class RowState(NamedTuple):
    """What a block remembers, each as subproblems × rows × width. Bounds need only the duals."""

    duals: Floats
    scores: Floats = UNSET
    multipliers: Floats = UNSET  # of the augmented Lagrangian
    origin: Floats = UNSET  # the scores before Newton's last step
    direction: Floats = UNSET  # their change along the whole of that step
    hessian_diagonal: Floats = UNSET


class Bounds(NamedTuple):
    """For each subproblem: both bounds, and the weights that reach the primal."""

    primals: Floats
    duals: Floats
    losses: Floats
    violations: Floats
    weights: Floats
    stretches: Floats  # the factors by which those exceed the weights that were evaluated

    @property
    def gaps(self) -> Floats:
        """The relative gaps."""
        return relative_gaps(self.primals, self.duals)

    def updated(self, newer: "Bounds", subproblems: Mask) -> "Bounds":
        """Return `newer`, after giving it these bounds for all but `subproblems`."""
        if not subproblems.all():
            for mine, theirs in zip(self, newer, strict=True):
                theirs[~subproblems] = mine[~subproblems]
        return newer


class GapEvaluator:
    """Works out bounds for one problem, from the duals in the states of `blocks`."""

    def __init__(self, problem: LinearProblem, frame: Frame, blocks: Blocks, tol: float) -> None:
        self.problem, self.frame, self.blocks, self.tol = problem, frame, blocks, tol
        self.expect_shortfall(frame.score_scale if problem.penalty.is_void else 0)
        self.negligible = UNSET  # without a penalty: the entries of Xᵀu that count as 0
        if problem.penalty.is_void:
            self.negligible = 1e-11 * np.sqrt(column_squares(frame, blocks) * frame.total_cost)

    def expect_shortfall(self, shortfall: float) -> None:
        """Choose the `stretch`, given how far the margins may still fall short.

        At a large cost, a tiny shortfall outweighs the penalty. Slightly longer weights predict
        alike and have none, so they are tried too, unless `tol` is 0.
        """
        problem, share = self.problem, shortfall / self.frame.score_scale
        rigid = self.tol == 0 or problem.loss.kind == TUBE or problem.penalty.radius < np.inf
        self.stretch = 1.0 if rigid else 1.0 + min(max(self.tol / 8, share), 1)

    def bounds(self, W: Floats, live: Mask) -> Bounds:
        """Return the bounds of the `live` subproblems. The states get their fresh scores."""
        loss, W, shares = self.problem.loss, self.problem.penalty.project(W), None
        if self.problem.has_free_intercept:
            shares = losses.shares(loss, *self.blocks.reduce(_sum_flows, loss))
        request = _Request(loss, self.frame, W, shares, self.stretch, live)
        sums, Xtu, violations = self.blocks.reduce(_sum_terms, request)
        found = self.objectives(W, sums, Xtu, live)
        weights = W * found.stretches[:, None, None]
        return Bounds(
            found.primals, found.duals, found.losses, violations.value, weights, found.stretches
        )

    def objectives(self, W: Floats, sums: LossSums, Xtu: Floats, live: Mask) -> Objectives:
        """Return the objectives that these sums give, taking the duals as balanced."""
        penalty, frame = self.problem.penalty, self.frame
        found = Objectives(*np.zeros((len(Objectives._fields), len(W))))
        known = frame.centre, frame.total_cost, self.negligible
        evaluate(penalty, W, sums, Xtu, self.stretch, *known, live, found)
        return found


class _Request(NamedTuple):
    """What a block needs to know to sum its terms of the bounds."""

    loss: Loss
    frame: Frame
    W: Floats
    shares: Floats | None  # that balance the duals, if the intercept is free
    stretch: float
    live: Mask


def _sum_flows(block: RowBlock, state: RowState, loss: Loss) -> tuple[RowState, Sums]:
    return state, (losses.flows(loss, block, state.duals),)


def _sum_terms(block: RowBlock, state: RowState, request: _Request) -> tuple[RowState, Sums]:
    """Sum the loss's terms and `Xᵀu`, and find the largest violation of the KKT conditions."""
    loss, live, rows = request.loss, request.live, request.frame.products(block.X)
    scores, duals = rows.multiply(request.W, live), state.duals
    if state.scores.shape == scores.shape and not live.all():
        scores[~live] = state.scores[~live]
    if request.shares is not None:
        duals = losses.balanced(loss, block, duals, request.shares)
    sums = losses.sums(loss, block, scores, duals, request.stretch, live)
    # A proximal step stays where it is just when the KKT conditions hold.
    moved = losses.prox(loss, block, scores, duals, np.ones(len(live)), live)
    violations = np.zeros(len(live))
    _find_largest_moves(loss, block.y, block.costs, duals, moved, live, violations)
    return state._replace(scores=scores), (sums, rows.accumulate(duals, live), Largest(violations))


@compiled
def _find_largest_moves(
    loss: Loss,
    y: Vector,
    costs: Vector,
    duals: Tensor,
    moved: Tensor,
    live: MaskVector,
    largest: Vector,
) -> None:
    """Fill in each subproblem's `largest` change in any `dual / cost`."""
    for p in range(len(live)):
        if not live[p]:
            continue
        worst = 0.0
        for i in range(len(y)):
            cost = cost_of(costs[i], y[i], loss.labels[p], loss.label_weights[p])
            for k in range(loss.width):
                if abs(moved[p, i, k] - duals[p, i, k]) > worst * cost:
                    worst = abs(moved[p, i, k] - duals[p, i, k]) / cost
        largest[p] = worst

"""Both bounds on the optimum, from any weights and any duals that are within their boxes.

    primal = Σ loss(scores) + penalty(W)
    dual   = −Σ loss*(u) − penalty*(−Xᵀu)

Everything is recomputed from the rows, so the proof does not depend on the solver being right.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask, MaskVector, Tensor, Vector
from dualgap.core.blocks import Blocks, Largest, MemoryBlocks, RowBlock, StoredBlock, Sums
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.linear import losses
from dualgap.problems.linear.frame import Frame, column_squares, find_frame
from dualgap.problems.linear.intercepts import tie_break
from dualgap.problems.linear.losses import TUBE, Loss, LossSums
from dualgap.problems.linear.losses.loss import cost_of
from dualgap.problems.linear.objectives import Objectives, evaluate
from dualgap.problems.linear.problem import LinearProblem, LinearSolution

_UNSET = np.empty(0)
_VOID_NOTE = "With no penalty, the dual's equality constraints are met to 11 digits, not exactly."


class RowState(NamedTuple):
    """What a block remembers, each as subproblems × rows × width. Bounds need only the duals."""

    duals: Floats
    scores: Floats = _UNSET
    multipliers: Floats = _UNSET  # of the augmented Lagrangian
    origin: Floats = _UNSET  # the scores before Newton's last step
    direction: Floats = _UNSET  # their change along the whole of that step
    hessian_diagonal: Floats = _UNSET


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
        self.negligible = _UNSET  # without a penalty: the entries of Xᵀu that count as 0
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

    def conclude(
        self, bounds: Bounds, stops: Indices | Status, iterations: int, duals: Floats = _UNSET
    ) -> LinearSolution:
        """Return the solution that `bounds` prove. `stops` is what stopped each one short."""
        bounds = self._in_raw_coordinates(self._with_exact_zeros(self._with_ties_broken(bounds)))
        certificate = _certificate(self.problem, bounds, self.tol, stops)
        return LinearSolution(bounds.weights, certificate, bounds.losses, iterations, duals)

    def _in_raw_coordinates(self, bounds: Bounds) -> Bounds:
        """Return the bounds of the weights as they will be stored.

        On columns such as timestamps the intercepts are huge, and rounding them moves every score.
        The objective is then measured again, and if need be also for weights stretched to make up.
        """
        problem, frame, W = self.problem, self.frame, bounds.weights
        stored = bounds._replace(weights=frame.to_raw(problem, W))
        shifts = frame.intercept_rounding(W)
        live = shifts > 0
        if not live.any():
            return stored
        exact = GapEvaluator(problem, frame, self.blocks, 0)

        def measured(W: Floats, live: Mask) -> Bounds:
            raw = frame.to_raw(problem, W)
            found = exact.bounds(frame.to_centred_exactly(raw), live)
            return found._replace(weights=raw, duals=np.maximum(found.duals, bounds.duals))

        stored = stored.updated(measured(W, live), live)
        live &= stored.gaps > self.tol
        if live.any() and self.stretch > 1:
            longer = measured(W * (1 + 2 * shifts / frame.score_scale)[:, None, None], live)
            stored = stored.updated(longer, live & (longer.primals < stored.primals))
        return stored

    def _with_ties_broken(self, bounds: Bounds) -> Bounds:
        """Choose among equally good intercepts. The states must hold the scores of `bounds`."""
        loss, live = self.problem.loss, bounds.gaps <= self.tol
        is_unique = loss.squared and loss.kind != TUBE
        if is_unique or not (self.problem.has_free_intercept and live.any()):
            return bounds
        shifts = tie_break(loss, self.frame, self.blocks, live)
        live = shifts.any(axis=1)
        if not live.any():
            return bounds
        W = bounds.weights / bounds.stretches[:, None, None]
        W[..., -1] += shifts
        moved = self.bounds(W, live)
        return bounds.updated(moved, live & (moved.gaps <= self.tol))

    def _with_exact_zeros(self, bounds: Bounds) -> Bounds:
        """Set to 0 the weights that have all but reached it under L1, where the proof survives.

        When many rows lie on the hinge's corner, weights approach 0 without ever arriving.
        """
        penalty = self.problem.penalty
        if penalty.l1 == 0 or self.problem.loss.squared:
            return bounds
        for share in (10 * self.tol, self.tol / 10):
            W = bounds.weights
            is_tiny = penalty.l1 * abs(W) < share * bounds.primals[:, None, None]
            is_tiny[..., -1] &= penalty.intercept_weight > 0
            live = (is_tiny & (W != 0)).any(axis=(1, 2)) & (bounds.gaps <= self.tol)
            if live.any():
                sparser = self.bounds(W * ~is_tiny, live)
                bounds = bounds.updated(sparser, live & (sparser.gaps <= self.tol))
        return bounds


def assess(
    problem: LinearProblem,
    whole: StoredBlock,
    W: Floats,
    duals: Floats,
    tol: float,
    stop: Status,
    run: Run,
) -> LinearSolution:
    """Return `W` as it is, with the certificate that `duals` give it."""
    blocks = MemoryBlocks(whole, 1, run)
    frame = find_frame(problem, blocks)
    blocks.states = [RowState(duals)]
    evaluator = GapEvaluator(problem, frame, blocks, 0)
    bounds = evaluator.bounds(frame.to_centred_exactly(W), np.ones(len(W), bool))
    if np.linalg.norm(W[..., :-1], axis=-1).max() > problem.penalty.radius * (1 + 1e-9):
        bounds.primals[:] = np.inf
    return LinearSolution(W, _certificate(problem, bounds, tol, stop), bounds.losses, 0, duals)


def _certificate(
    problem: LinearProblem, bounds: Bounds, tol: float, stops: Indices | Status
) -> Certificate:
    note = _VOID_NOTE if problem.penalty.is_void else ""
    codes = earned_codes(bounds.gaps <= tol, stops)
    return Certificate(bounds.primals, bounds.duals, bounds.violations, codes, note)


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

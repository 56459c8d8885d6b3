"""Both bounds on the optimum, from any weights and any duals that are within their boxes.

    primal = Σ loss(scores) + penalty(W)
    dual   = −Σ loss*(u) − penalty*(−Σ u xᵀ)

Everything is recomputed from the rows, so the proof does not depend on the solver being right.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.blocks import Block, Blocks, Largest, MemoryBlocks, StoredBlock, Sums
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.problems.certificate import Certificate, Status, earned_codes, relative_gaps
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.penalty import Penalty, conjugate, ratio, steepest, value_of
from dualgap.problems.linear.problem import Frame, Problem, Solution, find_frame, spreads
from dualgap.problems.linear.separate import cost_of

_UNSET = np.empty(0)
_VOID_NOTE = "With no penalty, the dual's equality constraints are met to 11 digits, not exactly."


class RowState(NamedTuple):
    """What a block remembers, each as parts × rows × width. Bounds need only the duals."""

    duals: Floats
    scores: Floats = _UNSET
    anchors: Floats = _UNSET  # the duals that Newton's proximal steps start from
    before: Floats = _UNSET  # the scores before Newton's last step
    change: Floats = _UNSET  # in them, along the whole of that step
    bends: Floats = _UNSET


class Bounds(NamedTuple):
    """For each part: both bounds, and the weights that reach the primal."""

    primals: Floats
    duals: Floats
    losses: Floats
    violations: Floats
    weights: Floats

    @property
    def gaps(self) -> Floats:
        """The relative gaps."""
        return relative_gaps(self.primals, self.duals)

    def updated(self, newer: "Bounds", parts: Mask) -> "Bounds":
        """Return `newer`, after giving it these bounds for all but `parts`."""
        if not parts.all():
            for mine, theirs in zip(self, newer, strict=True):
                theirs[~parts] = mine[~parts]
        return newer


class Judge:
    """Works out bounds for one problem, from the duals in the states of `blocks`."""

    def __init__(self, problem: Problem, frame: Frame, blocks: Blocks, tol: float) -> None:
        self.problem, self.frame, self.blocks = problem, frame, blocks
        self.tol = tol
        self.expect_shortfall(frame.unit if problem.penalty.is_void else 0)
        self.rounding = np.empty(0)
        if problem.penalty.is_void:
            self.rounding = 1e-11 * np.sqrt(spreads(frame, blocks) * frame.total_cost)

    def expect_shortfall(self, shortfall: float) -> None:
        """Choose the `stretch`, given how far the margins may still fall short.

        At a large cost, a hair's shortfall outweighs the penalty. Slightly longer weights predict
        alike and have none, so they are tried too, unless `tol` is 0.
        """
        problem = self.problem
        rigid = self.tol == 0 or problem.loss.kind == TUBE or problem.penalty.radius < np.inf
        self.stretch = 1.0 if rigid else 1 + min(max(self.tol / 8, shortfall / self.frame.unit), 1)

    def bounds(self, W: Floats, live: Mask) -> Bounds:
        """Return the bounds of the `live` parts. The states are left with fresh scores."""
        problem, W = self.problem, self.problem.penalty.confine(W)
        shares = None
        if problem.has_free_intercept:
            shares = problem.loss.shares(self.blocks.reduce(_flows, problem.loss)[0])
        message = problem.loss, self.frame, W, shares, self.stretch, live
        sums, image, violations = self.blocks.reduce(_survey, message)
        primals, duals, losses, stretches = self.estimate(W, sums, image, live)
        return Bounds(primals, duals, losses, violations.value, W * stretches[:, None, None])

    def conclude(
        self, bounds: Bounds, stops: Indices | Status, iterations: int, duals: Floats = _UNSET
    ) -> Solution:
        """Return the solution that `bounds` prove. `stops` is what stopped each part short."""
        bounds = self._without_dust(bounds)
        certificate = _certificate(self.problem, bounds, self.tol, stops)
        return Solution(
            self.frame.leave(bounds.weights), certificate, bounds.losses, iterations, duals
        )

    def _without_dust(self, bounds: Bounds) -> Bounds:
        """Set to 0 the weights that have all but reached it under L1, where the proof survives.

        When rows crowd the hinge's corner, weights approach 0 without ever arriving.
        """
        if self.problem.penalty.l1 == 0 or self.problem.loss.squared:
            return bounds
        for share in (10 * self.tol, self.tol / 10):
            W = bounds.weights
            dust = self.problem.penalty.l1 * abs(W) < share * bounds.primals[:, None, None]
            dust[..., -1] &= self.problem.penalty.reach > 0
            live = (dust & (W != 0)).any(axis=(1, 2)) & (bounds.gaps <= self.tol)
            if live.any():
                swept = self.bounds(W * ~dust, live)
                bounds = bounds.updated(swept, live & (swept.gaps <= self.tol))
        return bounds

    def estimate(self, W: Floats, sums: Floats, image: Floats, live: Mask) -> Floats:
        """Return primals, duals, losses and the best stretches, taking the duals as balanced.

        `sums` are the loss's `totals`, and `image` is `Σ u xᵀ`.
        """
        return _objectives(
            self.problem.penalty, self.frame, W, sums, image, self.stretch, self.rounding, live
        )


def assess(
    problem: Problem,
    whole: StoredBlock,
    W: Floats,
    duals: Floats,
    tol: float,
    stop: Status,
    run: Run,
) -> Solution:
    """Return `W` as it is, with the certificate that `duals` give it."""
    blocks = MemoryBlocks(whole, 1, run)
    frame = find_frame(problem, blocks)
    blocks.states = [RowState(duals)]
    bounds = Judge(problem, frame, blocks, 0).bounds(frame.enter(W), np.ones(len(W), bool))
    if np.linalg.norm(W[..., :-1], axis=-1).max() > problem.penalty.radius * (1 + 1e-9):
        bounds.primals[:] = np.inf
    certificate = _certificate(problem, bounds, tol, stop)
    return Solution(W, certificate, bounds.losses, 0, duals)


def _certificate(
    problem: Problem, bounds: Bounds, tol: float, stops: Indices | Status
) -> Certificate:
    note = _VOID_NOTE if problem.penalty.is_void else ""
    codes = earned_codes(bounds.gaps <= tol, stops)
    return Certificate(bounds.primals, bounds.duals, bounds.violations, codes, note)


def _flows(block: Block, state: RowState, loss: Loss) -> tuple[RowState, Sums]:
    return state, (loss.flows(block, state.duals),)


def _survey(
    block: Block, state: RowState, message: tuple[Loss, Frame, Floats, Floats | None, float, Mask]
) -> tuple[RowState, Sums]:
    loss, frame, W, shares, stretch, live = message
    rows = frame.products(block.X)
    scores = rows.multiply(W, live)
    duals = state.duals if shares is None else loss.balanced(block, state.duals, shares)
    sums = loss.totals(block, scores, duals, stretch, live)
    # A proximal step stays where it is just when the KKT conditions hold.
    moved, _ = loss.respond(block, scores, duals, np.ones(len(live)), live)
    violations = Largest(_largest_moves(loss, block.y, block.costs, duals, moved, live))
    return state._replace(scores=scores), (sums, rows.accumulate(duals, live), violations)


@compiled
def _largest_moves(
    loss: Loss, y: Floats, costs: Floats, duals: Floats, moved: Floats, live: Mask
) -> Floats:
    """Return the largest change in any `dual / cost`."""
    largest = np.zeros(len(live))
    for p in range(len(live)):
        worst = 0.0
        for i in range(len(y) if live[p] else 0):
            cost = cost_of(costs[i], y[i], loss.labels[p], loss.boosts[p])
            for k in range(loss.width):
                if abs(moved[p, i, k] - duals[p, i, k]) > worst * cost:
                    worst = abs(moved[p, i, k] - duals[p, i, k]) / cost
        largest[p] = worst
    return largest


@compiled
def _objectives(
    penalty: Penalty,
    frame: Frame,
    W: Floats,
    sums: Floats,
    image: Floats,
    stretch: float,
    rounding: Floats,
    live: Mask,
) -> Floats:
    result = np.zeros((4, len(W)))
    for p in range(len(W)):
        if not live[p]:
            continue
        plain = sums[0, p] + value_of(penalty, W[p], 1.0)
        stretched = sums[1, p] + value_of(penalty, W[p], stretch)
        # Leaving the frame rounds the intercepts. At a huge cost, the margins need room for that.
        blur = 0.0
        for k in range(W.shape[1]):
            for j in range(len(frame.centre)):
                blur += 1e-16 * frame.total_cost * abs(W[p, k, j] * frame.centre[j])
        longer = 1 if stretched < plain + blur else 0
        result[0, p], result[2, p] = stretched if longer else plain, sums[longer, p]
        result[3, p] = stretch if longer else 1.0

        # Any fraction of feasible duals is feasible too. Try all of them, the fractions that L1
        # alone allows, and the best fraction for L2 alone.
        linear, quadratic, dual = sums[2, p], sums[3, p], 0.0
        largest, intercepts, squares = steepest(penalty, image[p])
        allowed = penalty.l1 * (1 - 1e-15)
        for scale in (
            1.0,
            ratio(allowed, max(largest, intercepts)),
            ratio(allowed, intercepts),
            ratio(linear, 2 * quadratic + ratio(squares, penalty.l2)),
        ):
            if 0 < scale <= 1:
                value = scale * (linear - scale * quadratic) - conjugate(penalty, image[p], scale)
                dual = value if value > dual else dual
        if len(rounding) > 0:
            value = linear - quadratic
            for k in range(W.shape[1]):
                for j in range(W.shape[2]):
                    negligible = abs(image[p, k, j]) <= rounding[j]
                    value -= abs(image[p, k, j] * W[p, k, j]) if negligible else np.inf
            dual = value if value > dual else dual
        result[1, p] = dual
    return result

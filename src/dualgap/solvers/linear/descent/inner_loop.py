"""Sweeps in random order, until the active duals are solved or their allowance is spent."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.core.compiled import compiled, leaf
from dualgap.core.rows import unsigned
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.solvers.linear.descent.state import (
    DescentState,
    TrainingRows,
    recentre_intercepts,
    recentre_weights,
)
from dualgap.solvers.linear.descent.sweeps import VISIT, activate, sweep_joint, sweep_separate

SHRINKING = 0.5  # duals stay active while their slack is below this share of the largest move


class Goal(NamedTuple):
    """When to stop sweeping."""

    gap: float  # relative to the objective
    objective: float  # 0 until it has been evaluated
    score_scale: float
    least_threshold: float  # for shrinking
    work: float
    rechecks_all: bool  # whether to sweep all the rows once more before claiming success


class SweepStatus(NamedTuple):
    """Where the sweeps of one subproblem stand."""

    n_active: int
    threshold: float  # for shrinking
    work: int  # since the start of the fit
    sweeps_left: int
    is_solved: bool


@compiled
def sweep_until(
    rows: TrainingRows,
    loss: Loss,
    penalty: Penalty,
    state: DescentState,
    status: SweepStatus,
    goal: Goal,
) -> SweepStatus:
    """Sweep until the gap of the active duals is within the goal, or the work or sweeps run out."""
    count, threshold, work, sweeps_left, _ = status
    least_threshold, scale = goal.least_threshold, goal.score_scale
    centres_move = state.proximal_weight > 0 or penalty.radius < np.inf
    # Longer steps need fewer sweeps, unless the rows are so wide that they hardly interact.
    relaxation = 1.5 if rows.design.rows.n_rows > rows.design.rows.n_features else 1.0
    recentred_at, rise, proximal_gradient, is_rechecking = work, 0.0, 0.0, False
    while True:
        _shuffle(state.order, count, work)
        threshold = min(threshold, scale)
        if loss.width == 1:
            sweep = sweep_separate(rows, loss, penalty, state, count, threshold, relaxation)
        else:
            sweep = sweep_joint(rows, loss, penalty, state, count, threshold, relaxation)
        count, rise = sweep.n_active, rise + sweep.rise
        work, sweeps_left = work + sweep.work + VISIT, sweeps_left - 1
        threshold = max(SHRINKING * sweep.largest_move, least_threshold)
        if state.proximal_weight == 0:  # otherwise the weights keep drifting with their centres
            least_threshold *= 0.7
        imbalance = recentre_intercepts(penalty, state)
        if centres_move and work - recentred_at >= 2 * state.W.size:
            proximal_gradient = recentre_weights(penalty, state)
            recentred_at = work = work + state.W.size

        # At the optimum, half the rise is 1 to 2 times smaller than the objective.
        objective, gap = goal.objective if goal.objective > 0 else 0.5 * rise, sweep.gap
        if loss.kind != TUBE:  # stretching the weights would close the gap at this cost
            gap = min(gap, 4 * objective * sweep.largest_move / scale)
        gap += imbalance * scale
        if penalty.l1 > 0:
            gap += objective * proximal_gradient / penalty.l1
        is_solved = sweep.largest_move == 0 or gap <= goal.gap * objective
        is_rechecking = is_solved and goal.rechecks_all and not is_rechecking
        if is_rechecking:
            threshold, is_solved = np.inf, False
            count = activate(rows.y, rows.costs, loss, state, state.duals, threshold)
        if is_solved or sweeps_left == 0 or work - status.work >= goal.work:
            return SweepStatus(count, threshold, work, sweeps_left, is_solved)


@leaf
def _shuffle(order: Indices, count: int, seed: int) -> None:
    """Permute the first `count` of `order`, by a linear congruential generator."""
    random = (seed & 0x7FFFFFFF) * 48271 & 0x7FFFFFFF
    for at in range(count):
        random = (random * 1103515245 + 12345) & 0x7FFFFFFF
        other = unsigned(random * (at + 1) >> 31)
        order[at], order[other] = order[other], order[at]

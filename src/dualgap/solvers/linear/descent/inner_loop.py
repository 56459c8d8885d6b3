"""Sweeps in random order, until the active duals are solved or their allowance is spent."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.rows import signed, unsigned
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.solvers.linear.descent.momentum import (
    PLAIN_SWEEPS,
    extrapolate,
    start_at_rest,
    stop_at_bounds,
)
from dualgap.solvers.linear.descent.state import (
    DescentState,
    TrainingRows,
    recentre_intercepts,
    recentre_weights,
)
from dualgap.solvers.linear.descent.sweeps import (
    VISIT,
    Sweep,
    activate,
    sweep_joint,
    sweep_separate,
)

SHRINKING = 0.25  # duals stay active while their slack is below this share of the largest move

# A few rows, such as near duplicates, often hold most of the gap. They get extra sweeps.
_LARGE_GAP = 2.0  # times the mean
_OVERSHOOT = 3.0  # times the least gap so far, from which the momentum is cut back
_MOMENTUM_WORK = 8  # for each class of a row. On narrow rows of many classes it outweighs a sweep.


class Goal(NamedTuple):
    """When to stop sweeping."""

    gap: float  # relative to the objective
    objective: float  # 0 until it has been evaluated
    score_scale: float
    least_threshold: float  # for shrinking
    work: float
    most_rows: int  # in one call, so that a long sweep is made in pieces
    rechecks_all: bool  # whether to sweep all the rows once more before claiming success


class SweepStatus(NamedTuple):
    """Where the sweeps of one subproblem stand."""

    n_active: int = 0
    threshold: float = np.inf  # for shrinking
    work: int = 0  # since the start of the fit
    sweeps_left: int = 0
    age: int = -PLAIN_SWEEPS  # of the momentum, in sweeps
    is_solved: bool = False
    n_swept: int = 0  # of the active rows, in a sweep that is under way; and what they showed
    gap: float = 0.0
    largest_move: float = 0.0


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
    count, threshold, work, sweeps_left, age, _, n_swept, gap, largest = status
    least_threshold, scale = goal.least_threshold, goal.score_scale
    # A pass over all the weights waits until the sweeps have done as much work.
    recentred_at, extrapolated_at = work, work - state.W.size
    rise, proximal_gradient, last_gap, least_gap, is_rechecking = 0.0, 0.0, 0.0, np.inf, False
    while True:
        if n_swept == 0:
            _shuffle(state.active[:count], work)
            if age > 0 and work - extrapolated_at >= state.W.size:
                extrapolate(penalty, state, state.active[:count], age)
                extrapolated_at = work = work + state.W.size // 4
        piece = state.active[n_swept : min(n_swept + goal.most_rows, count)]
        sweep = _sweep(rows, loss, penalty, state, piece, min(threshold, scale), work)
        gap, largest = gap + sweep.gap, max(largest, sweep.largest_move)
        rise, work, n_swept = rise + sweep.rise, work + sweep.work, n_swept + len(piece)
        if n_swept < count:
            return SweepStatus(
                count, threshold, work, sweeps_left, age, False, n_swept, gap, largest
            )

        threshold = max(SHRINKING * largest, least_threshold)
        if state.proximal_weight == 0:  # otherwise the weights keep drifting with their centres
            least_threshold *= 0.7
            age, least_gap = age + 1, min(least_gap, gap)
            if sweep.work < _MOMENTUM_WORK * len(piece) * loss.width:
                age = min(age, -PLAIN_SWEEPS)
            elif age > 0 and gap > _OVERSHOOT * least_gap:
                age, least_gap = age // 2, gap
            if age == 0:
                start_at_rest(penalty, state)
            elif age > 0:
                work += stop_at_bounds(rows, loss, state, state.active[:count])
        count, sweeps_left = _select(state.active, count, state.row_gaps, 0.0), sweeps_left - 1
        imbalance = recentre_intercepts(penalty, state)
        centres_move = state.proximal_weight > 0 or penalty.radius < np.inf
        if centres_move and work - recentred_at >= 2 * state.W.size:
            proximal_gradient = recentre_weights(penalty, state)
            recentred_at = work = work + state.W.size

        # Each row's gap was taken before its step, about half a sweep's progress ago.
        estimate, last_gap = gap * np.sqrt(gap / last_gap) if gap < last_gap else gap, gap
        # At the optimum, half the rise is 1 to 2 times smaller than the objective.
        objective = goal.objective if goal.objective > 0 else 0.5 * rise
        if loss.kind != TUBE:  # stretching the weights would close the gap at this cost
            estimate = min(estimate, 4 * objective * largest / scale)
        estimate += imbalance * scale
        if penalty.l1 > 0:
            estimate += objective * proximal_gradient / penalty.l1
        is_solved = largest == 0 or estimate <= goal.gap * objective
        is_rechecking = is_solved and goal.rechecks_all and not is_rechecking
        if is_rechecking:
            threshold, least_gap, is_solved = np.inf, np.inf, False
            count = activate(rows.y, rows.costs, loss, state, state.duals, threshold)
        n_swept, gap, largest = 0, 0.0, 0.0
        if is_solved or sweeps_left == 0 or work - status.work >= goal.work:
            return SweepStatus(count, threshold, work, sweeps_left, age, is_solved, 0, 0.0, 0.0)


@leaf
def _sweep(
    rows: TrainingRows,
    loss: Loss,
    penalty: Penalty,
    state: DescentState,
    piece: Indices,
    threshold: float,
    seed: int,
) -> Sweep:
    """Sweep the rows of `piece`. Then, for up to as much work again, those whose gap is large."""
    first, rise, work, order = Sweep(0.0, 0.0, 0.0, 0), 0.0, 0, state.order[: len(piece)]
    for at in range(len(piece)):
        order[at] = piece[at]
    while True:
        if loss.width == 1:
            sweep = sweep_separate(rows, loss, penalty, state, order, threshold)
        else:
            sweep = sweep_joint(rows, loss, penalty, state, order, threshold)
        first = sweep if work == 0 else first
        rise, work = rise + sweep.rise, work + sweep.work + VISIT
        if not first.gap > 0 or work > 2 * first.work:
            break
        large = _LARGE_GAP * first.gap / len(piece)
        order = order[: _select(order, len(order), state.row_gaps, large)]
        if len(order) == 0:
            break
        _shuffle(order, seed + work)
    return Sweep(first.gap, first.largest_move, rise, work)


@inlined
def _select(rows: Indices, count: int, row_gaps: Floats, least: float) -> int:
    """Move those of the first `count` rows whose gap is at least `least` to the front."""
    kept = signed(0)
    for at in range(count):
        rows[kept] = row = rows[at]
        kept += row_gaps[row] >= least
    return kept


@inlined
def _shuffle(order: Indices, seed: int) -> None:
    """Permute `order`, by a linear congruential generator."""
    random = (seed & 0x7FFFFFFF) * 48271 & 0x7FFFFFFF
    for at in range(len(order)):
        random = (random * 1103515245 + 12345) & 0x7FFFFFFF
        other = unsigned(random * (at + 1) >> 31)
        order[at], order[other] = order[other], order[at]

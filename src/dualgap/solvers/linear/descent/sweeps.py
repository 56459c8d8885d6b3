"""One pass of dual coordinate descent over the active rows, with shrinking."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Indices, Matrix, Vector
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.design import row_dot, row_length
from dualgap.core.rows import prefetch, prefetch_entry, signed, unsigned
from dualgap.problems.linear.losses import WESTON_WATKINS, Loss
from dualgap.problems.linear.losses.joint import finish_prox
from dualgap.problems.linear.losses.loss import cost_of
from dualgap.problems.linear.losses.separate import interval, row_dual, row_loss, row_prox
from dualgap.problems.linear.penalty import Penalty
from dualgap.solvers.linear.descent.state import (
    DescentState,
    TrainingRows,
    move_weights,
    row_curvature,
)

VISIT = 30  # the work of visiting a row, beyond its entries, in units of one entry
_RELAXATION = 1.2  # times the exact step. Any factor below 2 ascends.


class Sweep(NamedTuple):
    """What one pass found."""

    gap: float  # the visited rows' share of the duality gap, each at the time of its visit
    largest_move: float  # of a score, by a step in its own row
    rise: float  # of the dual's linear term
    work: int


@inlined
def _slack(f: float, u: float, low: float, high: float, cost: float, squared: bool) -> float:
    """Return how far the score could move before a dual at its bound would; below 0 if it must."""
    if u == 0:
        return min(f - low, high - f)
    return -1.0 if squared or abs(u) < cost else f - high if u > 0 else low - f


@inlined
def _look_ahead(rows: TrainingRows, state: DescentState, order: Indices, at: int) -> None:
    """Start loading what later visits read. A row's place must arrive before its entries can."""
    later, width = unsigned(order[min(at + 6, len(order) - 1)]), unsigned(len(state.W))
    prefetch_entry(rows.design.rows.indptr, later)
    prefetch_entry(rows.y, later)
    prefetch_entry(rows.costs, later)
    prefetch_entry(rows.squared_norms, later)
    prefetch_entry(state.row_gaps, later)
    prefetch_entry(state.duals, later * width)
    if width > 1:
        prefetch_entry(state.is_active, later * width)
    prefetch(rows.design.rows, order[min(at + 2, len(order) - 1)])


@compiled
def activate(
    y: Vector, costs: Vector, loss: Loss, state: DescentState, scores: Matrix, threshold: float
) -> int:
    """Activate the duals whose slack is within `threshold`, and return their rows' count."""
    label, label_weight, duals, count = loss.labels[0], loss.label_weights[0], state.duals, 0
    for i in range(len(y)):
        cost = cost_of(costs[i], y[i], label, label_weight)
        if loss.width == 1:
            low, high = interval(loss.kind, loss.margin, label, y[i])
            wanted = _slack(scores[i, 0], duals[i, 0], low, high, cost, loss.squared) <= threshold
        else:
            own, wanted = unsigned(y[i]), False
            upper = cost if loss.kind == WESTON_WATKINS else np.inf
            for k in range(unsigned(loss.width)):
                excess = loss.margin + scores[i, k] - scores[i, own]
                slack = _slack(excess, duals[i, k], -np.inf, 0.0, upper, False)
                state.is_active[i, k] = k != own and slack <= threshold
                wanted |= state.is_active[i, k]
        state.active[count] = i
        count += wanted and cost > 0
    return count


@leaf
def sweep_separate(
    rows: TrainingRows,
    loss: Loss,
    penalty: Penalty,
    state: DescentState,
    order: Indices,
    threshold: float,
) -> Sweep:
    """Step once in each row of `order`, and shrink those whose slack exceeds `threshold`."""
    design, y, duals, w, count = rows.design, rows.y, state.duals, state.W[0], len(order)
    label, label_weight, squared = loss.labels[0], loss.label_weights[0], loss.squared
    gap, largest, rise, work = 0.0, 0.0, 0.0, 0
    for at in range(count):
        _look_ahead(rows, state, order, at)
        i = signed(order[at])
        f, u = row_dot(design, i, w), duals[i, 0]
        low, high = interval(loss.kind, loss.margin, label, y[i])
        cost = cost_of(rows.costs[i], y[i], label, label_weight)
        slack = _slack(f, u, low, high, cost, squared)
        state.row_gaps[i] = 0.0 if slack <= threshold else -1.0
        work += row_length(design, i) + VISIT
        if slack >= 0:
            continue
        curvature = row_curvature(rows, i, state.gains[0], state.gains[1]) + 1e-300
        duals[i, 0] = new = row_prox(f, u, curvature / _RELAXATION, low, high, cost, squared)
        move_weights(design, penalty, state, i, signed(0), u - new)
        linear, quadratic = row_dual(u, low, high, cost, squared)
        row_gap = max(row_loss(f, low, high, cost, squared) - linear + quadratic - u * f, 0.0)
        state.row_gaps[i], gap = row_gap, gap + row_gap
        rise += row_dual(new, low, high, cost, squared)[0] - linear
        largest = max(largest, abs(new - u) * curvature)
        work += row_length(design, i) + VISIT
    return Sweep(gap, largest, rise, work)


@leaf
def sweep_joint(
    rows: TrainingRows,
    loss: Loss,
    penalty: Penalty,
    state: DescentState,
    order: Indices,
    threshold: float,
) -> Sweep:
    """Do what `sweep_separate` does, with one exact step for all of a row's active duals."""
    design, duals, is_active, count = rows.design, state.duals, state.is_active, len(order)
    kind, margin, width, (classes, trial) = loss.kind, loss.margin, loss.width, state.step
    gain = 0.0
    for k in range(width):
        gain = max(gain, state.gains[k])
    gap, largest, rise, work = 0.0, 0.0, 0.0, 0
    for at in range(count):
        _look_ahead(rows, state, order, at)
        i = signed(order[at])
        own, cost, listed = unsigned(rows.y[i]), rows.costs[i], 0
        for k in range(unsigned(width)):
            classes[listed] = k
            listed += is_active[i, k]
        floor, worst = row_dot(design, i, state.W[own]) - margin, 0.0
        for j in range(listed):
            trial[j] = excess = row_dot(design, i, state.W[classes[j]]) - floor
            worst = max(worst, excess)
        work += (listed + 1) * (row_length(design, i) + VISIT) + width

        # Under Crammer-Singer, a class must beat the other wrong ones as well as the margin.
        upper, level = (cost, 0.0) if kind == WESTON_WATKINS else (np.inf, worst)
        size, total, row_gap = 0, 0.0, cost * level
        for j in range(listed):
            k, excess = signed(classes[j]), trial[j]
            row_gap += cost * max(excess, 0.0) if kind == WESTON_WATKINS else 0.0
            row_gap -= duals[i, k] * excess
            if _slack(excess - level, duals[i, k], -np.inf, 0.0, upper, False) > threshold:
                is_active[i, k] = False
            else:
                classes[size], trial[size], size, total = k, excess, size + 1, total + duals[i, k]
        is_settled = size == 1 and level > threshold and row_gap <= 1e-12 * cost * level
        state.row_gaps[i] = max(row_gap, 0.0) if size > 0 and not is_settled else -1.0
        if size == 0 or row_gap <= 0:
            continue

        curvature = max(row_curvature(rows, i, gain, state.gains[width]), 1e-6 * margin / cost)
        for j in range(size):
            trial[j] = _RELAXATION * trial[j] / curvature + duals[i, classes[j]] + total
        growth = finish_prox(kind, trial, size, cost) - total
        gap, rise = gap + row_gap, rise + margin * growth
        classes[size], trial[size] = own, duals[i, own] - growth
        for j in range(size + 1):
            k = signed(classes[j])
            amount, duals[i, k] = duals[i, k] - trial[j], trial[j]
            if amount != 0:
                move_weights(design, penalty, state, i, k, amount)
                largest = max(largest, abs(amount) * curvature)
                work += row_length(design, i) + VISIT
    return Sweep(gap, largest, rise, work)

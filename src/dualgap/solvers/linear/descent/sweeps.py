"""The compiled loops of dual coordinate descent."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled, inlined, inner
from dualgap.core.rows import Packed, add, dot, length, prefetch, signed, squared_norm, unsigned
from dualgap.problems.linear.joint import WESTON_WATKINS, joint_step
from dualgap.problems.linear.losses import Loss
from dualgap.problems.linear.penalty import Penalty, shrink
from dualgap.problems.linear.separate import cost_of, interval, separate_step, separate_terms

VISIT = 30  # the work of visiting a row, beyond its entries, in units of one entry
_FOLLOW = 0.6  # with an overshoot of 1.5, centres that follow by 2/3 or more can oscillate


class Iterate(NamedTuple):
    """One part's duals, and the weights that follow from them.

    With `V = tether · centres − Σ u xᵀ`, the weights are `W = gain · shrink(V, l1)`. Without L1,
    only the intercepts' entries of `V` are kept up to date.
    """

    duals: Floats  # rows × width
    W: Floats
    V: Floats
    centres: Floats
    gains: Floats  # one for each class, and the last for the intercepts
    order: Indices  # begins with the rows in play
    playing: Mask  # for a joint loss, rows × width: the duals in play
    tether: float
    intercept_tether: float


class Table(NamedTuple):
    """What the sweeps of all parts read. `norms` is filled in as rows first move."""

    rows: Packed
    y: Floats
    costs: Floats
    norms: Floats


@inner
def shuffle(order: Indices, count: int, seed: int) -> None:
    """Permute the first `count` of `order`, by a linear congruential generator."""
    state = (seed & 0x7FFFFFFF) * 48271 & 0x7FFFFFFF
    for at in range(count):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        other = unsigned(state * (at + 1) >> 31)
        order[at], order[other] = order[other], order[at]


@inlined
def _rest(f: float, u: float, low: float, high: float, cost: float, squared: bool) -> float:
    """Return how far the score could move before a dual at its bound would; below 0 if it must."""
    if u == 0:
        return min(f - low, high - f)
    return -1.0 if squared or abs(u) < cost else f - high if u > 0 else low - f


@compiled
def select(table: Table, loss: Loss, iterate: Iterate, scores: Floats, leeway: float) -> int:
    """Put in play the duals that are within `leeway` of moving, and return their rows' count."""
    _, y, costs, _ = table
    duals, order, playing = iterate.duals, iterate.order, iterate.playing
    label, boost, count = loss.labels[0], loss.boosts[0], 0
    for i in range(len(y)):
        cost = cost_of(costs[i], y[i], label, boost)
        if loss.width == 1:
            low, high = interval(loss.kind, loss.margin, label, y[i])
            wanted = _rest(scores[i, 0], duals[i, 0], low, high, cost, loss.squared) <= leeway
        else:
            own, wanted = unsigned(y[i]), False
            top = cost if loss.kind == WESTON_WATKINS else np.inf
            for k in range(unsigned(loss.width)):
                excess = loss.margin + scores[i, k] - scores[i, own]
                rest = _rest(excess, duals[i, k], -np.inf, 0.0, top, False)
                playing[i, k] = k != own and rest <= leeway
                wanted |= playing[i, k]
        order[count] = i
        count += wanted and cost > 0
    return count


@inlined
def _add_shrunk(
    rows: Packed, i: int, amount: float, V: Floats, W: Floats, k: int, l1: float, gain: float
) -> None:
    add(rows, i, amount, V, k)
    if rows.is_dense:
        for j in range(len(rows.centre)):
            W[k, j] = gain * shrink(V[k, j], l1)
    else:
        for at in range(rows.indptr[i], rows.indptr[i + 1]):
            W[k, rows.indices[at]] = gain * shrink(V[k, rows.indices[at]], l1)


@inner
def sweep_separate(
    table: Table,
    loss: Loss,
    penalty: Penalty,
    iterate: Iterate,
    count: int,
    leeway: float,
    overshoot: float,
) -> tuple[int, float, float, float, int]:
    """Step once in each row in play, and retire those that rest by more than `leeway`.

    Any `overshoot` of the exact step, short of 2, ascends.

    Return the rows left in play, their share of the gap, the largest change in a score, the rise of
    the dual's linear term, and the work done.
    """
    rows, y, costs, norms = table
    duals, W, V, _, gains, order, _, _, _ = iterate
    kind, squared, margin = loss.kind, loss.squared, loss.margin
    label, boost = loss.labels[0], loss.boosts[0]
    l1, gain, intercept_gain, d = penalty.l1, gains[0], gains[1], len(rows.centre)
    kept, gap, largest, rise, work, k = 0, 0.0, 0.0, 0.0, 0, signed(0)
    for at in range(count):
        prefetch(rows, order[min(at + 2, count - 1)])
        i = signed(order[at])
        f, u = dot(rows, i, W, k), duals[i, 0]
        low, high = interval(kind, margin, label, y[i])
        cost = cost_of(costs[i], y[i], label, boost)
        rest = _rest(f, u, low, high, cost, squared)
        order[kept] = i
        kept += rest <= leeway
        work += length(rows, i) + VISIT
        if rest >= 0:
            continue
        if norms[i] < 0:
            norms[i] = squared_norm(rows, i)
        inertia = gain * norms[i] + intercept_gain + 1e-300
        new = separate_step(f, u, inertia / overshoot, low, high, cost, squared)
        value, linear, quadratic = separate_terms(f, u, low, high, cost, squared)
        gap += value - linear + quadratic - u * f
        rise += separate_terms(f, new, low, high, cost, False)[1] - linear
        largest = max(largest, abs(new - u) * inertia)
        duals[i, 0] = new
        if l1 > 0:
            _add_shrunk(rows, i, u - new, V, W, k, l1, gain)
        else:
            add(rows, i, gain * (u - new), W, k)
        V[0, d] += u - new
        W[0, d] = intercept_gain * shrink(V[0, d], l1 * penalty.reach)
        work += length(rows, i) + VISIT
    return kept, gap, largest, rise, work


@inner
def sweep_joint(
    table: Table,
    loss: Loss,
    penalty: Penalty,
    iterate: Iterate,
    count: int,
    leeway: float,
    overshoot: float,
) -> tuple[int, float, float, float, int]:
    """Do what `sweep_separate` does, with one exact step for all of a row's duals in play."""
    rows, y, costs, norms = table
    duals, W, V, _, gains, order, playing, _, _ = iterate
    kind, margin, width, l1, d = loss.kind, loss.margin, loss.width, penalty.l1, len(rows.centre)
    gain, intercept_gain = 0.0, gains[width]
    for k in range(width):
        gain = max(gain, gains[k])
    excess, wishes, classes = np.empty(width), np.empty(width), np.empty(width, np.uint64)
    kept, gap, largest, rise, work = 0, 0.0, 0.0, 0.0, 0
    for at in range(count):
        prefetch(rows, order[min(at + 1, count - 1)])
        i = signed(order[at])
        own, cost, listed = unsigned(y[i]), costs[i], 0
        for k in range(unsigned(width)):
            classes[listed] = k
            listed += playing[i, k]
        floor, level = dot(rows, i, W, signed(own)) - margin, 0.0
        for j in range(listed):
            excess[j] = dot(rows, i, W, signed(classes[j])) - floor
            level = max(level, excess[j])
        work += (listed + 1) * (length(rows, i) + VISIT) + width

        # Under Crammer-Singer, a class must beat the other wrong ones as well as the margin.
        top, bar = (cost, 0.0) if kind == WESTON_WATKINS else (np.inf, level)
        size, held, row_gap = 0, 0.0, cost * bar
        for j in range(listed):
            k, e = signed(classes[j]), excess[j]
            row_gap += (cost * max(e, 0.0) if kind == WESTON_WATKINS else 0.0) - duals[i, k] * e
            if _rest(e - bar, duals[i, k], -np.inf, 0.0, top, False) > leeway:
                playing[i, k] = False
            else:
                classes[size], excess[size], size, held = k, e, size + 1, held + duals[i, k]
        order[kept] = i
        kept += size > 0 and not (size == 1 and bar > leeway and row_gap <= 1e-12 * cost * bar)
        if size == 0 or row_gap <= 0:
            continue
        gap += row_gap
        if norms[i] < 0:
            norms[i] = squared_norm(rows, i)
        inertia = max(gain * norms[i] + intercept_gain, 1e-6 * margin / cost)
        for j in range(size):
            wishes[j] = overshoot * excess[j] / inertia + duals[i, classes[j]] + held
        growth = joint_step(kind, wishes, size, cost) - held
        rise += margin * growth
        classes[size], wishes[size] = own, duals[i, own] - growth
        for j in range(size + 1):
            k = signed(classes[j])
            amount, duals[i, k] = duals[i, k] - wishes[j], wishes[j]
            if amount == 0:
                continue
            largest = max(largest, abs(amount) * inertia)
            if l1 > 0:
                _add_shrunk(rows, i, amount, V, W, k, l1, gains[k])
            else:
                add(rows, i, gains[k] * amount, W, k)
            V[k, d] += amount
            W[k, d] = intercept_gain * shrink(V[k, d], l1 * penalty.reach)
            work += length(rows, i) + VISIT
    return kept, gap, largest, rise, work


@compiled
def begin(penalty: Penalty, iterate: Iterate) -> None:
    """Add the tethers' pull to `V = −Σ u xᵀ`, and work out the gains and the weights."""
    _, W, V, centres, gains, _, _, tether, intercept_tether = iterate
    stiffness = penalty.l2 * penalty.reach**2 + intercept_tether
    gains[-1] = 1 / stiffness if stiffness > 0 else 0.0
    for k in range(len(W)):
        for j in range(W.shape[1] - 1):
            V[k, j] += tether * centres[k, j]
        V[k, -1] += intercept_tether * centres[k, -1]
        W[k, -1] = gains[-1] * shrink(V[k, -1], penalty.l1 * penalty.reach)
        _weigh(penalty, iterate, k)


@inner
def _weigh(penalty: Penalty, iterate: Iterate, k: int) -> None:
    """Work out one class's weights from `V`, with a gain that keeps them inside the ball."""
    W, V, squares = iterate.W, iterate.V, 0.0
    for j in range(W.shape[1] - 1 if penalty.radius < np.inf else 0):
        squares += shrink(V[k, j], penalty.l1) ** 2
    gain = 1 / max(penalty.l2 + iterate.tether, np.sqrt(squares) / penalty.radius)
    for j in range(W.shape[1] - 1):
        W[k, j] = gain * shrink(V[k, j], penalty.l1)
    iterate.gains[k] = gain


@inner
def recentre(penalty: Penalty, iterate: Iterate, features: bool) -> tuple[float, float]:
    """Move the tethers' centres to the weights, and fit the gains to the ball.

    Return the pull of the intercepts' tethers, and the largest on any other weight.
    """
    _, W, V, centres, gains, _, _, tether, intercept_tether = iterate
    d, l1, imbalance, pull = W.shape[1] - 1, penalty.l1, 0.0, 0.0
    for k in range(len(W)):
        drift = W[k, d] - centres[k, d]
        V[k, d] += _FOLLOW * intercept_tether * drift
        centres[k, d] += _FOLLOW * drift
        imbalance += intercept_tether * abs(drift)
        W[k, d] = gains[-1] * shrink(V[k, d], l1 * penalty.reach)
        if not features:
            continue
        for j in range(d):
            drift = W[k, j] - centres[k, j]
            V[k, j] = (V[k, j] if l1 > 0 else W[k, j] / gains[k]) + _FOLLOW * tether * drift
            centres[k, j] += _FOLLOW * drift
            pull = max(pull, tether * abs(drift))
        _weigh(penalty, iterate, k)
    return imbalance, pull

"""The state of dual coordinate descent, and how its weights follow from its duals."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, MaskMatrix, Matrix, UInt32Vector, Vector
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.design import Design, add_row, squared_norm
from dualgap.core.rows import extent
from dualgap.problems.linear.losses.joint import RowStep
from dualgap.problems.linear.penalty import Penalty, soft_threshold

_FOLLOW = 0.6  # the share of the way that a centre moves; over-relaxed steps oscillate near 1


class TrainingRows(NamedTuple):
    """What the sweeps of all subproblems read."""

    design: Design
    y: Vector
    costs: Vector
    squared_norms: Vector  # −1 until a row first moves


class DescentState(NamedTuple):
    """One subproblem's duals, and the weights that follow from them.

    With `V = proximal_weight · centres − Xᵀu`, the weights are `W = gain · soft_threshold(V, l1)`.
    Without L1, only the intercepts' entries of `V` are kept up to date.
    """

    duals: Matrix  # rows × width
    W: Matrix
    V: Matrix
    last_duals: Matrix  # at the last extrapolation; see `momentum.py`
    last_V: Matrix
    centres: Matrix
    gains: Vector  # one for each class, and the last for the intercepts
    active: UInt32Vector  # begins with the active rows
    order: UInt32Vector  # scratch space
    row_gaps: Vector  # each row's share of the gap at its last visit, or −1 if it was shrunk away
    is_active: MaskMatrix  # for a joint loss, rows × width
    step: RowStep  # scratch space
    proximal_weight: float
    intercept_proximal_weight: float


@inlined
def row_curvature(rows: TrainingRows, i: int, gain: float, intercept_gain: float) -> float:
    """Return how fast a score of row `i` changes with its dual."""
    if rows.squared_norms[i] < 0:
        rows.squared_norms[i] = squared_norm(rows.design, i)
    return gain * rows.squared_norms[i] + intercept_gain


@inlined
def move_weights(
    design: Design, penalty: Penalty, state: DescentState, i: int, k: int, amount: float
) -> None:
    """Update class `k`'s weights for a fall of `amount` in its dual of row `i`."""
    rows, w, v, gain = design.rows, state.W[k], state.V[k], state.gains[k]
    if penalty.l1 == 0:
        add_row(design, i, gain * amount, w)
    else:
        add_row(design, i, amount, v)
        first, last = extent(rows, i)
        if rows.is_dense:
            for j in range(last - first):
                w[j] = gain * soft_threshold(v[j], penalty.l1)
        else:
            for at in range(first, last):
                w[rows.indices[at]] = gain * soft_threshold(v[rows.indices[at]], penalty.l1)
    v[-1] += amount
    w[-1] = _intercept(penalty, state.gains, v)


@inlined
def entry_of_V(penalty: Penalty, state: DescentState, k: int, j: int) -> float:
    """Return a feature's entry of `V`, whether or not that is kept up to date."""
    return state.V[k, j] if penalty.l1 > 0 else state.W[k, j] * (1 / state.gains[k])


@inlined
def _intercept(penalty: Penalty, gains: Floats, v: Floats) -> float:
    return gains[-1] * soft_threshold(v[-1], penalty.l1 * penalty.intercept_weight)


@compiled
def begin(penalty: Penalty, state: DescentState) -> None:
    """Add the proximal terms to `V = −Xᵀu`, and work out the gains and the weights."""
    W, V, centres = state.W, state.V, state.centres
    curvature = penalty.l2 * penalty.intercept_weight**2 + state.intercept_proximal_weight
    state.gains[-1] = 1 / curvature if curvature > 0 else 0.0
    for k in range(len(W)):
        for j in range(W.shape[1] - 1):
            V[k, j] += state.proximal_weight * centres[k, j]
        V[k, -1] += state.intercept_proximal_weight * centres[k, -1]
        set_weights(penalty, state, k)


@inlined
def recentre_intercepts(penalty: Penalty, state: DescentState) -> float:
    """Move the intercepts' centres toward them. Return the size of the proximal gradient."""
    imbalance = 0.0
    for k in range(len(state.W)):
        drift = state.W[k, -1] - state.centres[k, -1]
        state.V[k, -1] += _FOLLOW * state.intercept_proximal_weight * drift
        state.centres[k, -1] += _FOLLOW * drift
        state.W[k, -1] = _intercept(penalty, state.gains, state.V[k])
        imbalance += state.intercept_proximal_weight * abs(drift)
    return imbalance


@leaf
def recentre_weights(penalty: Penalty, state: DescentState) -> float:
    """Move the other centres likewise, and fit the gains to the ball. Return the largest entry."""
    largest = 0.0
    for k in range(len(state.W)):
        w, v, centre = state.W[k], state.V[k], state.centres[k]
        for j in range(len(w) - 1):
            drift = w[j] - centre[j]
            v[j] = entry_of_V(penalty, state, k, j) + _FOLLOW * state.proximal_weight * drift
            centre[j] += _FOLLOW * drift
            largest = max(largest, abs(drift))
        set_weights(penalty, state, k)
    return state.proximal_weight * largest


@leaf
def set_weights(penalty: Penalty, state: DescentState, k: int) -> None:
    """Work out class `k`'s weights from `V`, with the gain that keeps them in the ball."""
    v, w, squares = state.V[k], state.W[k], 0.0
    if penalty.radius < np.inf:
        for j in range(len(w) - 1):
            squares += soft_threshold(v[j], penalty.l1) ** 2
    gain = 1 / max(penalty.l2 + state.proximal_weight, np.sqrt(squares) / penalty.radius)
    for j in range(len(w) - 1):
        w[j] = gain * soft_threshold(v[j], penalty.l1)
    state.gains[k], w[-1] = gain, _intercept(penalty, state.gains, v)

"""Nesterov's extrapolation between sweeps, which saves most of them on ill-conditioned rows.

`V` is linear in the duals, so both are extrapolated without reading a row. That rests on
`V − last_V = −Xᵀ(duals − last_duals)`, to which only active rows may contribute. It is not used
with a proximal term on the weights, whose moving centres would make it oscillate.
"""

from dualgap.core.arrays import Indices
from dualgap.core.compiled import leaf
from dualgap.core.design import add_row, row_length
from dualgap.core.rows import signed
from dualgap.problems.linear.losses.loss import WESTON_WATKINS, Loss, cost_of
from dualgap.problems.linear.penalty import Penalty
from dualgap.solvers.linear.descent.state import (
    DescentState,
    TrainingRows,
    entry_of_V,
    set_weights,
)

PLAIN_SWEEPS = 5  # before momentum begins; well-conditioned rows need few more
_LAG = 12  # sweeps until the momentum is ½. Nesterov's 3 amplifies the noise of a random order.
_MOST_MOMENTUM = 0.98


@leaf
def start_at_rest(penalty: Penalty, state: DescentState) -> None:
    """Make the last change 0."""
    for i in range(len(state.duals)):
        for k in range(len(state.W)):
            state.last_duals[i, k] = state.duals[i, k]
    for k in range(len(state.W)):
        for j in range(state.W.shape[1] - 1):
            state.last_V[k, j] = entry_of_V(penalty, state, k, j)


@leaf
def stop_at_bounds(rows: TrainingRows, loss: Loss, state: DescentState, active: Indices) -> int:
    """Forget the last change of each row that has no room to repeat it. Return the work."""
    duals, last, work = state.duals, state.last_duals, 0
    for at in range(len(active)):
        i, is_blocked = signed(active[at]), False
        cost = cost_of(rows.costs[i], rows.y[i], loss.labels[0], loss.label_weights[0])
        for k in range(loss.width):
            u, change = duals[i, k], duals[i, k] - last[i, k]
            has_cap = not (loss.squared or (loss.kind == WESTON_WATKINS and k == rows.y[i]))
            is_blocked |= (change != 0) & (u * (u + change) <= 0)
            is_blocked |= has_cap & (abs(u + change) > cost * (1 + 1e-14))  # a sum is rounded
        if not is_blocked:
            continue
        for k in range(loss.width):
            if last[i, k] != duals[i, k]:
                add_row(rows.design, i, last[i, k] - duals[i, k], state.last_V[k])
                last[i, k], work = duals[i, k], work + row_length(rows.design, i)
    return work


@leaf
def extrapolate(penalty: Penalty, state: DescentState, active: Indices, age: int) -> None:
    """Repeat a share of the last change, which grows with the momentum's `age` in sweeps."""
    duals, last_duals, momentum = state.duals, state.last_duals, age / (age + _LAG)
    momentum = min(momentum, _MOST_MOMENTUM)
    for at in range(len(active)):
        i = active[at]
        for k in range(len(state.W)):
            change, last_duals[i, k] = momentum * (duals[i, k] - last_duals[i, k]), duals[i, k]
            duals[i, k] += change
            state.V[k, -1] -= change
    for k in range(len(state.W)):
        v, last = state.V[k], state.last_V[k]
        for j in range(len(v) - 1):
            entry = entry_of_V(penalty, state, k, j)
            v[j], last[j] = entry + momentum * (entry - last[j]), entry
        set_weights(penalty, state, k)

"""The kernel QP on a block of a few thousand variables at most, wholly in compiled code.

SMO steps and Newton steps share the work evenly, on the variables that shrinking leaves. Work is
counted in units of one variable in one SMO step, about a third of a nanosecond.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled, inner, leaf
from dualgap.kernels.gram import Source
from dualgap.problems.kernel.qp import Variables
from dualgap.solvers.kernel.ledger import CREDIT, STEP_LIMIT, STEPS, WORK, WORK_LIMIT
from dualgap.solvers.kernel.newton import newton_cost, take_newton_steps
from dualgap.solvers.kernel.smo import REACH, Block, extremes, take_steps
from dualgap.solvers.kernel.store import LANES, Store, add_multiple, compute_row, fetch, open_store

CALL_WORK = 1.5e8  # a compiled call returns after about this much, so that Python can see Ctrl-C
_EPSILON = 2.0**-52
MOST_FREE = 2000  # beyond this, one factorisation would keep Ctrl-C waiting


class Workload(NamedTuple):
    """The parts of a QP while they are being solved. Data row `r` is `places[r]` in `source`."""

    source: Source
    places: Indices
    variables: Variables
    bounds: Indices
    beta: Floats
    gradient: Floats
    tols: Floats
    ledgers: Floats


@compiled
def try_plain_steps(work: Workload, parts: Indices, memory: Floats) -> Indices:
    """Give each of `parts` a few SMO steps per variable, and return those that need more.

    That is all that most problems take. They then never wait for `solve_blocks` to compile.
    """
    unfinished, count = np.empty(len(parts), np.int64), 0
    for part in parts:
        (block, rows), tol, ledger = _open(work, part), work.tols[part], work.ledgers[part]
        store, size, steps = open_store(work.source, rows, memory), len(rows), 1
        allowed, flags = min(size + 100, ledger[STEP_LIMIT]), np.empty((2, size), np.bool_)
        while steps and ledger[STEPS] < allowed:
            limit = int(min(32 + size // 8, allowed - ledger[STEPS]))
            reach = REACH if ledger[STEPS] else 1.0  # a tiny problem gets exact steps alone
            steps = take_steps(block, store.values, store.diagonal, store, flags, tol, limit, reach)
            ledger[STEPS] += steps
        ledger[WORK] = ledger[CREDIT] = ledger[STEPS] * (size + 200)
        unfinished[count] = part
        count += steps > 0
    return unfinished[:count]


@compiled
def solve_blocks(work: Workload, parts: Indices, memory: Floats) -> int:
    """Work on `parts` in turn, and return how many reached their `tols` or a limit."""
    source, work_left = work.source, CALL_WORK
    for done in range(len(parts)):
        part = parts[done]
        (block, rows), tol, ledger = _open(work, part), work.tols[part], work.ledgers[part]
        pause = ledger[WORK] + CALL_WORK
        while not _is_finished(block, tol, ledger):
            if ledger[WORK] > pause:
                return done
            order, size = _partition(block, 0.0)
            active, active_rows = _take(block, rows, order[:size])
            store = open_store(source, active_rows, memory)
            row_cost = len(rows) * (2 + len(store.features) / 6)
            # Shrinking anew means computing the rows again, so it waits until they have paid off.
            opened = ledger[WORK]
            while _advance(active, store, tol, ledger):
                if ledger[WORK] > min(pause, opened + 6 * store.counts[1] * row_cost):
                    break
            changes = _put_back(block, active, order[:size])
            _subtract_product(source, active_rows, changes, rows, order[size:], block.gradient)
        work_left -= ledger[WORK] - (pause - CALL_WORK)
        if work_left < 0:
            return done + 1
    return len(parts)


@compiled
def update_gradients(work: Workload, parts: Indices, changes: Floats) -> None:
    """Update the gradients of `parts` for `changes` of β. Given none, compute them anew from β.

    That rids them of the steps' rounding. Where this must be far below `tol`, only the variables
    near the margin are redone: it cannot have hidden a violation among the others.
    """
    for part in parts:
        (block, rows), first, tol = _open(work, part), work.bounds[part], work.tols[part]
        reach, weights = np.inf, changes[first : first + len(rows)]
        if len(changes) == 0:
            weights, size, width = block.beta, 0.0, 0.0
            for k in range(len(rows)):
                size = max(size, abs(work.source.diagonal[rows[k]]))
                width = max(width, block.high[k] - block.low[k])
            drift = _EPSILON * (work.ledgers[part, STEPS] + len(rows)) * (1 + size * width)
            reach = tol if drift < 1e-4 * tol else np.inf
        order, count = _partition(block, reach)
        for k in range(count if len(changes) == 0 else 0):
            block.gradient[order[k]] = work.variables.linear[first + order[k]]
        _subtract_product(work.source, rows, weights, rows, order[:count], block.gradient)


@inner
def _open(work: Workload, part: int) -> tuple[Block, Indices]:
    """Return a view of one part, and its variables' rows in the source."""
    span = slice(work.bounds[part], work.bounds[part + 1])
    data_rows, _, low, high, group = work.variables
    rows = np.empty(span.stop - span.start, np.int64)
    for k in range(len(rows)):
        rows[k] = work.places[data_rows[span.start + k]]
    return Block(low[span], high[span], group[span], work.beta[span], work.gradient[span]), rows


@leaf
def _is_finished(block: Block, tol: float, ledger: Floats) -> bool:
    if ledger[STEPS] >= ledger[STEP_LIMIT] or ledger[WORK] >= ledger[WORK_LIMIT]:
        return True
    (top, bottom), (other_top, other_bottom) = extremes(block)
    return not max(top - bottom, other_top - other_bottom) > tol


@inner
def _advance(block: Block, store: Store, tol: float, ledger: Floats) -> bool:
    """Take a burst of SMO steps, then Newton steps if it is their turn. Tell whether any moved."""
    low, high, _, beta, gradient = block
    size, flags = len(beta), np.empty((2, len(beta)), np.bool_)
    limit = int(min(32 + size // 8, ledger[STEP_LIMIT] - ledger[STEPS]))
    steps = take_steps(block, store.values, store.diagonal, store, flags, tol, limit, REACH)
    work = (steps + 10) * (size + 200.0)
    ledger[STEPS] += steps
    ledger[WORK] += work
    ledger[CREDIT] += work

    free, count = np.empty(size, np.int64), 0
    for k in range(size):
        free[count] = k
        count += (low[k] < beta[k]) & (beta[k] < high[k])
    if steps and 2 < count <= MOST_FREE and ledger[CREDIT] > newton_cost(count, size):
        free, kernel = free[:count], np.empty((count, count))
        for a in range(count):
            row = store.values[fetch(store, free[a], True)]
            for b in range(count):
                kernel[a, b] = row[free[b]]
        moving, _ = _take(block, store.members, free)
        work = newton_cost(count, size) + take_newton_steps(moving, kernel, CALL_WORK)
        for a in range(count):
            change, beta[free[a]] = moving.beta[a] - beta[free[a]], moving.beta[a]
            add_multiple(gradient, -change, store.values[fetch(store, free[a], True)])
        ledger[WORK] += work
        ledger[CREDIT] = min(ledger[CREDIT] - work, 0.0)
    return steps > 0


@inner
def _subtract_product(
    source: Source,
    columns: Indices,
    weights: Floats,
    rows: Indices,
    chosen: Indices,
    gradient: Floats,
) -> None:
    """Subtract `K[rows[chosen], columns] @ weights` from `gradient[chosen]`."""
    if len(chosen) == 0:
        return
    size = len(chosen)
    members, row, sums = np.empty(size, np.int64), np.empty(size + LANES), np.zeros(size)
    for k in range(len(chosen)):
        members[k] = rows[chosen[k]]
    store = open_store(source, members, row)
    for j in range(len(columns)):
        if weights[j] != 0:
            compute_row(store, columns[j], row)
            add_multiple(sums, weights[j], row)
    for k in range(len(chosen)):
        gradient[chosen[k]] -= sums[k]


@inner
def _partition(block: Block, reach: float) -> tuple[Indices, int]:
    """Order the variables so that those within `reach` of a violating pair come first."""
    low, high, group, beta, gradient = block
    limits = extremes(block)
    order, size, end = np.empty(len(beta), np.int64), 0, len(beta)
    for k in range(len(beta)):
        top, bottom = limits[group[k]]
        could_rise = beta[k] < high[k] and gradient[k] >= min(top, bottom) - reach
        could_fall = beta[k] > low[k] and gradient[k] <= max(top, bottom) + reach
        if could_rise or could_fall or reach == np.inf:
            order[size] = k
            size += 1
        else:
            end -= 1
            order[end] = k
    return order, size


@inner
def _take(block: Block, rows: Indices, chosen: Indices) -> tuple[Block, Indices]:
    """Return a copy of the `chosen` variables, and their rows."""
    reals, integers = np.empty((4, len(chosen))), np.empty((2, len(chosen)), np.int64)
    for k in range(len(chosen)):
        i = chosen[k]
        integers[0, k], integers[1, k] = block.group[i], rows[i]
        reals[0, k], reals[1, k] = block.low[i], block.high[i]
        reals[2, k], reals[3, k] = block.beta[i], block.gradient[i]
    return Block(reals[0], reals[1], integers[0], reals[2], reals[3]), integers[1]


@inner
def _put_back(block: Block, part: Block, chosen: Indices) -> Floats:
    """Undo `_take`, and return how much each β has changed."""
    changes = np.empty(len(chosen))
    for k in range(len(chosen)):
        changes[k] = part.beta[k] - block.beta[chosen[k]]
        block.beta[chosen[k]], block.gradient[chosen[k]] = part.beta[k], part.gradient[k]
    return changes

"""Blocks of the kernel QP, each solved with the other variables held.

SMO steps and Newton steps share the work evenly, on the variables that shrinking leaves.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import (
    Floats,
    IndexVector,
    Indices,
    MaskMatrix,
    RealVector,
    UInt32Vector,
    Vector,
)
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.linalg import axpy
from dualgap.core.rows import unsigned
from dualgap.kernels.loops.panels import compute_row, load_panel
from dualgap.kernels.loops.row_cache import (
    RowCache,
    fetch,
    leave_free,
    open_rows,
    rows_computed,
    serves_in_place,
    spare_bytes,
)
from dualgap.kernels.loops.source import Source
from dualgap.problems.kernel.kkt import middle
from dualgap.solvers.kernel.subproblem.newton import (
    new_system,
    newton_cost,
    newton_memory,
    take_newton_steps,
)
from dualgap.solvers.kernel.subproblem.smo import (
    OVER_RELAXATION,
    Block,
    extremes,
    part_of,
    take_steps,
)
from dualgap.solvers.kernel.work import Work

MOST_FREE = 2000  # beyond this, one factorisation would keep Ctrl-C waiting
_FEW_FREE = 32  # these end on a Newton step, so that a small model does not depend on the path
_CALL_WORK = 1.5e8  # a call returns after about this much, so that Python can see Ctrl-C


class Blocks(NamedTuple):
    """Block `b` has the variables from `bounds[b]` to `bounds[b + 1]`, and aims at `tols[b]`.

    Attributes
    ----------
    places : each variable's row in the source
    """

    low: Vector
    high: Vector
    group: IndexVector
    beta: Vector
    gradient: Vector
    diagonal: Vector
    places: IndexVector
    bounds: IndexVector
    tols: Vector


class Scratch(NamedTuple):
    """Room for solving blocks. `rows` and `memory` are one array, in two types."""

    active: Block
    order: IndexVector
    members: IndexVector
    cached: IndexVector
    free: IndexVector
    free_group: IndexVector
    sums: Vector
    flags: MaskMatrix
    rows: RealVector
    memory: Vector
    slots: UInt32Vector

    @classmethod
    def of(cls, size: int, source: Source, memory: Floats) -> "Scratch":
        """Return room for blocks of up to `size` variables, which keep their rows in `memory`."""
        dtype, size = source.norms.dtype, size + 3
        low, high, beta, sums = np.empty((4, size))
        group, order, members, cached, free, free_group = np.empty((6, size), np.int64)
        active = Block(low, high, group, beta, *np.empty((2, size), dtype))
        slots = np.empty(0 if source.rows.is_dense else source.rows.n_features, np.uint32)
        flags, rows = np.empty((2, size), bool), memory.view(dtype)
        return cls(
            active, order, members, cached, free, free_group, sums, flags, rows, memory, slots
        )


@compiled
def solve_blocks(source: Source, blocks: Blocks, work: Work, first: int, scratch: Scratch) -> int:
    """Work on the blocks from `first` on, and return the first that is still short of its `tol`."""
    low, high, group, beta, gradient, diagonal, places, bounds, tols = blocks
    whole, allowance = Block(low, high, group, beta, gradient, diagonal), _CALL_WORK
    for index in range(first, len(tols)):
        block = part_of(whole, bounds[index], bounds[index + 1])
        own, pause = places[bounds[index] : bounds[index + 1]], work.spent[index] + allowance
        while not _is_finished(block, tols[index], work, index):
            if work.spent[index] > pause:
                return index
            _solve_shrunk(source, block, own, tols[index], work, index, pause, scratch)
        allowance = pause - work.spent[index]
    return len(tols)


@inlined
def _is_finished(block: Block, tol: float, work: Work, index: int) -> bool:
    if work.steps[index] >= work.step_limit[index] or work.spent[index] >= work.work_limit[index]:
        return True
    (top, bottom), (other_top, other_bottom) = extremes(block)
    # The margin covers the rounding of the active gradients, which may be in float32.
    return not max(top - bottom, other_top - other_bottom) > (1 + 1e-4) * tol


@inlined
def _solve_shrunk(
    source: Source,
    block: Block,
    places: Indices,
    tol: float,
    work: Work,
    index: int,
    pause: float,
    scratch: Scratch,
) -> None:
    """Work on the variables that are in a violating pair, until shrinking anew would pay."""
    size, offsets = _shrink(block, places, False, scratch)
    if 3 * size > 2 * len(places) and serves_in_place(source, places):  # which saves more
        size, offsets = _shrink(block, places, True, scratch)
    active, order, members = part_of(scratch.active, 0, size), scratch.order, scratch.members
    rows = open_rows(source, members[:size], scratch.rows, scratch.slots, scratch.cached)
    opened, row_cost = work.spent[index], len(places) * (2 + rows.panel.depth / 6)
    work.spent[index] += 10 * len(places)
    while _advance(active, rows, tol, work, index, scratch):
        # Shrinking anew means computing the rows again, so it waits until they have paid off.
        if work.spent[index] > min(
            pause, opened + 6 * (rows_computed(rows) or size / 4) * row_cost
        ):
            break

    # The variables that were left out learn of the net change.
    others = load_panel(source, members[size : len(places)], scratch.rows, scratch.slots)
    sums = scratch.sums[: len(places) - size]
    sums[:] = 0.0
    for k in range(size):
        i = order[k]
        if len(sums) and active.beta[k] != block.beta[i]:
            compute_row(source, members[k], others, others.rest)
            axpy(active.beta[k] - block.beta[i], others.rest, sums)
        block.beta[i], block.gradient[i] = (
            active.beta[k],
            active.gradient[k] + offsets[active.group[k]],
        )
    for k in range(len(sums)):
        block.gradient[order[size + k]] -= sums[k]


@leaf
def _shrink(
    block: Block, places: Indices, keeps_all: bool, scratch: Scratch
) -> tuple[int, tuple[float, float]]:
    """Copy the variables that are in a violating pair, and order those first. Count them.

    Their gradients are measured from each group's offset, which saves the digits of float32.
    """
    low, high, group, beta, gradient, diagonal = block
    limits, active, size, end = extremes(block), scratch.active, 0, len(beta)
    offsets = middle(*limits[0]), middle(*limits[1])
    for k in range(len(beta)):
        top, bottom = limits[group[k]]
        could_rise = (beta[k] < high[k]) & (gradient[k] >= min(top, bottom))
        is_active = (
            keeps_all | could_rise | ((beta[k] > low[k]) & (gradient[k] <= max(top, bottom)))
        )
        size, end = size + is_active, end - (not is_active)
        place = unsigned(size - 1 if is_active else end)
        scratch.order[place], scratch.members[place] = k, places[k]
    for k in range(size):
        i = unsigned(scratch.order[k])
        active.low[k], active.high[k], active.beta[k] = low[i], high[i], beta[i]
        active.group[k], active.diagonal[k] = group[i], diagonal[i]
        active.gradient[k] = gradient[i] - offsets[group[i]]
    return size, offsets


@inlined
def _advance(
    block: Block, rows: RowCache, tol: float, work: Work, index: int, scratch: Scratch
) -> bool:
    """Take a burst of SMO steps, then Newton steps if it is their turn. Tell whether any moved."""
    size, free, count = len(block.beta), scratch.free, 0
    limit = int(min(32 + size // 8, work.step_limit[index] - work.steps[index]))
    relaxation = OVER_RELAXATION if work.steps[index] else 1.0  # so a tiny problem ends exactly
    steps = take_steps(block, rows, scratch.flags, tol, limit, relaxation)
    spent = (steps + 10) * (size + 200.0) * (4 + block.gradient.itemsize) / 12
    work.steps[index] += steps
    work.spent[index] += spent
    work.credit[index] += spent

    for k in range(size):
        free[count] = k
        count += (block.low[k] < block.beta[k]) & (block.beta[k] < block.high[k])
    room = min(newton_memory(count, count), spare_bytes(rows) // 8)
    is_last = steps < limit and count <= _FEW_FREE
    is_due = steps and (is_last or work.credit[index] > newton_cost(count, size))
    if is_due and 1 < count <= MOST_FREE and room >= newton_memory(count, count // 8):
        spent = newton_cost(count, size) + _newton(block, rows, free[:count], room, scratch)
        work.spent[index] += spent
        work.credit[index] = min(work.credit[index] - spent, 0.0)
    return steps > 0


@leaf
def _newton(block: Block, rows: RowCache, free: Indices, room: int, scratch: Scratch) -> float:
    """Take Newton steps on the `free` variables, in the last `room` floats of the rows' memory."""
    leave_free(rows, 8 * room)
    system = new_system(scratch.memory[-room:], scratch.free_group[: len(free)])
    moving = system.block
    for a in range(len(free)):
        i = free[a]
        row = rows.values[fetch(rows, i, True) :]
        for b in range(len(free)):
            system.matrix[a, b] = row[unsigned(free[b])]
        moving.low[a], moving.high[a], moving.beta[a] = block.low[i], block.high[i], block.beta[i]
        moving.group[a], moving.gradient[a] = block.group[i], block.gradient[i]
        moving.diagonal[a] = row[i]
    ridge = max(1e-14, 8 * float(np.finfo(block.gradient.dtype).eps))
    spent = take_newton_steps(system, scratch.flags[0], ridge, _CALL_WORK)
    sums = scratch.sums[: len(block.beta)]
    sums[:] = 0.0
    for a in range(len(free)):
        axpy(moving.beta[a] - block.beta[free[a]], rows.values[fetch(rows, free[a], True) :], sums)
        block.beta[free[a]] = moving.beta[a]
    axpy(-1.0, sums, block.gradient)
    leave_free(rows, 0)
    return spent

"""Sequential minimal optimisation: each step moves the best pair of variables along its line.

The pair is chosen by the second-order rule of Fan, Chen and Lin (JMLR 6, 2005).
"""

from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import compiled, leaf
from dualgap.solvers.kernel.bits import INDEX, bits, like
from dualgap.solvers.kernel.store import Store, fetch, release

DUST = 1e-14  # of β; left this near a bound, a variable would count as free and set the offset
REACH = 1.3  # overshooting the optimum of each line saves about a fifth of the steps


class Block(NamedTuple):
    """Some variables of the QP, while they are being solved. `beta` and `gradient` change."""

    low: Floats
    high: Floats
    group: Indices
    beta: Floats
    gradient: Floats


@leaf
def extremes(block: Block) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return each group's largest gradient that can rise, and its smallest that can fall."""
    low, high, group, beta, gradient = block
    top = other_top = -np.inf
    bottom = other_bottom = np.inf
    for k in range(len(beta)):
        up = gradient[k] if beta[k] < high[k] else -np.inf
        down = gradient[k] if beta[k] > low[k] else np.inf
        if group[k] == 0:
            top, bottom = max(top, up), min(bottom, down)
        else:
            other_top, other_bottom = max(other_top, up), min(other_bottom, down)
    return (top, bottom), (other_top, other_bottom)


@leaf
def take_steps(
    block: Block,
    values: Floats,
    diagonal: Floats,
    store: Store | None,
    flags: Mask,
    tol: float,
    limit: int,
    reach: float,
) -> int:
    """Take up to `limit` steps in the worse group, and count them. 0 means that `tol` is met.

    `values` holds the kernel's rows: all of them in order, or those that `store` has fetched. The
    gradient has the same precision. `flags` is scratch space, of two rows.
    """
    low, high, groups, beta, gradient = block
    size, one = len(beta), like(gradient[0], 1)
    (top, bottom), (other_top, other_bottom) = extremes(block)
    group = np.int64(other_top - other_bottom > top - bottom)
    if not max(top - bottom, other_top - other_bottom) > tol:
        return 0
    enough = bits(like(one, max(tol, min(top - bottom, other_top - other_bottom) / 2)))
    rises, falls = flags[0], flags[1]
    i: Any = np.int64(0)  # a plain 0 would have Numba compile `fetch` twice
    for k in range(size):
        rises[k] = (groups[k] == group) & (beta[k] < high[k])
        falls[k] = (groups[k] == group) & (beta[k] > low[k])
        i = k if rises[k] & (gradient[k] == (other_top if group else top)) else i

    nothing, rounding = like(enough, 0), np.finfo(gradient.dtype)
    for step in range(limit):
        row_i = values[i if store is None else fetch(store, i, True)]
        gradient_i, diagonal_i = gradient[i], diagonal[i]
        flat = like(one, 4 * rounding.eps * abs(diagonal_i) + rounding.tiny)
        best = widest = nothing
        for k in range(size):
            slope = bits(gradient_i - gradient[k]) if falls[k] else nothing
            curvature = max(diagonal_i + diagonal[k] - (row_i[k] + row_i[k]), flat)
            # Logarithms, nearly: so this ranks by slope² / curvature, without a division.
            gain = (slope >> 1) - (bits(curvature) >> 2) + (bits(one) >> 1)
            best = max(best, like(best, gain & ~INDEX | k) if slope > nothing else nothing)
            widest = max(widest, slope)
        if widest <= enough:
            return step

        j = int(best & INDEX)
        row_j = values[j if store is None else fetch(store, j, False)]
        gradient_j, room_i, room_j = gradient[j], high[i] - beta[i], beta[j] - low[j]
        curvature = max(diagonal_i + diagonal[j] - (row_i[j] + row_i[j]), flat)
        move = min(reach * (gradient_i - gradient_j) / curvature, min(room_i, room_j))
        nearly = move + DUST * (abs(beta[i]) + abs(beta[j]) + move)
        beta[i] = high[i] if room_i <= nearly else beta[i] + move
        beta[j] = low[j] if room_j <= nearly else beta[j] - move
        rises[i], falls[i] = beta[i] < high[i], beta[i] > low[i]
        rises[j], falls[j] = beta[j] < high[j], beta[j] > low[j]

        best, length = nothing, like(one, move)
        for k in range(size):
            gradient[k] -= length * (row_i[k] - row_j[k])
            height = bits(gradient[k] - gradient_j)
            best = max(best, like(best, height & ~INDEX | k) if rises[k] else nothing)
        if store is not None:  # a variable that reaches a bound seldom moves again
            for member in (j, i):
                if not (rises[member] and falls[member]):
                    release(store, member)
        if best <= INDEX:  # every candidate is below `gradient_j`, where the bits sort backwards
            return step + 1
        i = int(best & INDEX)
    return limit


@compiled
def take_table_steps(block: Block, table: Floats, diagonal: Floats, tol: float, limit: int) -> int:
    """Take up to `limit` steps on a whole `table` of kernel values, and count them."""
    steps, flags = 0, np.empty((2, len(table)), np.bool_)
    while steps < limit:
        taken = take_steps(block, table, diagonal, None, flags, tol, limit - steps, REACH)
        if taken == 0:
            break
        steps += taken
    return steps

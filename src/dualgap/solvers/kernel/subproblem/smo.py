"""Sequential minimal optimisation: each step moves the best pair of variables along its line.

The pair is chosen by the second-order rule of Fan, Chen and Lin (JMLR 6, 2005).
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Mask, RealVector, Vector
from dualgap.core.compiled import inlined, leaf
from dualgap.core.rows import signed
from dualgap.kernels.loops.row_cache import RowCache, fetch, release
from dualgap.solvers.kernel.subproblem.bits import INDEX, bits, like

DUST = 1e-14  # of β; left this near a bound, a variable would count as free
OVER_RELAXATION = 1.3  # overshooting the optimum of each line saves about a fifth of the steps


class Block(NamedTuple):
    """Some variables of the QP, while they are being solved. `beta` and `gradient` change."""

    low: Vector
    high: Vector
    group: IndexVector
    beta: Vector
    gradient: RealVector
    diagonal: RealVector


@inlined
def part_of(block: Block, first: int, last: int) -> Block:
    """Return a view of some consecutive variables."""
    low, high, group, beta, gradient, diagonal = block
    own = slice(first, last)
    return Block(low[own], high[own], group[own], beta[own], gradient[own], diagonal[own])


@leaf
def extremes(block: Block) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return each group's largest gradient that can rise, and its smallest that can fall."""
    low, high, group, beta, gradient, _ = block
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
    block: Block, rows: RowCache, flags: Mask, tol: float, limit: int, relaxation: float
) -> int:
    """Take up to `limit` steps in the worse group, and count them. 0 means that `tol` is met.

    The gradient has the precision of `rows`. `flags` is scratch space, of two rows.
    """
    low, high, groups, beta, gradient, diagonal = block
    size, one = len(beta), like(gradient[0], 1)
    (top, bottom), (other_top, other_bottom) = extremes(block)
    group = signed(other_top - other_bottom > top - bottom)
    if not max(top - bottom, other_top - other_bottom) > tol:
        return 0
    enough = bits(like(one, max(tol, min(top - bottom, other_top - other_bottom) / 2)))
    rises, falls = flags[0], flags[1]
    i = signed(0)  # a plain 0 would have Numba compile `fetch` twice
    for k in range(size):
        rises[k] = (groups[k] == group) & (beta[k] < high[k])
        falls[k] = (groups[k] == group) & (beta[k] > low[k])
        i = k if rises[k] & (gradient[k] == (other_top if group else top)) else i

    for step in range(limit):
        row_i = rows.values[fetch(rows, i, True) :]
        flat = _least_curvature(diagonal, i)
        j, steepest = _best_partner(block, falls, i, row_i, flat)
        if steepest <= enough:
            return step

        row_j = rows.values[fetch(rows, j, False) :]
        gradient_j, room_i, room_j = gradient[j], high[i] - beta[i], beta[j] - low[j]
        curvature = max(diagonal[i] + diagonal[j] - (row_i[j] + row_i[j]), flat)
        move = min(relaxation * (gradient[i] - gradient_j) / curvature, min(room_i, room_j))
        nearly = move + DUST * (abs(beta[i]) + abs(beta[j]) + move)
        beta[i] = high[i] if room_i <= nearly else beta[i] + move
        beta[j] = low[j] if room_j <= nearly else beta[j] - move
        rises[i], falls[i] = beta[i] < high[i], beta[i] > low[i]
        rises[j], falls[j] = beta[j] < high[j], beta[j] > low[j]

        best = nothing = like(enough, 0)
        length = like(one, move)
        for k in range(size):
            gradient[k] -= length * (row_i[k] - row_j[k])
            height = bits(gradient[k] - gradient_j)
            best = max(best, like(best, height & ~INDEX | k) if rises[k] else nothing)
        for member in (j, i):
            if not (rises[member] and falls[member]):  # at a bound, it seldom moves again
                release(rows, member)
        if best <= INDEX:  # every candidate is below `gradient_j`, where the bits sort backwards
            return step + 1
        i = signed(best & INDEX)
    return limit


@inlined
def _least_curvature(diagonal: Floats, i: int) -> float:
    """Return what stands in for a curvature that rounding has made 0 or negative."""
    rounding = np.finfo(diagonal.dtype)
    return like(diagonal[i], 4 * rounding.eps * abs(diagonal[i]) + rounding.tiny)


@inlined
def _best_partner(block: Block, falls: Mask, i: int, row: Floats, flat: float) -> tuple[int, int]:
    """Return the best variable to lower as `i` rises, and the bits of the steepest slope."""
    gradient, diagonal = block.gradient, block.diagonal
    gradient_i, diagonal_i, one = gradient[i], diagonal[i], bits(like(flat, 1))
    best = steepest = nothing = like(one, 0)
    for k in range(len(gradient)):
        slope = bits(gradient_i - gradient[k]) if falls[k] else nothing
        curvature = max(diagonal_i + diagonal[k] - (row[k] + row[k]), flat)
        # Logarithms, nearly: so this ranks by slope² / curvature, without a division.
        gain = (slope >> 1) - (bits(curvature) >> 2) + (one >> 1)
        best = max(best, like(best, gain & ~INDEX | k) if slope > nothing else nothing)
        steepest = max(steepest, slope)
    return signed(best & INDEX), steepest

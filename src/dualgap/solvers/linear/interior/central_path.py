"""The steps of the interior-point method.

Each side has a `room = ξ − e`, whose multiplier is its `pull`. If its loss is plain, it also has an
`excess = ξ`, whose multiplier is `spare = cost − pull`. If it is squared, `ξ = give · pull`. All
stay above 0, while the products `pull · room` and `spare · excess` fall together. Their sum is the
duality gap.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.compiled import inlined, inner
from dualgap.core.rows import unsigned

_MOST_STEPS = 50
_INSIDE = 0.995  # the share of the way to a bound that a step may go
_TILE = 256  # sides


class Sides(NamedTuple):
    """The constraints of one part. The first `squared` of them have a squared loss."""

    normals: Floats  # unknowns × sides
    ends: Floats
    costs: Floats
    squared: int


@inner
def follow(sides: Sides, l2: Floats, w: Floats, unit: float, aim: float) -> tuple[Floats, float]:
    """Move `w` until the gap is within `aim` of the objective. Return the pulls, and that."""
    normals, ends, costs, squared = sides
    unknowns, count = normals.shape
    pull, room, spare, excess = np.empty(count), np.empty(count), np.empty(count), np.zeros(count)
    d_pull, d_room, d_excess = np.empty(count), np.empty(count), np.empty(count)
    give, ease, work, d_w = np.zeros(count), np.empty(count), np.empty(count), np.empty(unknowns)
    _combine(normals, w, work)
    for s in range(count):
        start = max(work[s] - ends[s], 0.0) + unit
        room[s] = start - (work[s] - ends[s])
        if s < squared:
            pull[s], spare[s], give[s] = 2 * costs[s] * start, np.inf, 0.5 / costs[s]
        else:
            pull[s], spare[s], excess[s] = costs[s] / 2, costs[s] / 2, start

    objective = 0.0
    for _ in range(_MOST_STEPS):
        gap = objective = 0.0
        for s in range(count):
            gap += pull[s] * room[s] + min(spare[s], costs[s]) * excess[s]
            objective += costs[s] * excess[s] + 0.5 * give[s] * pull[s] ** 2
            ease[s] = 1 / (room[s] / pull[s] + excess[s] / spare[s] + give[s])
            d_pull[s] = d_room[s] = d_excess[s] = 0.0
        for j in range(unknowns):
            objective += 0.5 * l2[j] * w[j] ** 2
        if not gap > aim * objective:
            break
        factor = _normal_matrix(normals, ease)
        _factorise(factor, l2)

        target = length = 0.0
        for _ in range(2):  # the second pass corrects for the products of the first's changes
            for s in range(count):  # the changes, if the pulls stayed as they are
                d_room[s] = (target - d_pull[s] * d_room[s]) / pull[s] - room[s]
                d_excess[s] = (target + d_pull[s] * d_excess[s]) / spare[s] - excess[s]
                work[s] = pull[s] + ease[s] * (d_room[s] - d_excess[s])
            for j in range(unknowns):
                slope = l2[j] * w[j]
                for s in range(count):
                    slope += normals[j, s] * work[s]
                d_w[j] = -slope
            _substitute(factor, d_w)
            _combine(normals, d_w, work)
            bend, steepest = 0.0, _INSIDE
            for s in range(count):
                d_pull[s] = ease[s] * (work[s] + d_room[s] - d_excess[s])
                rise, fall = d_pull[s] / pull[s], d_pull[s] / spare[s]
                d_room[s] -= room[s] * rise
                d_excess[s] += excess[s] * fall
                bend += d_pull[s] * (d_room[s] - d_excess[s])
                work[s] = max(
                    -rise, fall, -d_room[s] / room[s], -d_excess[s] / (excess[s] + 1e-300)
                )
            for s in range(count):
                steepest = max(steepest, work[s])
            length = _INSIDE / steepest
            target = (1 - length + length**2 * bend / gap) ** 3 * gap / (2 * count - squared)

        for j in range(unknowns):
            w[j] += length * d_w[j]
        for s in range(count):
            pull[s] += length * d_pull[s]
            spare[s] -= length * d_pull[s]
            room[s] += length * d_room[s]
            excess[s] += length * d_excess[s]
    return pull, objective


@inlined
def _combine(normals: Floats, w: Floats, out: Floats) -> None:
    """Write `w @ normals` into `out`."""
    for s in range(len(out)):
        out[s] = 0.0
    for j in range(len(w)):
        weight = w[j]
        for s in range(len(out)):
            out[s] += weight * normals[j, s]


@inner
def _normal_matrix(normals: Floats, ease: Floats) -> Floats:
    """Return `Σ ease · normal normalᵀ`, by tiles that stay in the cache."""
    unknowns, count = normals.shape
    step = count // (count // _TILE + 1) + 1
    total, tile, roots = np.zeros((unknowns, unknowns)), np.empty((unknowns, step)), np.empty(step)
    for first in range(0, count, step):
        start, size = unsigned(first), unsigned(min(step, count - first))
        for s in range(size):
            roots[s] = np.sqrt(ease[start + unsigned(s)])
        for j in range(unknowns):
            for s in range(size):
                tile[j, s] = roots[s] * normals[j, start + unsigned(s)]
            for s in range(size, step):
                tile[j, s] = 0.0
        product = np.dot(tile, tile.T)
        for a in range(unknowns):
            for b in range(unknowns):
                total[a, b] += product[a, b]
    return total


@inlined
def _factorise(matrix: Floats, diagonal: Floats) -> None:
    """Replace the lower triangle by Cholesky's factor of `matrix + diagonal`, with inverse pivots.

    The matrix may be singular, which LAPACK refuses. Here a lost pivot holds its unknown still.
    """
    for a in range(len(matrix)):
        whole = matrix[a, a] = matrix[a, a] + diagonal[a]
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = rest * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(rest) if rest > 1e-15 * whole else 0.0


@inlined
def _substitute(factor: Floats, x: Floats) -> None:
    """Solve in place, given the result of `_factorise`."""
    for a in range(len(x)):
        rest = x[a]
        for b in range(a):
            rest -= factor[a, b] * x[b]
        x[a] = rest * factor[a, a]
    for a in range(len(x) - 1, -1, -1):
        x[a] = solved = x[a] * factor[a, a]
        for b in range(a):
            x[b] -= solved * factor[a, b]

"""Mehrotra's predictor-corrector steps for the problem in `method.py`.

Each constraint has a slack `s = ξ − e`, whose multiplier is `z`. Under a plain loss, `ξ ≥ 0` has
the multiplier `v = cost − z`. Under a squared loss, `ξ = z / (2 · cost)` is eliminated. All stay
above 0 while the products `z · s` and `v · ξ` fall together. Their sum is the duality gap.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Matrix, Vector
from dualgap.core.compiled import inlined, leaf
from dualgap.core.gram import PANEL, add_gram
from dualgap.core.linalg import axpy, back_substitute, cholesky, dot, forward_substitute
from dualgap.core.rows import unsigned

_MOST_STEPS = 50
_TO_BOUNDARY = 0.995  # the share of the way to a bound that a step may go
_LEAST_PIVOT = 1e-15


class Constraints(NamedTuple):
    """Room for the constraints `ξ ≥ normal·w − bound`, and for the cost of each `ξ`."""

    normals: Matrix  # unknowns × constraints
    bounds: Vector
    costs: Vector


class Workspace(NamedTuple):
    """The space that `follow_path` works in."""

    z: Vector  # the multipliers, which are its result
    vectors: Matrix  # nine more of that length
    matrix: Matrix  # of the normal equations
    panel: Matrix
    dw: Vector

    @classmethod
    def of(cls, unknowns: int, constraints: int) -> "Workspace":
        """Return enough space for up to so many constraints."""
        vectors = np.empty(constraints), np.empty((9, constraints))
        matrices = np.empty((unknowns, unknowns)), np.empty((unknowns, PANEL))
        return cls(*vectors, *matrices, np.empty(unknowns))


@leaf
def follow_path(
    constraints: Constraints,
    count: int,
    n_squared: int,
    l2: Floats,
    w: Floats,
    scale: float,
    tol: float,
    space: Workspace,
) -> float:
    """Move `w` until the relative gap is within `tol`, and return the objective.

    Of the `count` constraints, the first `n_squared` have a squared loss. The start is `scale` away
    from every bound.
    """
    (normals, bounds, costs), vectors, dw = constraints, space.vectors, space.dw
    z, s, v, xi = space.z[:count], vectors[0][:count], vectors[1][:count], vectors[2][:count]
    dz, ds, dxi, xi_per_z = vectors[3], vectors[4], vectors[5], vectors[6]
    scaling = vectors[7][:count]  # each constraint's weight in the normal equations
    work = vectors[8][:count]
    _combine(normals, w, work)
    for c in range(count):
        excess = work[c] - bounds[c]
        start = max(excess, 0.0) + scale
        s[c] = start - excess
        if c < n_squared:
            z[c], v[c], xi[c], xi_per_z[c] = 2 * costs[c] * start, np.inf, 0.0, 0.5 / costs[c]
        else:
            z[c], v[c], xi[c], xi_per_z[c] = costs[c] / 2, costs[c] / 2, start, 0.0

    objective = 0.0
    for _ in range(_MOST_STEPS):
        gap = objective = 0.0
        for c in range(count):
            gap += z[c] * s[c] + min(v[c], costs[c]) * xi[c]
            objective += costs[c] * xi[c] + 0.5 * xi_per_z[c] * z[c] ** 2
            scaling[c] = 1 / (s[c] / z[c] + xi[c] / v[c] + xi_per_z[c])
            dz[c] = ds[c] = dxi[c] = 0.0
        for j in range(len(w)):
            objective += 0.5 * l2[j] * w[j] ** 2
        if not gap > tol * objective:
            break
        _factorise(normals, scaling, l2, space, work)

        target = length = 0.0  # the predictor aims at products of 0; the corrector, at `target`
        for _ in range(2):
            for c in range(count):  # the changes, if `z` stayed as it is
                ds[c] = (target - dz[c] * ds[c]) / z[c] - s[c]
                dxi[c] = (target + dz[c] * dxi[c]) / v[c] - xi[c]
                work[c] = z[c] + scaling[c] * (ds[c] - dxi[c])
            for j in range(len(w)):
                dw[j] = -l2[j] * w[j] - dot(work, normals[j])
            forward_substitute(space.matrix, dw)
            back_substitute(space.matrix, dw)
            _combine(normals, dw, work)
            second_order, steepest = 0.0, _TO_BOUNDARY
            for c in range(count):
                dz[c] = scaling[c] * (work[c] + ds[c] - dxi[c])
                z_rise, v_fall = dz[c] / z[c], dz[c] / v[c]
                ds[c] -= s[c] * z_rise
                dxi[c] += xi[c] * v_fall
                second_order += dz[c] * (ds[c] - dxi[c])
                work[c] = max(-z_rise, v_fall, -ds[c] / s[c], -dxi[c] / (xi[c] + 1e-300))
            for c in range(count):
                steepest = max(steepest, work[c])
            length = _TO_BOUNDARY / steepest
            centring = (1 - length + length**2 * second_order / gap) ** 3
            target = centring * gap / (2 * count - n_squared)

        axpy(length, dw, w)
        axpy(length, dz, z)
        axpy(-length, dz, v)
        axpy(length, ds, s)
        axpy(length, dxi, xi)
    return objective


@inlined
def _combine(normals: Floats, w: Floats, out: Floats) -> None:
    """Write `w @ normals` into `out`."""
    out[:] = 0.0
    for j in range(len(w)):
        axpy(w[j], normals[j], out)


@leaf
def _factorise(
    normals: Floats, scaling: Floats, l2: Floats, space: Workspace, roots: Floats
) -> None:
    """Leave the Cholesky factor of the normal equations in their matrix."""
    matrix, panel, unknowns, count = space.matrix, space.panel, len(normals), len(scaling)
    for c in range(count):
        roots[c] = np.sqrt(scaling[c])
    for j in range(unknowns):
        matrix[j, :j] = 0.0
        matrix[j, j] = l2[j]
    for first in range(0, count, PANEL):
        columns = min(PANEL, count - first)
        for j in range(unknowns):
            for column in range(columns):
                at = unsigned(first + column)
                panel[j, column] = roots[at] * normals[j, at]
        add_gram(panel, unknowns, columns, matrix)
    cholesky(matrix, _LEAST_PIVOT)

"""Newton steps on the free variables, which finish in one move what takes SMO millions.

With the other variables held, the QP is a linear system. The step follows its solution until a
variable reaches a bound, holds that one too, and goes on. One Cholesky factor `H = LLᵀ` serves
throughout: in the coordinates `z = Lᵀd`, a constraint only projects the direction. Each step has an
exact line search on the true kernel, so a poor factor costs time and never the answer.
"""

from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import inner, leaf
from dualgap.kernels.loops import dot
from dualgap.solvers.kernel.smo import DUST, Block
from dualgap.solvers.kernel.store import add_multiple

_RIDGE = 1e-14  # makes a singular kernel's flat directions long instead of infinite


@leaf
def newton_cost(free: int, size: int) -> float:
    """Estimate the work of `take_newton_steps`, in the units of one variable in one SMO step."""
    return free**3 / 10 + 20.0 * free**2 + 2.5 * free * size + 5000


@inner
def take_newton_steps(block: Block, kernel: Floats, work_limit: float) -> float:
    """Move the variables of `block`, all free, toward their joint optimum. Return the work done."""
    _, _, group, _, gradient = block
    size = len(kernel)
    factor, direction, moving = np.empty((size, size)), np.empty(size), np.empty(size, np.bool_)
    _factorise(kernel, group, factor, moving)

    normals = np.empty((size + 3, size))  # an orthonormal basis of the constraints
    held: Any = np.int64(0)  # a plain 0 would have Numba compile each callee twice
    for g in range(2):
        for a in range(size):
            normals[held, a] = moving[a] and group[a] == g
        held += _add_constraint(factor, normals, held)
    work, bent = 0.0, np.empty(size)
    while held < size and work < work_limit:
        work += size * (size + held + 100) / 2
        _centre(gradient, group, moving)
        for a in range(size):
            direction[a] = gradient[a] if moving[a] else 0.0
        _project(factor, normals, held, direction)
        for a in range(size - 1, -1, -1):
            direction[a] /= factor[a, a]
            add_multiple(direction[:a], -direction[a], factor[a])
        _centre(direction, group, moving)
        for a in range(size):
            direction[a] = direction[a] if moving[a] else 0.0
        for a in range(size):
            bent[a] = dot(kernel[a], direction)
        slope, curvature = dot(gradient, direction), dot(bent, direction)
        if not 0 < slope < np.inf:
            break
        length, blocker = _advance(block, direction, slope / max(curvature, 1e-300))
        add_multiple(gradient, -length, bent)
        if blocker < 0:
            break
        moving[blocker] = False
        for a in range(size):
            normals[held, a] = a == blocker
        held += _add_constraint(factor, normals, held)
    return work


@leaf
def _factorise(kernel: Floats, group: Indices, factor: Floats, moving: np.ndarray) -> None:
    """Take the Cholesky factor, leaving out the variables that would make it indefinite."""
    lift = np.inf  # a constant within a group changes no feasible step, and fills out the rank
    for a in range(len(kernel)):
        lift = min(lift, abs(kernel[a, a]) if kernel[a, a] != 0 else np.inf)
    lift = lift if lift < np.inf else 1.0
    for a in range(len(kernel)):
        row = factor[a]
        for b in range(a):
            row[b] = kernel[a, b] + lift * (group[a] == group[b]) if moving[b] else 0.0
        _substitute(factor, row[:a])
        pivot = (kernel[a, a] + lift) * (1 + _RIDGE) - dot(row[:a], row)
        moving[a] = pivot > 0
        row[a] = np.sqrt(pivot) if moving[a] else 1.0
        for b in range(0 if moving[a] else a):
            row[b] = 0.0


@leaf
def _substitute(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by `L⁻¹ vector`."""
    for a in range(len(vector)):
        total = 0.0
        for b in range(a):
            total += factor[a, b] * vector[b]
        vector[a] = (vector[a] - total) / factor[a, a]


@leaf
def _project(factor: Floats, normals: Floats, held: int, vector: Floats) -> None:
    """Replace `vector` by the part of `L⁻¹ vector` that is orthogonal to the constraints."""
    _substitute(factor, vector)
    for _ in range(2):  # once leaves too much rounding when the factor is nearly singular
        for k in range(held):
            add_multiple(vector, -dot(normals[k], vector), normals[k])


@leaf
def _add_constraint(factor: Floats, normals: Floats, held: int) -> int:
    """Make `normals[held]` part of the basis, and return 1 unless it adds nothing."""
    normal = normals[held]
    _project(factor, normals, held, normal)
    length = np.sqrt(dot(normal, normal))
    if not length > 0:
        return 0
    for a in range(len(normal)):
        normal[a] /= length
    return 1


@leaf
def _centre(vector: Floats, group: Indices, moving: np.ndarray) -> None:
    """Shift each group so that its moving entries sum to 0."""
    for g in range(2):
        total = count = 0.0
        for a in range(len(vector)):
            total += vector[a] if moving[a] & (group[a] == g) else 0.0
            count += moving[a] & (group[a] == g)
        for a in range(len(vector)):
            vector[a] -= total / max(count, 1.0) if group[a] == g else 0.0


@leaf
def _advance(block: Block, direction: Floats, length: float) -> tuple[float, int]:
    """Move up to `length` along `direction`. Return how far, and the variable that blocked."""
    low, high, _, beta, _ = block
    blocker = -1
    for a in range(len(beta)):
        room = (high[a] if direction[a] > 0 else low[a]) - beta[a]
        if direction[a] != 0 and room / direction[a] < length:
            length, blocker = room / direction[a], a
    dust = DUST * (abs(beta[blocker]) + abs(length * direction[blocker])) * (blocker >= 0)
    for a in range(len(beta)):
        beta[a] += length * direction[a]
        if high[a] - beta[a] <= (DUST * abs(beta[a]) + dust) * (direction[a] > 0):
            beta[a] = high[a]
        elif beta[a] - low[a] <= (DUST * abs(beta[a]) + dust) * (direction[a] < 0):
            beta[a] = low[a]
    if blocker >= 0:
        beta[blocker] = high[blocker] if direction[blocker] > 0 else low[blocker]
    return length, blocker

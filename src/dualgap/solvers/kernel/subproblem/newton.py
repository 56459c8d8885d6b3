"""Newton steps on the free variables, which finish in one move what takes SMO millions.

With the other variables held, the QP is a linear system. The step follows its solution until a
variable reaches a bound, holds that one too, and goes on. One Cholesky factor `H = LLᵀ` serves
throughout: in the coordinates `z = Lᵀd`, a constraint only projects the direction. Each step has an
exact line search on the true kernel, so a poor factor costs time and never the answer.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.compiled import inlined, leaf
from dualgap.core.linalg import as_matrix, axpy, back_substitute, cholesky, dot, forward_substitute
from dualgap.core.rows import signed
from dualgap.solvers.kernel.subproblem.smo import DUST, Block

_VECTORS = 7  # in a `NewtonSystem`


class NewtonSystem(NamedTuple):
    """The free variables, and room for their steps.

    Attributes
    ----------
    matrix : the kernel above the diagonal, and the factor on and below it
    normals : an orthonormal basis of the constraints; the steps end when it is full
    """

    block: Block
    matrix: Floats
    normals: Floats
    direction: Floats
    product: Floats


@inlined
def newton_cost(free: int, size: int) -> float:
    """Estimate the work of Newton steps on so many `free` variables, in a block of `size`."""
    return free**3 / 30 + 15.0 * free**2 + 4.0 * free * size + 20_000


@inlined
def newton_memory(free: int, constraints: int) -> int:
    """Return the floats that a system takes, with room to hold so many variables at a bound."""
    return free * (free + _VECTORS + constraints + 3)


@inlined
def new_system(memory: Floats, group: Indices) -> NewtonSystem:
    """Lay out a system in `memory`, for variables in these groups."""
    size = len(group)
    rows = as_matrix(memory, len(memory) // size, size)
    block = Block(rows[0], rows[1], group, rows[2], rows[3], rows[4])
    matrix, normals = rows[_VECTORS : _VECTORS + size], rows[_VECTORS + size :]
    return NewtonSystem(block, matrix, normals, rows[5], rows[6])


@leaf
def take_newton_steps(system: NewtonSystem, moving: Mask, ridge: float, work_limit: float) -> float:
    """Move the variables toward their joint optimum, and return the work done.

    The `ridge` makes a singular kernel's flat directions long instead of infinite.
    """
    block, matrix, normals, direction, product = system
    group, gradient, size = block.group, block.gradient, len(matrix)
    _factorise(matrix, block, ridge)
    for a in range(size):
        moving[a] = matrix[a, a] > 0
    held = signed(0)  # a plain 0 would have Numba compile each callee twice
    for own in range(2):
        for a in range(size):
            normals[held, a] = moving[a] and group[a] == own
        held += _add_constraint(matrix, normals, held)
    work = 0.0
    while held < min(size, len(normals)) and work < work_limit:
        work += size * (size + held + 100) / 2
        _centre(gradient, group, moving)
        for a in range(size):
            direction[a] = gradient[a] if moving[a] else 0.0
        _project(matrix, normals, held, direction)
        back_substitute(matrix, direction)
        _centre(direction, group, moving)
        for a in range(size):
            direction[a] = direction[a] if moving[a] else 0.0
        _multiply(matrix, block.diagonal, direction, product)
        slope, curvature = dot(gradient, direction), dot(product, direction)
        if not 0 < slope < np.inf:
            break
        length, blocker = _advance(block, direction, slope / max(curvature, 1e-300))
        axpy(-length, product, gradient)
        if blocker < 0:
            break
        moving[blocker] = False
        for a in range(size):
            normals[held, a] = a == blocker
        held += _add_constraint(matrix, normals, held)
    return work


@inlined
def _factorise(matrix: Floats, block: Block, ridge: float) -> None:
    """Factorise the kernel, which is in both triangles, plus a constant within each group.

    That constant changes no feasible step, and fills out the rank.
    """
    lift = np.inf
    for entry in block.diagonal:
        lift = min(lift, abs(entry) if entry != 0 else np.inf)
    lift = lift if lift < np.inf else 1.0
    for a in range(len(matrix)):
        for b in range(a):
            matrix[a, b] += lift * (block.group[a] == block.group[b])
        matrix[a, a] = (block.diagonal[a] + lift) * (1 + ridge)
    cholesky(matrix, 0.0)


@inlined
def _multiply(matrix: Floats, diagonal: Floats, vector: Floats, product: Floats) -> None:
    """Multiply `vector` by the kernel, of which `matrix` still has the upper triangle."""
    product[:] = 0.0
    for a in range(len(vector)):
        upper = matrix[a, a + 1 :]
        product[a] += diagonal[a] * vector[a] + dot(upper, vector[a + 1 :])
        axpy(vector[a], upper, product[a + 1 :])


@leaf
def _project(factor: Floats, normals: Floats, held: int, vector: Floats) -> None:
    """Replace `vector` by the part of `L⁻¹ vector` that is orthogonal to the constraints."""
    forward_substitute(factor, vector)
    for _ in range(2):  # once leaves too much rounding when the factor is nearly singular
        for k in range(held):
            axpy(-dot(normals[k], vector), normals[k], vector)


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
def _centre(vector: Floats, group: Indices, moving: Mask) -> None:
    """Shift each group so that its moving entries sum to 0."""
    for own in range(2):
        total = count = 0.0
        for a in range(len(vector)):
            total += vector[a] if moving[a] & (group[a] == own) else 0.0
            count += moving[a] & (group[a] == own)
        for a in range(len(vector)):
            vector[a] -= total / max(count, 1.0) if group[a] == own else 0.0


@inlined
def _advance(block: Block, direction: Floats, length: float) -> tuple[float, int]:
    """Move up to `length` along `direction`. Return how far, and the variable that blocked."""
    low, high, beta = block.low, block.high, block.beta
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

"""Dense linear algebra for compiled code, which calls no BLAS."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.compiled import implements, leaf


def as_matrix(memory: Floats, rows: int, columns: int) -> Floats:
    """Return a matrix at the start of `memory`. Numba's `reshape` needs its runtime."""
    return memory[: rows * columns].reshape(rows, columns)


@implements(as_matrix, forceinline=True, _nrt=True)  # or Numba lets no call return an array
def _compiled_as_matrix(*_: Any) -> Callable[..., Floats]:
    from numba import extending, types

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory, *shape = arguments
        flat = context.make_array(signature.args[0])(context, builder, memory)
        matrix = context.make_array(signature.return_type)(context, builder)
        strides = [builder.mul(shape[1], flat.itemsize), flat.itemsize]
        context.populate_array(
            matrix,
            data=flat.data,
            shape=shape,
            strides=strides,
            itemsize=flat.itemsize,
            meminfo=None,
        )
        return matrix._getvalue()

    @extending.intrinsic
    def reshape(_: Any, memory: Any, rows: Any, columns: Any) -> tuple:
        return memory.copy(ndim=2)(memory, types.intp, types.intp), generate

    return lambda *arguments: reshape(*arguments)


@leaf
def dot(first: Floats, second: Floats) -> float:
    """Return `first @ second[: len(first)]`, summed in float64."""
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@leaf
def axpy(factor: float, vector: Floats, target: Floats) -> None:
    """Add `factor * vector[: len(target)]` to `target`."""
    for k in range(len(target)):
        target[k] += factor * vector[k]


@leaf
def cholesky(matrix: Floats, least_pivot: float) -> None:
    """Replace the lower triangle of `matrix` by its factor `L`, with `1 / L[a, a]` on the diagonal.

    The matrix may be singular or indefinite, which LAPACK refuses. An unknown whose pivot is not
    above `least_pivot` times its diagonal entry gets a 0 there, and the substitutions hold it at 0.
    """
    for a in range(len(matrix)):
        row, first = matrix[a], a - a % 4 if a - a % 4 + 4 <= len(matrix) else 0
        if a == first:
            _substitute_four(matrix, a)
        _substitute_from(matrix, row[:a], first, 0)
        pivot = row[a] - dot(row[:a], row)
        row[a] = 1 / np.sqrt(pivot) if pivot > least_pivot * abs(row[a]) else 0.0


@leaf
def _substitute_four(matrix: Floats, top: int) -> None:
    """Find the factor left of column `top` in four rows at once, which reads the rest only once."""
    for a in range(top):
        above, w, x, y, z = (
            matrix[a],
            matrix[top],
            matrix[top + 1],
            matrix[top + 2],
            matrix[top + 3],
        )
        by_w = by_x = by_y = by_z = 0.0
        for b in range(a):
            by_w, by_x = by_w + above[b] * w[b], by_x + above[b] * x[b]
            by_y, by_z = by_y + above[b] * y[b], by_z + above[b] * z[b]
        w[a], x[a] = (w[a] - by_w) * above[a], (x[a] - by_x) * above[a]
        y[a], z[a] = (y[a] - by_y) * above[a], (z[a] - by_z) * above[a]


@leaf
def forward_substitute(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by `L⁻¹ vector`, given the result of `cholesky`."""
    first = 0
    while first < len(vector) and vector[first] == 0:
        first += 1
    _substitute_from(factor[first:], vector[first:], 0, first)


@leaf
def _substitute_from(factor: Floats, vector: Floats, first: int, shift: int) -> None:
    """Do `forward_substitute` from entry `first` on, with the factor's columns from `shift` on."""
    for a in range(first, len(vector)):
        row, total = factor[a, shift:], 0.0
        for b in range(a):
            total += row[b] * vector[b]
        vector[a] = (vector[a] - total) * row[a]


@leaf
def back_substitute(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by `L⁻ᵀ vector`, given the result of `cholesky`."""
    for a in range(len(vector) - 1, -1, -1):
        vector[a] = solved = vector[a] * factor[a, a]
        for b in range(a):
            vector[b] -= solved * factor[a, b]

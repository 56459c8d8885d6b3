"""Checks of a kernel matrix that the user has computed."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, RealMatrix, Rows
from dualgap.core.compiled import compiled
from dualgap.core.errors import InputError, ParameterError, warn
from dualgap.core.rows import unsigned
from dualgap.core.run import Run
from dualgap.kernels.operator import share

# Of the largest entry: what computing the matrix in each precision can leave between mirror images.
_FLOAT32_ASYMMETRY, _FLOAT64_ASYMMETRY = 1e-5, 1e-14
_SIDE = 32  # of a tile whose mirror image stays in the L1 cache


def refuse_sparse(matrix: Rows) -> None:
    """Raise an error if a precomputed `matrix` is sparse."""
    if sp.issparse(matrix):
        raise ParameterError("Sparse precomputed kernels are not supported: pass a dense array.")


def checked_matrix(matrix: Rows, run: Run) -> Floats:
    """Return a training `matrix` in C order, and symmetric to float64's rounding."""
    rows, columns = matrix.shape
    if rows != columns:
        raise InputError(f"A precomputed kernel must be a square matrix. Got {rows}x{columns}.")
    refuse_sparse(matrix)
    matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix)

    def compare(pieces: Iterator[range]) -> Floats:
        return np.max(
            [_asymmetry(matrix, piece.start, piece.stop) for piece in pieces] or [(0, 0)], axis=0
        )

    asymmetry, size = np.max(share(compare, rows, matrix.size / 2, run.unhurried()), axis=0)
    if asymmetry > _FLOAT32_ASYMMETRY * size:
        raise InputError(
            f"A precomputed kernel must be symmetric, but K[i, j] and K[j, i] differ by up to "
            f"{asymmetry:.2g}, among values of up to {size:.2g}. Check that rows and columns are "
            "in the same order, or pass (K + K.T) / 2."
        )
    if size > 0 and abs(matrix.diagonal()).max() <= _FLOAT32_ASYMMETRY * size:
        warn(
            "The precomputed kernel is 0 on its diagonal, so it looks like a matrix of distances. "
            "A kernel is a similarity: turn distances D into one, such as np.exp(-gamma * D**2)."
        )
    return matrix if asymmetry <= _FLOAT64_ASYMMETRY * size else (matrix + matrix.T) / 2


@compiled
def _asymmetry(matrix: RealMatrix, first: int, last: int) -> tuple[float, float]:
    """Return the largest difference from a mirror image in these rows, and their largest entry."""
    difference = size = 0.0
    for top in range(first, last, _SIDE):
        bottom = min(top + _SIDE, last)
        for left in range(0, bottom, _SIDE):
            for i in range(unsigned(top), unsigned(bottom)):
                for j in range(unsigned(left), unsigned(min(left + _SIDE, bottom))):
                    difference = max(difference, abs(matrix[i, j] - matrix[j, i]))
                    size = max(size, abs(matrix[i, j]))
    return difference, size

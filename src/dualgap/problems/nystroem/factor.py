"""A triangular factor of the landmarks' kernel matrix, on those that float64 can tell apart.

A ridge on the diagonal would keep them all, but it would change the objective that is certified.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr
from scipy.linalg.lapack import dpstrf

from dualgap.core.arrays import Floats, Indices

LEAST_PIVOT = 1e-13  # as a share of the diagonal: about 500 roundings of a kernel value
_INDEFINITE = 1e-5  # a remainder that no rounding explains, even of a kernel computed in float32


class Factor(NamedTuple):
    """`R`, with `RᵀR` the kernel matrix.

    Attributes
    ----------
    upper : rank × landmarks. Its columns `kept` make an invertible upper triangle.
    kept : the landmarks that span the others, up to rounding
    is_reflected : whether the matrix is indefinite, so that `R` is of its absolute value
    """

    upper: Floats
    kept: Indices
    is_reflected: bool = False


def factorise(table: Floats) -> Factor:
    """Return the pivoted Cholesky factor of `table`, or of its absolute value if it has none."""
    if not table.any():  # every function is 0, so any norm will do
        return Factor(np.eye(1, len(table)), np.arange(1))
    roots = np.sqrt(abs(table.diagonal()))
    roots[roots == 0] = 1
    unit = table / roots / roots[:, None]
    np.fill_diagonal(unit, np.sign(table.diagonal()))  # so that rounding chooses no pivot
    triangle, pivots, rank, _ = dpstrf(unit, LEAST_PIVOT)
    upper = np.triu(triangle[:rank])[:, pivots.argsort()]
    kept, dropped = np.split(pivots - 1, [rank])
    remainder = unit[np.ix_(dropped, dropped)] - upper[:, dropped].T @ upper[:, dropped]
    if abs(remainder).max(initial=0) > _INDEFINITE:
        return _reflected(table)
    return Factor(upper * roots, kept)


def _reflected(table: Floats) -> Factor:
    values, vectors = eigh(table)
    sizes = np.maximum(abs(values), LEAST_PIVOT * abs(values).max())
    (upper,) = qr((vectors * np.sqrt(sizes)).T, mode="r")
    return Factor(upper, np.arange(len(table)), is_reflected=True)

"""How far a computed product `Σⱼ K[i, j]·wⱼ` can be from the true one, entries' errors included.

Each row gets a scale `r`, and the error is at most `rᵢ Σⱼ rⱼ|wⱼ|`. For the RBF kernel in float32,
each term is also multiplied by its entry.

The float32 bound is the worst case. That of float64 takes a chain of n roundings to grow as √n, as
in Higham and Mary (SIAM J. Sci. Comput. 41, 2019), but lets no two columns' errors cancel.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.kernels.functions import GAUSSIAN, POLYNOMIAL, SIGMOID, TANIMOTO, Formula
from dualgap.kernels.loops.source import FAR, NEGLIGIBLE

FLOAT32_UNIT, FLOAT64_UNIT = 2.0**-24, 2.0**-53
UNDERFLOW = 1e-12
"""Times two scales, this covers an RBF entry that float32 takes for 0."""

_FLOAT32_SUM = 72  # roundings in a power of two, a weight, and a sum over a tile or a strip
_ALL_NEIGHBOURS_FAR = (math.sqrt(FAR) + math.sqrt(NEGLIGIBLE)) ** 2


class Rounding(NamedTuple):
    """The bound for one kernel in one precision.

    Attributes
    ----------
    of_sum : the relative error of a weighted sum of entries
    typical : the square of a typical row's scale, for the RBF kernel
    """

    formula: Formula
    is_float32: bool
    of_sum: float
    typical: float = 0.0

    @classmethod
    def of(
        cls, formula: Formula, norms: Floats, chains: Indices | int, dtype: np.dtype
    ) -> "Rounding":
        """Return the bound for rows of these half squared `norms`. See `scales` for `chains`."""
        is_float32 = dtype == np.float32
        of_sum = _FLOAT32_SUM * FLOAT32_UNIT if is_float32 else sum_rounding(len(norms))
        errors = _of_product(chains, is_float32) * np.minimum(norms, FAR)
        return cls(formula, is_float32, of_sum, of_sum + np.add.reduce(errors) / max(len(norms), 1))

    def scales(self, norms: Floats, chains: Indices | int) -> Floats:
        """Return the scale of each row, whose inner products have `chains` of so many roundings."""
        kind, degree, coef0 = self.formula
        if kind == GAUSSIAN:
            # Entry (i, j) is off by `of_sum + own[i] + own[j]` of itself. Between far rows it comes
            # from their difference, whose error goes with the exponent and not with the norms.
            exponents = np.where(norms < _ALL_NEIGHBOURS_FAR, norms, NEGLIGIBLE)
            own = np.expm1(1.5 * _of_product(chains, self.is_float32) * exponents)  # 1.5 > 2·ln 2
            return math.sqrt(self.typical) + own / (2 * math.sqrt(self.typical))
        of_product = _of_product(chains, self.is_float32)  # the shorter chain bounds a product
        if kind == TANIMOTO:
            return np.sqrt(self.of_sum + 4 * of_product) * np.ones(len(norms))
        sizes = 2 * norms + abs(coef0)
        if kind == SIGMOID:
            return math.sqrt(self.of_sum) + np.sqrt(of_product * sizes)
        if kind == POLYNOMIAL:
            return np.sqrt(self.of_sum + degree * of_product) * sizes ** (degree / 2)
        return np.sqrt((self.of_sum + of_product) * 2 * norms)


def _of_product(chains: Indices | int, is_float32: bool) -> Any:
    """Return the error of an inner product and its rows' norms, beside those squared norms."""
    return (chains + 7) * FLOAT32_UNIT if is_float32 else (3 + 1.4 * chains**0.5) * FLOAT64_UNIT


def sum_rounding(terms: int) -> float:
    """Return the error of a float64 sum of so many `terms`, as a share of their total size."""
    return (4 + math.sqrt(terms) / 4) * FLOAT64_UNIT


def given_scales(diagonal: Floats) -> Floats:
    """Return the scales of a kernel whose entries are given, so that only their sums are off."""
    return np.sqrt(sum_rounding(len(diagonal)) * abs(diagonal))

"""How far a computed product `Σⱼ K[i, j]·wⱼ` can be from the true one, entries' errors included.

Each row gets a scale `r`, and the error is at most `rᵢ Σⱼ rⱼ|wⱼ|`. In float32, which only the RBF
kernel uses, each term is also multiplied by its entry.

The float32 bound is the worst case. That of float64 takes a chain of n roundings to grow as √n, as
in Higham and Mary (SIAM J. Sci. Comput. 41, 2019), but lets no two columns' errors cancel.
"""

import math
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.kernels.functions import GAUSSIAN, POLYNOMIAL, SIGMOID, TANIMOTO, Formula
from dualgap.kernels.loops.source import FAR, NEGLIGIBLE

FLOAT32_UNIT, FLOAT64_UNIT = 2.0**-24, 2.0**-53
UNDERFLOW = 1e-12
"""Times two scales, this covers an RBF entry that float32 takes for 0."""

_FLOAT32_SUM = 72  # roundings in a power of two, a weight, and a sum over a tile or a strip
_ALL_NEIGHBOURS_FAR = (math.sqrt(FAR) + math.sqrt(NEGLIGIBLE)) ** 2


class Rounding(NamedTuple):
    """The relative error of a sum, and that of an inner product beside its rows' squared norms.

    Attributes
    ----------
    typical : the square of a typical row's scale, for the RBF kernel
    """

    formula: Formula
    of_sum: float
    of_product: float
    typical: float = 0.0

    @classmethod
    def of(cls, formula: Formula, norms: Floats, terms: int, dtype: np.dtype) -> "Rounding":
        """Return the bound for rows of these half squared `norms` and at most `terms` entries."""
        if dtype == np.float32:  # the exponent has `terms + 7` roundings, and is in base 2
            of_sum, of_product = _FLOAT32_SUM * FLOAT32_UNIT, 0.75 * (terms + 7) * FLOAT32_UNIT
        else:
            of_sum, of_product = sum_rounding(len(norms)), (2 + math.sqrt(terms)) * FLOAT64_UNIT
        mean = np.add.reduce(np.minimum(norms, FAR)) / max(len(norms), 1)
        return cls(formula, of_sum, of_product, of_sum + of_product * mean)

    def scales(self, norms: Floats) -> Floats:
        """Return the scale of each row."""
        kind, degree, coef0 = self.formula
        if kind == GAUSSIAN:
            # Entry (i, j) is off by `of_sum + own[i] + own[j]` of itself. Between far rows it comes
            # from their difference, whose error goes with the exponent and not with the norms.
            exponents = np.where(norms < _ALL_NEIGHBOURS_FAR, norms, NEGLIGIBLE)
            own, root = np.expm1(2 * self.of_product * exponents), math.sqrt(self.typical)
            return root + own / (2 * root)
        if kind == TANIMOTO:
            return np.full(len(norms), math.sqrt(self.of_sum + 4 * self.of_product))
        sizes = 2 * norms + abs(coef0)
        if kind == SIGMOID:
            return math.sqrt(self.of_sum) + np.sqrt(self.of_product * sizes)
        if kind == POLYNOMIAL:
            return math.sqrt(self.of_sum + degree * self.of_product) * sizes ** (degree / 2)
        return np.sqrt((self.of_sum + self.of_product) * 2 * norms)


def sum_rounding(terms: int) -> float:
    """Return the error of a float64 sum of so many `terms`, as a share of their total size."""
    return (4 + math.sqrt(terms) / 4) * FLOAT64_UNIT


def given_scales(diagonal: Floats) -> Floats:
    """Return the scales of a kernel whose entries are given, so that only their sums are off."""
    return np.sqrt(sum_rounding(len(diagonal)) * abs(diagonal))

"""The RBF kernel in float32: twice as fast, with a worst-case bound on what that costs."""

from typing import NamedTuple, TypeGuard

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.kernels.functions import GAUSSIAN
from dualgap.kernels.tiles import DenseTiler, Tiler

UNIT_ROUNDING = 2.0**-24
_LARGEST_ERROR = 0.1  # up to here, the bound's first-order terms cover the rest


def has_float32(tiler: Tiler) -> TypeGuard[DenseTiler]:
    """Tell whether `tiler` has a float32 counterpart."""
    return isinstance(tiler, DenseTiler) and tiler.formula.kind == GAUSSIAN


class Rounding(NamedTuple):
    """Entry (i, j) is off by at most `constant + slope·(norms[i] + norms[j])` of itself."""

    constant: float
    slope: float
    typical_norm: float

    @classmethod
    def of(cls, terms: int, norms: Floats) -> "Rounding":
        """Return the bound for products of `terms` terms.

        Each of the exponent's `terms + 7` roundings adds at most `u·(norms[i] + norms[j])` to it,
        and the power of two adds `8u`.
        """
        slope = 0.75 * (terms + 7) * UNIT_ROUNDING  # ln 2, and some to spare
        return cls(8 * UNIT_ROUNDING, slope, float(np.median(norms)))

    def roughness(self, norms: Floats) -> Floats:
        """Return factors `r` such that `r[i]·r[j]` is at least the bound; infinite for far rows."""
        root = np.sqrt(self.constant + self.slope * min(self.typical_norm, 1e9))
        errors = self.slope * norms.astype(np.float64)
        return np.where(2 * errors < _LARGEST_ERROR, root + errors / root, np.inf)

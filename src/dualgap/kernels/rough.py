"""The RBF kernel in float32: twice as fast, with a worst-case bound on what that costs."""

from typing import NamedTuple, TypeGuard

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.run import Run
from dualgap.kernels.functions import GAUSSIAN
from dualgap.kernels.gram import Gram
from dualgap.kernels.tiles import DenseTiler, Points, Tiler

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


class RoughGram(Gram):
    """A kernel matrix in float32, over a working copy of the rows `order` alone."""

    roughness: Floats

    def __init__(self, exact: Gram, tiler: DenseTiler, order: Indices, run: Run) -> None:
        super().__init__(tiler, exact.X)
        self.diagonal, self.places = exact.diagonal, np.zeros(exact.size, np.intp)
        self.places[order] = np.arange(len(order))
        pieces = [order[span] for span in spans(len(order), 2**16 // exact.X.shape[1])]
        self.copy, self.take = tiler.prepare_all(exact.X, pieces, run), tiler.take
        rounding = Rounding.of(tiler.terms(self.copy), self.copy.norms)
        self.roughness = rounding.roughness(self.copy.norms)[self.places]

    @classmethod
    def where_possible(cls, exact: Gram, order: Indices, run: Run) -> Gram:
        """Return the float32 counterpart of `exact` if its kernel and rows allow, else itself."""
        if not has_float32(exact.tiler):
            return exact
        rough = cls(exact, exact.tiler.in_float32(), order, run)
        return rough if np.isfinite(rough.roughness).all() else exact

    def points(self, rows: Indices) -> Points:
        return self.take(self.copy, self.places[rows])

"""A sharp RBF kernel is sparse: products can leave out the pairs of leaves that are far apart."""

import math

import numpy as np

from dualgap.core.arrays import Floats, order_of, ranges, spans
from dualgap.core.run import Run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.operator import KernelOperator, Wrapper
from dualgap.kernels.request import Request
from dualgap.kernels.shortcuts.leaves import Leaves

CUTOFFS = {np.dtype(np.float32): 2.0**-24, np.dtype(np.float64): 2.0**-46}
"""The entries to leave out: about as small as the rounding of the others."""

SPARSE = 0.5
"""The greatest density that may repay skipping. Boxes prove it of fewer entries than are small."""

_LISTING = 12  # a column's place in a leaf's list costs as much as this many entries
_MOST_LISTED = 2**19  # columns in the lists of one request


def density_of(operator: KernelOperator) -> float:
    """Return the share of a sample of entries that are above the cutoff."""
    sample = np.arange(0, operator.size, operator.size // 64 + 1)
    return float(np.mean(operator.entries(sample, sample) > max(CUTOFFS.values())))


class SkippingOperator(Wrapper):
    """Turns one product into many: of each leaf's rows, with the columns in the leaves near it.

    Attributes
    ----------
    exponents : for each two leaves, a bound on the base-2 logarithm of their entries
    """

    def __init__(self, operator: KernelOperator, leaves: Leaves, exponents: Floats) -> None:
        super().__init__(operator)
        self.leaves, self.exponents, self.cutoff = leaves, exponents, CUTOFFS[operator.dtype]
        self.is_near = (exponents > math.log2(self.cutoff)).astype(np.float32)

    @classmethod
    def of(cls, operator: PointsOperator) -> "SkippingOperator":
        """Return the short cut for an `operator` of dense rows."""
        leaves, scale = Leaves.of(operator.points.X), operator.points.encoding.transform.scale
        boxes = zip(leaves.lows, leaves.highs, strict=True)
        return cls(operator, leaves, np.array([leaves.exponents(*box, scale) for box in boxes]))

    def __str__(self) -> str:
        return f"Skip the pairs of leaves that are far apart: {1 - self.is_near.mean():.0%} of all."

    def prepared(self, dtype: np.dtype, run: Run) -> "SkippingOperator":
        return SkippingOperator(self.operator.prepared(dtype, run), self.leaves, self.exponents)

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        row_leaves, column_leaves = map(self.leaves.owners.take, (request.rows, request.columns))
        heights = np.bincount(row_leaves, minlength=len(self.is_near))
        widths = np.bincount(column_leaves, minlength=len(self.is_near))
        lengths = (self.is_near @ widths.astype(np.float32)) * (heights > 0)
        entries = (-(-heights // 32) * 32 + _LISTING) @ lengths
        if (
            len(request.row_bounds) > 2
            or entries * (1 + request.is_symmetric / 2) > request.entries
        ):
            return self.operator.products(request, weights, run)

        by_row, by_column = order_of(row_leaves), order_of(column_leaves)
        columns, weights = request.columns[by_column], weights.take(by_column, 1).astype(self.dtype)
        row_bounds, firsts = np.append(0, heights.cumsum()), widths.cumsum() - widths
        used, sums = np.flatnonzero(widths), np.empty((len(weights), len(by_row)))

        def multiply(leaves: slice) -> None:
            is_listed = self.is_near[leaves][:, used] * heights[leaves, None] > 0
            listed = used[is_listed.nonzero()[1]]
            places = ranges(firsts[listed], widths[listed])
            bounds = row_bounds[leaves.start : leaves.stop + 1]
            own = by_row[bounds[0] : bounds[-1]]
            column_bounds = np.append(0, (is_listed @ widths[used]).cumsum())
            near = Request(request.rows[own], columns[places], bounds - bounds[0], column_bounds)
            sums[:, own] = self.operator.products(near, weights.take(places, 1), run)

        count = int(lengths.sum() // _MOST_LISTED) + 2
        run.map(multiply, spans(len(heights), -(-len(heights) // count)))
        return sums

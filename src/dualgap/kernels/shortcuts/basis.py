"""A few landmark rows whose span, in feature space, nearly holds all the others.

With the pivoted Cholesky factor `L`, the rest `K − LLᵀ` is positive semidefinite. So each of its
entries is at most the product of the two rows' distances from the span.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.rounding import FLOAT64_UNIT

_TOLERANCE = 3e-7  # the squared distance from the span that pivoting leaves in its sample
_RIDGE = 1e-13  # keeps the rest semidefinite, despite the rounding of the landmarks' entries

COVERED = 5e-3
"""The distance beyond which a row is better multiplied by its true entries."""


class Basis(NamedTuple):
    """The rows `landmarks`. A row of `L` is its entries with them, times the triangle `inverse`.

    Attributes
    ----------
    growth : the most by which an error in those entries grows, on the way to an entry of `LLᵀ`
    """

    landmarks: Indices
    inverse: Floats
    growth: float

    @classmethod
    def of(cls, operator: PointsOperator, most: int) -> "Basis | None":
        """Pivot on a sample of a matrix whose diagonal is 1. Give up at `most` landmarks."""
        sample = np.arange(0, operator.size, operator.size // (6 * most + 200) + 1)
        among, places = (
            PointsOperator(operator.measured(operator.points.X[sample])),
            np.arange(len(sample)),
        )
        factor, residuals = np.empty((most, len(sample))), np.ones(len(sample))
        pivots: list[np.intp] = []
        means: list[float] = []
        while residuals[pivot := residuals.argmax()] > _TOLERANCE:
            means.append(residuals.mean())
            if not _may_reach(means, most):
                return None
            rank = len(pivots)
            row = among.entries(places[[pivot]], places)[0] - factor[:rank, pivot] @ factor[:rank]
            row[pivot] += _RIDGE
            factor[rank] = row / np.sqrt(row[pivot])
            residuals -= factor[rank] ** 2
            pivots.append(pivot)
        triangle = np.triu(factor[: len(pivots), pivots])
        inverse = np.triu(np.linalg.inv(triangle))
        return cls(sample[pivots], inverse, float(abs(inverse).sum(axis=0) @ triangle.diagonal()))

    def distances(self, entries: Floats) -> Floats:
        """Bound the distance of some rows from the span, given their `entries` with it."""
        residuals = np.ones(len(entries))
        for part in spans(len(self.inverse), 96):  # by parts, to skip the triangle's zeros
            factor = entries[:, : part.stop] @ self.inverse[: part.stop, part]
            residuals -= np.einsum("ij,ij->i", factor, factor)
        return np.sqrt(np.maximum(residuals, 0) + 8 * FLOAT64_UNIT * self.growth)

    def project(self, products: Floats) -> Floats:
        """Return the landmarks' weights in the functions that have these `products` with them."""
        return products @ self.inverse @ self.inverse.T


def _may_reach(means: list[float], most: int) -> bool:
    """Tell whether the mean residual, falling at twice its rate, would be small by rank `most`."""
    rank = len(means) - 1
    if rank < 16 or rank == most:
        return rank < most
    rate = (abs(means[rank]) / abs(means[rank // 2])) ** (2 / rank)
    return means[rank] * min(rate, 1) ** (2 * (most - rank)) <= _TOLERANCE

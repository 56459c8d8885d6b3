"""Which entries of a kernel matrix are wanted: for products, or to be written to a table."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices
from dualgap.core.compiled import inlined


class Request(NamedTuple):
    """One or more products, each with the block between a segment of `rows` and one of `columns`.

    Attributes
    ----------
    row_bounds, column_bounds : where each segment begins, and the last ends
    is_symmetric : whether each segment's rows begin with its columns
    """

    rows: IndexVector
    columns: IndexVector
    row_bounds: IndexVector
    column_bounds: IndexVector
    is_symmetric: bool = False

    @classmethod
    def of(cls, rows: Indices, columns: Indices) -> "Request":
        """Return the request for one product."""
        return cls(rows, columns, np.array([0, len(rows)]), np.array([0, len(columns)]))

    @property
    def entries(self) -> int:
        """The number of entries in all the blocks."""
        if len(self.row_bounds) == 2:
            return len(self.rows) * len(self.columns)
        return int(_sizes(self.row_bounds).dot(_sizes(self.column_bounds)))

    def segments(self) -> Iterator[tuple[slice, slice]]:
        """Yield the span of `rows` and the span of `columns` of each product."""
        for rows, columns in zip(
            pairwise(self.row_bounds), pairwise(self.column_bounds), strict=True
        ):
            yield slice(*rows), slice(*columns)

    def totals(self, terms: Floats) -> Floats:
        """Return for each row the sum of `terms` over the columns of its segment."""
        if len(self.row_bounds) == 2:
            return np.add.reduce(terms)
        sizes = _sizes(self.column_bounds)
        sums: Any = np.bincount(np.arange(len(sizes)).repeat(sizes), terms, len(sizes))
        return sums.repeat(_sizes(self.row_bounds))


class Placement(NamedTuple):
    """`K[rows, columns]`, as the block of a table that starts in row `top` and column `left`.

    To `mirror` it is to write its transpose too. On the diagonal, that spares half of the entries.
    """

    rows: IndexVector
    columns: IndexVector
    top: int = 0
    left: int = 0
    mirror: bool = False


@inlined
def first_segment(request: Request, row: int) -> int:
    """Return the segment that holds the request's `row`."""
    segment = 0
    while request.row_bounds[segment + 1] <= row:
        segment += 1
    return segment


def _sizes(bounds: Indices) -> Indices:
    return bounds[1:] - bounds[:-1]

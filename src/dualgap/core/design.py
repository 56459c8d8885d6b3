"""The design matrix of a linear model, and what compiled code does with one of its rows.

Weights have one entry more than there are features: the last is the intercept. Sums are in float64.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Vector
from dualgap.core.compiled import inlined
from dualgap.core.rows import RowMatrix, extent, signed, unsigned


class Design(NamedTuple):
    """Rows that are read as `(x − centre, bias)`. Sparse rows are not centred."""

    rows: RowMatrix
    centre: Vector
    bias: float


@inlined
def row_length(design: Design, i: int) -> int:
    """Return the number of stored entries in row `i`."""
    first, last = extent(design.rows, i)
    return signed(last - first)


@inlined
def row_dot(design: Design, i: int, w: Floats) -> float:
    """Return the product of row `i` and `w`."""
    rows, centre, bias = design
    (first, last), total = extent(rows, i), 0.0
    if rows.is_dense:
        for j in range(last - first):
            total += (rows.values[first + j] - centre[j]) * w[j]
    else:
        for at in range(first, last):
            total += rows.values[at] * w[rows.indices[at]]
    return total + bias * w[unsigned(rows.n_features)]


@inlined
def add_row(design: Design, i: int, amount: float, w: Floats) -> None:
    """Add `amount` times the features of row `i` to `w`, leaving the intercept alone."""
    rows, centre, _ = design
    first, last = extent(rows, i)
    if rows.is_dense:
        for j in range(last - first):
            w[j] += amount * (rows.values[first + j] - centre[j])
    else:
        for at in range(first, last):
            w[rows.indices[at]] += amount * rows.values[at]


@inlined
def squared_norm(design: Design, i: int) -> float:
    """Return the sum of squares of the features of row `i`."""
    rows, centre, _ = design
    (first, last), total = extent(rows, i), 0.0
    if rows.is_dense:
        for j in range(last - first):
            total += (rows.values[first + j] - centre[j]) ** 2
    else:
        for at in range(first, last):
            total += np.float64(rows.values[at]) ** 2
    return total

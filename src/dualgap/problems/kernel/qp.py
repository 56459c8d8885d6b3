"""The one quadratic program that every kernel SVM is.

    maximise    linear·β − ½ βᵀKβ
    subject to  low ≤ β ≤ high,  and the sum of β over each group stays as it is in `start`

Variable `i` stands for the data row `rows[i]`, and `K` is the kernel between those rows. The model
is `f(x) = Σ βᵢ k(x, xᵢ) + offset`. In LIBSVM's terms, β is `y·α`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.lazy import lazy


class Variables(NamedTuple):
    """The arrays of the program, with one entry per variable."""

    rows: Indices  # variables of the same row are neighbours
    linear: Floats
    low: Floats
    high: Floats
    group: Indices  # 0 or 1

    def take(self, chosen: Indices | slice) -> "Variables":
        """Return the `chosen` variables."""
        rows, linear, low, high, group = self
        return Variables(rows[chosen], linear[chosen], low[chosen], high[chosen], group[chosen])


@dataclass(frozen=True)
class DualQP:
    """Independent programs over one kernel matrix, such as one per pair of classes.

    Attributes
    ----------
    variables, start
        The variables of all parts, and a feasible β.
    bounds
        Part `p` has the variables from `bounds[p]` up to `bounds[p + 1]`.
    labels
        Each data row's class, or 0. A part holds all rows of its classes that have any weight.
    scalable
        Whether every positive multiple of a model predicts alike, as a classifier's do.
    cautious
        Whether the offset lies at the end of its KKT interval that leaves `f ≥ 0` on every row
        below its upper bound, instead of in the middle.
    origin
        What was taken off a regression's targets, lest its rounding blur the gradients.
    ceiling
        For a hard margin: `Σ|β|` passes this only if the classes cannot be separated.
    """

    variables: Variables
    start: Floats
    bounds: Indices
    labels: Indices
    scalable: bool = False
    cautious: bool = False
    origin: float = 0.0
    ceiling: float = np.inf

    @property
    def parts(self) -> int:
        """The number of independent programs."""
        return len(self.bounds) - 1

    @lazy
    def sizes(self) -> Indices:
        """Each part's number of variables."""
        return self.bounds[1:] - self.bounds[:-1]

    @lazy
    def owners(self) -> Indices:
        """Each variable's part."""
        return np.arange(self.parts).repeat(self.sizes)

    def sum_factors(self, beta: Floats) -> Floats:
        """Return what scales each part of `beta` to the `Σ|β|` that a nu model has; otherwise 1."""
        wanted, found = (np.bincount(self.owners, abs(array)) for array in (self.start, beta))
        return np.divide(wanted, found, out=np.ones(self.parts), where=wanted * found > 0)

    def span(self, part: int) -> slice:
        """Return where the variables of `part` lie."""
        return slice(self.bounds[part], self.bounds[part + 1])


class Dual(NamedTuple):
    """A value of β with its `Kβ`, and a bound on the error that float32 has left in the latter."""

    beta: Floats
    outputs: Floats
    errors: Floats

    def scaled(self, factor: float | Floats) -> "Dual":
        """Return the dual at `factor` times β."""
        return Dual(factor * self.beta, factor * self.outputs, factor * self.errors)


def scattered(rows: Indices) -> Indices:
    """Return a fixed sort key under which any run of rows is a fair sample of them all."""
    keys = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (keys ^ keys >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)

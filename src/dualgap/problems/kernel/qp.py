"""The one quadratic program that every kernel SVM is.

    maximise    linear·β − ½ βᵀKβ
    subject to  low ≤ β ≤ high,  and the sum of β over each group stays as it is in `start`

Variable `i` stands for the data row `rows[i]`, and `K` is the kernel between those rows. The model
is `f(x) = Σ βᵢ k(x, xᵢ) + offset`. In LIBSVM's terms, β is `y·α`.
"""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices, MaskVector, Vector, ranges
from dualgap.core.lazy import lazy


class Formulation(Enum):
    """The five kernel SVMs, by LIBSVM's names."""

    C_SVC = "c_svc"
    NU_SVC = "nu_svc"
    ONE_CLASS = "one_class"
    EPSILON_SVR = "epsilon_svr"
    NU_SVR = "nu_svr"

    @property
    def classifies(self) -> bool:
        """Whether it has two classes, so that every positive multiple of a model predicts alike."""
        return self is Formulation.C_SVC or self is Formulation.NU_SVC

    @property
    def regresses(self) -> bool:
        """Whether it has real targets, and so two variables for each row."""
        return self is Formulation.EPSILON_SVR or self is Formulation.NU_SVR


class Variables(NamedTuple):
    """The arrays of the program, with one entry per variable."""

    rows: IndexVector  # within a subproblem, the variables of one row are neighbours
    linear: Vector
    low: Vector
    high: Vector
    group: IndexVector  # 0 or 1

    def take(self, chosen: Indices | slice) -> "Variables":
        """Return the `chosen` variables."""
        rows, linear, low, high, group = self
        return Variables(rows[chosen], linear[chosen], low[chosen], high[chosen], group[chosen])


@dataclass(frozen=True)
class DualQP:
    """Independent subproblems on one kernel matrix: pairs of classes, folds, or labels.

    Attributes
    ----------
    variables, start
        The variables of all subproblems, and a feasible β.
    bounds
        Subproblem `s` has the variables from `bounds[s]` up to `bounds[s + 1]`.
    labels
        A class for each data row, or 0 for all. A subproblem has rows of at most two.
    origin
        What was taken off a regression's targets, lest its rounding blur the gradients.
    ceiling
        For a hard margin: `Σ|β|` passes this only if the classes cannot be separated.
    """

    formulation: Formulation
    variables: Variables
    start: Floats
    bounds: Indices
    labels: Indices
    origin: float = 0.0
    ceiling: float = np.inf

    @property
    def n_subproblems(self) -> int:
        """The number of subproblems."""
        return len(self.bounds) - 1

    @lazy
    def sizes(self) -> Indices:
        """Each subproblem's number of variables."""
        return self.bounds[1:] - self.bounds[:-1]

    @lazy
    def owners(self) -> Indices:
        """Each variable's subproblem."""
        return np.arange(self.n_subproblems).repeat(self.sizes)

    def span(self, subproblem: int) -> slice:
        """Return where the variables of `subproblem` lie."""
        return slice(self.bounds[subproblem], self.bounds[subproblem + 1])

    def take(self, subproblems: Indices) -> tuple["DualQP", Indices | slice]:
        """Return the program of some ascending `subproblems`, and where its variables are here."""
        first, last, sizes = subproblems[0], subproblems[-1], self.sizes[subproblems]
        bounds = np.append(0, sizes.cumsum())
        chosen: Indices | slice = slice(self.bounds[first], self.bounds[last + 1])
        if last - first >= len(subproblems):
            chosen = ranges(self.bounds[subproblems], sizes)
        return self._on(chosen, self.start[chosen], bounds), chosen

    def restricted(self, chosen: Indices, beta: Floats) -> "DualQP":
        """Return the program of the ascending `chosen` variables, whose sums are as in `beta`."""
        return self._on(chosen, beta[chosen], chosen.searchsorted(self.bounds))

    def label_pairs(self) -> Indices:
        """Return each subproblem's lowest and highest label."""
        labels = self.labels[self.variables.rows]
        ends = (end.reduceat(labels, self.bounds[:-1]) for end in (np.minimum, np.maximum))
        return np.column_stack(list(ends))

    def sum_factors(self, beta: Floats) -> Floats:
        """Return what scales each subproblem's `beta` to the `Σ|β|` of a nu model; otherwise 1."""
        wanted, found = (np.bincount(self.owners, abs(array)) for array in (self.start, beta))
        return np.divide(wanted, found, out=np.ones(len(found)), where=wanted * found > 0)

    def _on(self, chosen: Indices | slice, start: Floats, bounds: Indices) -> "DualQP":
        variables = self.variables.take(chosen)
        return DualQP(
            self.formulation, variables, start, bounds, self.labels, self.origin, self.ceiling
        )


class Dual(NamedTuple):
    """A value of β with its `Kβ`.

    Attributes
    ----------
    errors : a bound on each output's error; infinite where time ran out before it was computed
    is_exact : where the output is as accurate as float64 can usefully make it
    """

    beta: Vector
    outputs: Vector
    errors: Vector
    is_exact: MaskVector

    @classmethod
    def zero(cls, size: int) -> "Dual":
        """Return the dual at β = 0."""
        return cls(np.zeros(size), np.zeros(size), np.zeros(size), np.ones(size, bool))

    def take(self, chosen: Indices | slice) -> "Dual":
        """Return the `chosen` variables' entries."""
        beta, outputs, errors, is_exact = self
        return Dual(beta[chosen], outputs[chosen], errors[chosen], is_exact[chosen])

    def scaled(self, factor: float | Floats) -> "Dual":
        """Return the dual at `factor` times β."""
        return Dual(factor * self.beta, factor * self.outputs, factor * self.errors, self.is_exact)


def scattered(rows: Indices) -> Indices:
    """Return a fixed sort key under which any run of rows is a fair sample of them all."""
    keys = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (keys ^ keys >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)

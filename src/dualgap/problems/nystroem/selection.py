"""Forward selection of kernel functions for a least-squares fit.

It is Cholesky's factorisation of the normal equations, with each pivot chosen by its gain.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from dualgap.core.arrays import Floats
from dualgap.kernels.columns import Columns
from dualgap.kernels.functions import KernelOverflowError

MOST_SPARE = 1500
"""Candidates beyond those to be chosen: the work grows with the square of all."""

_NOVELTY = 1e-9  # the least share of a candidate that those chosen must leave unexplained


class NormalEquations(NamedTuple):
    """`matrix · β = sides.T`, with the intercepts `target_means − β · kernel_means` eliminated."""

    matrix: Floats
    sides: Floats
    kernel_means: Floats
    target_means: Floats

    @classmethod
    def of(cls, columns: Columns, costs: Floats, targets: Floats) -> "NormalEquations":
        """Return those of `Σ cost·(f(x) + b − target)² + ‖f‖²`, for each row of `targets`."""
        candidates, total = columns.landmarks, costs.sum() or 1.0
        target_means = targets @ costs / total
        with np.errstate(over="ignore", invalid="ignore"):
            square = columns.square(costs)
            matrix, kernel_means = square[:-1, :-1], square[-1, :-1] / total
            matrix -= total * np.outer(kernel_means, kernel_means)
            matrix += candidates.tile(candidates.rows, slice(None))
        if not np.isfinite(matrix).all():
            raise KernelOverflowError
        sides = columns.weighted_sum(costs * (targets - target_means[:, None]))
        return cls(matrix, sides, kernel_means, target_means)


class ForwardSelection:
    """The best fit on the candidates that have been added so far, of which `most` may be."""

    def __init__(self, equations: NormalEquations, most: int) -> None:
        self.equations, self.slopes = equations, equations.sides.copy()
        self.unexplained = equations.matrix.diagonal().copy()
        self.floor = _NOVELTY * abs(self.unexplained)
        self.factor = np.empty((min(most, len(self.floor)), len(self.floor)))
        self.pivots: list[int] = []

    def gains(self) -> Floats:
        """Return how much each candidate would lower the objective: 0 if it is already spanned."""
        squares, is_new = (self.slopes**2).sum(axis=0), self.unexplained > self.floor
        return np.divide(squares, self.unexplained, np.zeros(len(is_new)), where=is_new)

    def add(self, candidate: int) -> None:
        """Take `candidate` into the fit, unless it is already spanned."""
        if self.unexplained[candidate] <= self.floor[candidate]:
            return
        earlier, root = self.factor[: len(self.pivots)], np.sqrt(self.unexplained[candidate])
        row = (self.equations.matrix[candidate] - earlier[:, candidate] @ earlier) / root
        self.slopes -= np.outer(self.slopes[:, candidate] / root, row)
        self.unexplained -= row**2
        self.unexplained[candidate] = 0
        self.factor[len(self.pivots)] = row
        self.pivots.append(candidate)

    def solution(self) -> tuple[Floats, Floats]:
        """Return the coefficients, as targets × candidates, and the intercepts."""
        _, sides, kernel_means, target_means = self.equations
        upper, coef = self.factor[: len(self.pivots), self.pivots], np.zeros(sides.shape)
        halfway = solve_triangular(upper, sides.T[self.pivots], trans="T")
        coef[:, self.pivots] = solve_triangular(upper, halfway).T
        return coef, target_means - coef @ kernel_means

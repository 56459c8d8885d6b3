"""The short cuts for new rows: expansions that stand in for a plain one on a large batch."""

import math

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.run import Run, start_run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.expansion import Expansion, LinearExpansion
from dualgap.kernels.request import Request
from dualgap.kernels.shortcuts import LONG, find_shortcut
from dualgap.kernels.shortcuts.leaves import Leaves, box_of
from dualgap.kernels.shortcuts.sharp import SkippingOperator
from dualgap.kernels.shortcuts.smooth import LowRankOperator

_FEWEST_ROWS = 4096  # fewer make leaves whose boxes are too large to be far from anything


def with_shortcut(
    expansion: Expansion | LinearExpansion, X: Rows, n_jobs: int | None
) -> Expansion | LinearExpansion:
    """Return `expansion`, or one that has the same sums for the rows `X` and finds them sooner."""
    rows = X.shape[0]
    if rows < _FEWEST_ROWS or rows * expansion.cost < 5 * LONG:
        return expansion
    if not (isinstance(expansion, Expansion) and isinstance(X, np.ndarray)):
        return expansion
    with start_run(n_jobs) as run:
        shortcut = find_shortcut(expansion.operator, rows * expansion.operator.size, run, rows)
        if isinstance(shortcut, LowRankOperator):
            return LowRankExpansion(expansion, shortcut, run)
    return (
        SkippingExpansion(expansion, shortcut)
        if isinstance(shortcut, SkippingOperator)
        else expansion
    )


class SkippingExpansion(Expansion):
    """Takes the new rows a leaf at a time, with the vectors that are near that leaf."""

    operator: PointsOperator

    def __init__(self, plain: Expansion, shortcut: SkippingOperator) -> None:
        super().__init__(plain.operator, plain.weights, plain.runs)
        self.leaves, self.least = shortcut.leaves, math.log2(shortcut.cutoff)

    def batches(self, X: Rows) -> list[Indices]:
        leaves = Leaves.of(X).members
        return [rows[span] for rows in leaves for span in spans(len(rows), self.largest_batch)]

    def sums(self, X: Rows) -> Floats:
        scale = self.operator.points.encoding.transform.scale
        is_near = self.leaves.exponents(*box_of(X), scale) > self.least
        near = np.flatnonzero(is_near[self.leaves.owners])
        return self.operator.expand_points(
            self.operator.measured(X), self.weights, self.bounds, near
        ).T

    def bounded(self, rows: int) -> None:
        """Return nothing: float32 would have few entries left to speed up."""


class LowRankExpansion(Expansion):
    """Has the plain `sums`, but its `bounded_sums` pass through the landmarks."""

    operator: PointsOperator

    def __init__(self, plain: Expansion, shortcut: LowRankOperator, run: Run) -> None:
        super().__init__(plain.operator, plain.weights, plain.runs)
        self.basis, exact = shortcut.basis, shortcut.exact
        self.landmarks = PointsOperator(
            self.operator.measured(self.operator.points.X[self.basis.landmarks])
        )
        rank, runs = len(self.basis.landmarks), len(self.runs)
        rows, row_bounds = np.tile(self.basis.landmarks, runs), rank * np.arange(runs + 1)
        request = Request(rows, np.arange(exact.size), row_bounds, self.bounds)
        at_landmarks = exact.products(request, self.weights, run).reshape(-1, runs, rank)
        self.coefficients = self.basis.project(at_landmarks)
        sizes, owners = abs(self.weights).max(axis=0), np.arange(runs).repeat(self.runs)
        self.beyond = np.bincount(owners, sizes * shortcut.distances, runs)
        rounding = 2 * self.basis.growth * exact.error_scales[self.basis.landmarks].max()
        self.rounding = rounding * np.bincount(owners, sizes * exact.error_scales, runs)
        self.batch = min(max(self.batch, 512), self.largest_batch)

    def bounded(self, rows: int) -> "LowRankExpansion":
        return self

    def bounded_sums(self, X: Rows) -> tuple[Floats, Floats]:
        """Return the sums, and as rows × runs how far off each may be."""
        entries = self.landmarks.against(X)
        errors = self.basis.distances(entries)[:, None] * self.beyond + self.rounding
        return (self.coefficients @ entries.T).T, errors

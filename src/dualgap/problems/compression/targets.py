"""What each function of a compressed model is fitted to: its original's values on some rows.

The objective is `Σ weight·(f̃(x) − f(x))² + λ‖w̃ − w‖²`, whose penalty holds a function in place
where there are no rows.
"""

from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.problems.compression.functions import (
    KEPT_BYTES,
    function_at,
    function_classes,
    places_of,
)
from dualgap.problems.kernel.model import KernelModel, class_scores
from dualgap.problems.nystroem.selection import NormalEquations

_PENALTY = 0.01  # λ, in rows
_NEAR = 1 / 3  # of the median |value|: beyond it, a row's weight falls off


@dataclass(frozen=True, eq=False)
class Target:
    """The `values` of the function that `model` has for two `classes`, on some `rows` of `X`."""

    model: KernelModel
    classes: Indices
    X: Rows
    rows: Indices
    values: Floats
    weights: Floats

    def equations(self, candidates: Rows, run: Run) -> NormalEquations:
        """Return those of the best fit on the vectors `candidates`."""
        landmarks = Landmarks(self.model.kernel, candidates)
        columns = Columns(landmarks, self.X[self.rows], KEPT_BYTES, run)
        costs = self.weights / (_PENALTY * (landmarks.operator.diagonal.mean() or 1.0))
        equations = NormalEquations.of(columns, costs, self.values[None])
        # ‖w̃ − w‖² is ‖w̃‖² − 2·w̃·w and a constant, and w·φ(candidate) is the function's value there.
        products = _values(self.model, self.classes, candidates, run)
        return equations._replace(sides=equations.sides + products)


def targets_of(model: KernelModel, X: Rows, by_sign: bool, run: Run) -> list[Target]:
    """Return each function's target. With `by_sign`, the values near 0 weigh most.

    A pair has the rows that put one of its classes first or second. It hardly affects other votes.
    """
    leaders = np.zeros((X.shape[0], 1), int)
    if len(model.counts) > 2:
        leaders = model.map_pairwise(X, run.threads, lambda p: class_scores(p).argsort()[:, -2:])
    targets = []
    for classes, intercept in zip(function_classes(model), model.intercept, strict=True):
        rows = np.flatnonzero(np.isin(leaders, classes).any(axis=1))
        values = _values(model, classes, X[rows], run) + intercept
        weights = _nearness(values) if by_sign and len(rows) else np.ones(len(rows))
        targets.append(Target(model, classes, X, rows, values, weights))
    return targets


def _values(model: KernelModel, classes: Indices, X: Rows, run: Run) -> Floats:
    """Return one function's values, without its intercept."""
    if X.shape[0] == 0:
        return np.empty(0)
    return function_at(model, places_of(model, *classes)).values(X, run.threads)[:, 0]


def _nearness(values: Floats) -> Floats:
    """Return weights with a mean of 1, which are highest for the values near 0."""
    weights = 1 / (1 + (values / (_NEAR * np.median(abs(values)) or 1.0)) ** 2)
    return weights / weights.mean()

"""The one problem behind every linear model, and what a solver returns.

    minimise  Σᵢ costᵢ · loss(W xᵢ + b, yᵢ)  +  penalty(W, b)

The rows, targets and costs are not part of the record: they come in blocks.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.problems.certificate import Certificate
from dualgap.problems.linear.losses import Loss
from dualgap.problems.linear.penalty import Penalty


class LinearProblem(NamedTuple):
    """A loss and a penalty, on rows of a given number of features."""

    loss: Loss
    penalty: Penalty
    features: int
    fit_intercept: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the weights: subproblems × width × (features and the intercept)."""
        return len(self.loss.labels), self.loss.width, self.features + 1

    @property
    def has_free_intercept(self) -> bool:
        """Whether there is an intercept that the penalty leaves alone."""
        return self.fit_intercept and self.penalty.intercept_weight == 0

    def subset(self, subproblems: slice | Mask) -> "LinearProblem":
        """Return some of the independent subproblems."""
        return self._replace(loss=self.loss.subset(subproblems))


class LinearSolution(NamedTuple):
    """Weights in the problem's `shape`, with their proof.

    `losses` holds each subproblem's loss term, and `duals` (subproblems × rows × width) is empty
    unless the rows are in memory.
    """

    weights: Floats
    certificate: Certificate
    losses: Floats
    iterations: int
    duals: Floats

    def widened(self, columns: Indices, features: int) -> "LinearSolution":
        """Return a solution on some `columns` as one on all, with 0 for the other weights."""
        W = np.zeros((*self.weights.shape[:2], features + 1))
        W[..., np.append(columns, -1)] = self.weights
        return self._replace(weights=W)

    @classmethod
    def join(cls, groups: Sequence["LinearSolution"]) -> "LinearSolution":
        """Return one solution that holds the subproblems of all `groups`, in order."""
        if len(groups) == 1:
            return groups[0]
        certificates = [group.certificate for group in groups]
        note = " ".join(dict.fromkeys(each.note for each in certificates if each.note))
        return cls(
            np.concatenate([group.weights for group in groups]),
            replace(Certificate.join(certificates), note=note),
            np.concatenate([group.losses for group in groups]),
            max(group.iterations for group in groups),
            np.concatenate([group.duals for group in groups]),
        )

"""The penalties: one formula covers L1, L2, the elastic net, none, and the max-norm ball."""

import math
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.compiled import inlined, leaf


class Penalty(NamedTuple):
    """`l1 · Σ|w| + l2/2 · Σw²`, where each class's weights must have `‖w‖ ≤ radius`.

    An intercept `b` is penalised like a weight of `intercept_weight · b`, so 0 leaves it free. It
    is never part of the norm that `radius` bounds.
    """

    l1: float
    l2: float
    radius: float = math.inf
    intercept_weight: float = 0.0

    @property
    def is_void(self) -> bool:
        """Whether nothing at all holds the weights back."""
        return self.l1 == self.l2 == 0 and self.radius == math.inf

    def per_entry(self, features: int) -> tuple[Floats, Floats]:
        """Return the L1 and the L2 strength of each weight, and then of the intercept."""
        l1, l2 = np.full(features + 1, self.l1), np.full(features + 1, self.l2)
        l1[-1] *= self.intercept_weight
        l2[-1] *= self.intercept_weight**2
        return l1, l2

    def project(self, W: Floats) -> Floats:
        """Return `W`, whose last entries are intercepts, projected onto the ball."""
        if self.radius == math.inf:
            return W
        projected = W.copy()
        norms = np.linalg.norm(W[..., :-1], axis=-1, keepdims=True)
        projected[..., :-1] *= self.radius / np.maximum(norms, self.radius)
        return projected


@inlined
def soft_threshold(value: float, amount: float) -> float:
    """Return `value` moved toward 0 by `amount`, and no further."""
    return value - min(max(value, -amount), amount)


@inlined
def ratio(size: float, by: float) -> float:
    """Return `size / by`, or infinity if `by` is 0."""
    return size / by if by > 0 else math.inf


@leaf
def value_of(penalty: Penalty, W: Floats, stretch: float) -> float:
    """Return the penalty on `stretch · W`, for one subproblem's weights."""
    absolute = squares = 0.0
    for k in range(len(W)):
        for j in range(W.shape[1] - 1):
            absolute += abs(W[k, j])
            squares += W[k, j] ** 2
        absolute += abs(penalty.intercept_weight * W[k, -1])
        squares += (penalty.intercept_weight * W[k, -1]) ** 2
    return stretch * (penalty.l1 * absolute + 0.5 * penalty.l2 * stretch * squares)


@leaf
def conjugate(penalty: Penalty, V: Floats, scale: float) -> float:
    """Return the largest `scale · V·W − penalty(W)`, leaving out a free intercept."""
    l1, l2, radius, total = penalty.l1, penalty.l2, penalty.radius, 0.0
    for k in range(len(V)):
        squares = 0.0
        for j in range(V.shape[1] - 1):
            squares += soft_threshold(scale * V[k, j], l1) ** 2
        if squares > 0:
            norm = min(ratio(math.sqrt(squares), l2), radius)
            total += norm * (math.sqrt(squares) - 0.5 * l2 * norm) if norm < np.inf else np.inf
        if penalty.intercept_weight > 0:
            excess = soft_threshold(scale * V[k, -1] / penalty.intercept_weight, l1)
            total += ratio(0.5 * excess**2, l2) if excess != 0 else 0.0
    return total


@leaf
def steepest(penalty: Penalty, V: Floats) -> tuple[float, float, float]:
    """Return the largest penalised slope among the weights and the intercepts, and `Σ slope²`."""
    largest = intercepts = squares = 0.0
    for k in range(len(V)):
        for j in range(V.shape[1] - 1):
            squares += V[k, j] ** 2
        if penalty.l1 > 0:
            for j in range(V.shape[1] - 1):
                largest = max(largest, abs(V[k, j]))
        if penalty.intercept_weight > 0:
            intercepts = max(intercepts, abs(V[k, -1]) / penalty.intercept_weight)
            squares += (V[k, -1] / penalty.intercept_weight) ** 2
    return largest, intercepts, squares

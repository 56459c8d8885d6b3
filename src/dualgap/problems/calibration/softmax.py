"""Probabilities `softmax(slope · scores + offsets)`. With two classes, this is Platt's sigmoid."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.kernel.probabilities import level

_LEAST_SLOPE = 1e-6  # a higher score never lowers a class's probability
_MOST_STEPS = 100
_CLOSE = 1e-7  # the share of the loss that a Newton step must promise to remove


@dataclass(frozen=True, eq=False)
class Softmax:
    """The way from scores to probabilities.

    Attributes
    ----------
    slope : the factor on every score
    offsets : one for each class
    is_levelled : whether the class with the highest score is made the most probable
    """

    slope: float
    offsets: Floats
    is_levelled: bool

    def probabilities(self, scores: Floats) -> Floats:
        """Return rows × classes, for `scores` of each class or the one score of two classes."""
        scores = _per_class(scores)
        chances = softmax(self.slope * scores + self.offsets, axis=1)
        chances = np.maximum(chances, np.finfo(float).tiny)
        return level(chances, scores.argmax(axis=1)) if self.is_levelled else chances


def fit_softmax(scores: Floats, y: Indices, weights: Floats, is_levelled: bool) -> Softmax:
    """Minimise the weighted log loss of the classes `y`, by damped Newton steps.

    Separable scores would make the slope infinite, so one row's worth of weight is spread over all
    the labels. The offsets have a standard normal prior, which holds those of rare classes.
    """
    scores = _per_class(scores)
    scores = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T)
    # The unit is how far a class trails the best, on average.
    classes, unit = len(scores), -np.average(scores.mean(axis=0), weights=weights) or 1.0
    scores /= unit
    weights = weights / min(weights.mean(), 1)  # fractions of a row would be swamped by the priors
    doubt = 1 / (weights.sum() + 2)
    own = (1 - doubt) * scores[y, np.arange(len(y))] + doubt * scores.mean(axis=0)
    totals = (1 - doubt) * np.bincount(y, weights, classes) + doubt * weights.sum() / classes
    observed = np.append(weights @ own, totals)
    prior = np.append(1e-6, np.ones(classes))

    point, step, least = np.eye(classes + 1)[0], np.zeros(classes + 1), np.inf
    for _ in range(_MOST_STEPS):
        trial = point + step
        partition, expected, covariance = _moments(scores, weights, trial)
        loss = partition - observed @ trial + prior @ trial**2 / 2
        if not loss <= least:
            step /= 2
            continue
        point, least, gradient = trial, loss, expected - observed + prior * trial
        step = -np.linalg.solve(covariance + np.diag(prior), gradient)
        if -gradient @ step < _CLOSE * loss:
            break
    if point[0] < _LEAST_SLOPE:
        point = np.append(_LEAST_SLOPE, np.log(totals / totals.sum()))
    return Softmax(float(point[0] / unit), point[1:], is_levelled)


def _moments(scores: Floats, weights: Floats, point: Floats) -> tuple[float, Floats, Floats]:
    """Return the weighted log partition function of classes × rows, its gradient and Hessian."""
    chances = point[0] * scores + point[1:, None]
    highest = chances.max(axis=0)
    np.exp(chances - highest, out=chances)
    sums = chances.sum(axis=0)
    chances /= sums
    tilted = chances * scores
    means = np.vstack([tilted.sum(axis=0), chances])
    expected = means @ weights
    second = np.diag(expected)
    second[0, 0] = np.einsum("ki,ki->i", tilted, scores) @ weights
    second[0, 1:] = second[1:, 0] = tilted @ weights
    means *= np.sqrt(weights)
    return float(weights @ (highest + np.log(sums))), expected, second - means @ means.T


def _per_class(scores: Floats) -> Floats:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

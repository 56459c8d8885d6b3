"""Landmarks, picked one at a time where they lower the objective most.

On the rows that a rough model leaves with a loss, or nearly, a squared loss is a sum of squares.
Forward selection for that regression is Cholesky's factorisation of its normal equations, with each
pivot chosen by its gain.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.blocks import StoredBlock
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.kernels.functions import KernelOverflowError
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.nystroem.model import NystroemModel

_NEAR = 1.5  # the rough model's margin of 1, and room for its errors
_CHOICE = 3  # candidates for each landmark
_MOST_SPARE = 1500  # candidates beyond the landmarks: the work grows with the square of all
_NOVELTY = 1e-9  # the least share of a candidate that those chosen must leave unexplained


def choose_landmarks(
    sample: StoredBlock, rough: NystroemModel, loss: Loss, count: int, run: Run
) -> Rows:
    """Return `count` rows of `sample`, given `rough` functions for the parts of `loss`."""
    scores = rough.scores(sample.X, run.threads).T
    choice = min(_CHOICE * count, count + _MOST_SPARE, len(sample.y))
    # Each row's target is the nearest score at which it has no loss.
    if loss.kind == TUBE:
        near = np.arange(len(sample.y))
        targets = scores.clip(sample.y - loss.margin, sample.y + loss.margin)
    else:
        signs = np.where(sample.y == loss.labels[:, None], 1.0, -1.0)
        least = (signs * scores).min(axis=0)
        near = np.flatnonzero(least <= max(_NEAR, np.partition(least, choice - 1)[choice - 1]))
        targets = (signs * np.maximum(signs * scores, 1))[:, near]
    candidates, costs = Landmarks(rough.kernel, sample.X[near[:choice]]), 2 * sample.costs[near]
    targets -= np.average(targets, axis=1, weights=costs)[:, None]
    columns = Columns(candidates, sample.X[near], 0, run)
    with np.errstate(over="ignore", invalid="ignore"):
        square = columns.square(costs)
        normal, sums = square[:-1, :-1], square[-1, :-1]
        normal -= np.outer(sums, sums / costs.sum())  # the intercept is free
        normal += candidates.tile(candidates.rows, slice(None))
    if not np.isfinite(normal).all():
        raise KernelOverflowError
    return candidates.rows[_select(normal, columns.weighted_sum(costs * targets), count)]


def _select(normal: Floats, slopes: Floats, count: int) -> Indices:
    """Return `count` unknowns of `normal · β = slopes.T`, each the best to add to those before."""
    left, floor = normal.diagonal().copy(), _NOVELTY * abs(normal.diagonal())
    factor, unused = np.empty((count, len(left))), np.ones(len(left), bool)
    for step in range(count):
        useful = unused & (left > floor)
        if not useful.any():  # the kernel's rank is spent, so the rest can be any
            unused[np.flatnonzero(unused)[: count - step]] = False
            break
        gains = np.divide((slopes**2).sum(axis=0), left, np.full(len(left), -1.0), where=useful)
        best = gains.argmax()
        root = np.sqrt(left[best])
        factor[step] = (normal[best] - factor[:step, best] @ factor[:step]) / root
        slopes = slopes - np.outer(slopes[:, best] / root, factor[step])
        left -= factor[step] ** 2
        unused[best] = False
    return np.flatnonzero(~unused)

"""Landmarks, picked one at a time where they lower the objective most.

On the rows that a rough model leaves with a loss, or nearly, a squared loss is a sum of squares.
So this is forward selection for a regression.
"""

import numpy as np

from dualgap.core.arrays import Rows
from dualgap.core.blocks import StoredBlock
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.nystroem.model import NystroemModel
from dualgap.problems.nystroem.selection import MOST_SPARE, ForwardSelection, NormalEquations

_NEAR = 1.5  # the rough model's margin of 1, and room for its errors
_CHOICE = 3  # candidates for each landmark


def choose_landmarks(
    sample: StoredBlock, rough: NystroemModel, loss: Loss, count: int, run: Run
) -> Rows:
    """Return `count` rows of `sample`, given `rough` functions for the parts of `loss`."""
    scores = rough.scores(sample.X, run.threads).T
    choice = min(_CHOICE * count, count + MOST_SPARE, len(sample.y))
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
    columns = Columns(candidates, sample.X[near], 0, run)
    selection = ForwardSelection(NormalEquations.of(columns, costs, targets), count)
    chosen = np.zeros(candidates.count, bool)
    for _ in range(count):  # once the kernel's rank is spent, the rest can be any
        best = int(np.where(chosen, -1, selection.gains()).argmax())
        selection.add(best)
        chosen[best] = True
    return candidates.rows[chosen]

"""Probabilities, by the steps of `problems.kernel.probabilities` and `problems.calibration`."""

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.onnx.graph import Value, join_columns
from dualgap.problems.kernel.probabilities import LEAST_PROBABILITY


def pairwise_probabilities(values: Value, slopes: Floats, shifts: Floats, classes: int) -> Value:
    """Return rows × classes, from values of rows × pairs that favour a pair's first class."""
    odds = (values * slopes + shifts).apply("Exp")
    firsts = (odds + 1.0).apply("Reciprocal")
    firsts = firsts.apply("Max", LEAST_PROBABILITY).apply("Min", 1 - LEAST_PROBABILITY)
    if classes == 2:
        return join_columns([firsts, 1.0 - firsts])
    below = np.tri(classes, k=-1)
    return _couple(by_opponent(firsts, classes) + below, classes)


def by_opponent(values: Value, classes: int) -> Value:
    """Return rows × classes × classes, with a pair's value at `[i, j]` and minus it at `[j, i]`."""
    pairs, (first, second) = np.zeros((classes, classes), int), np.triu_indices(classes, 1)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    below = np.tri(classes, k=-1)
    return values.take(pairs) * (below.T - below)


def _couple(beats: Value, classes: int) -> Value:
    """Solve Wu, Lin and Weng's positive definite system, by Gauss-Jordan elimination."""
    beaten, eye = beats.apply("Transpose", perm=[0, 2, 1]), np.eye(classes)
    matrix = 1.0 - beats * beaten + (beats * beats).sum() * eye
    system = matrix.apply("Pad", [0, 0, 0, 0, 0, 1], 1.0)  # the right-hand side is all ones
    for k in range(classes):
        row = system.take([k])
        system -= (system.take([k], 2) - eye[:, [k]]) * (row / row.take([k], 2))
    shares = system.take(classes, 2).apply("Max", 1e-15)
    return shares / shares.sum()


def level(chances: Value, winners: Value, classes: int) -> Value:
    """Average each winner with the classes above it, and then tip the tie its way."""
    is_own = winners.apply("Unsqueeze", [1]).apply("Equal", np.arange(classes)).astype(float)
    own = (chances * is_own).sum()
    is_above = chances >= own
    above = is_above.astype(float)
    count = above.sum()
    mean = (chances * above).sum() / count
    tip = mean * (own + 1.0) * 1e-9
    return is_above.where(mean - tip / count, chances) + is_own * tip

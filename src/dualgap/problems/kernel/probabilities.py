"""Class probabilities from decision values: Platt's sigmoids, then pairwise coupling."""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.kernel.builders import class_pairs
from dualgap.problems.kernel.model import vote

LEAST_PROBABILITY = 1e-7  # of a class within a pair, as in LIBSVM


def probabilities(
    pairwise: Floats, slopes: Floats, shifts: Floats, break_ties: bool | None
) -> Floats:
    """Return probabilities, where class i beats j with chance `1 / (1 + e^(slope·f + shift))`.

    Unless `break_ties` is None, the class that wins the vote under it is made the most probable.
    """
    first, second = class_pairs(pairwise.shape[1]).T
    chances = 0.5 - 0.5 * np.tanh((slopes * pairwise[:, first, second] + shifts) / 2)
    chances = chances.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    result: Floats
    winners: Indices
    if len(slopes) == 1:
        result, winners = np.hstack([chances, 1 - chances]), (pairwise[:, 1, 0] > 0).astype(np.intp)
    else:
        beats = np.zeros_like(pairwise)
        beats[:, first, second], beats[:, second, first] = chances, 1 - chances
        result, winners = _couple(beats), vote(pairwise, bool(break_ties))
    return result if break_ties is None else level(result, winners)


def _couple(beats: Floats) -> Floats:
    """Minimise `Σ (beats[j, i]·p[i] − beats[i, j]·p[j])²` over `Σp = 1`.

    This is the second method of Wu, Lin and Weng (JMLR 5, 2004). Adding 1 to every entry of its
    matrix changes nothing on `Σp = 1`, and makes the matrix regular.
    """
    rows, classes, _ = beats.shape
    matrix = 1 - beats * beats.transpose(0, 2, 1)
    matrix.reshape(rows, -1)[:, :: classes + 1] += np.einsum("rji,rji->ri", beats, beats)
    shares = np.maximum(np.linalg.solve(matrix, np.ones((rows, classes, 1)))[:, :, 0], 1e-15)
    return shares / shares.sum(axis=1, keepdims=True)


def level(chances: Floats, winners: Indices) -> Floats:
    """Average each winner with the classes above it, and then tip the tie its way."""
    rows = np.flatnonzero(chances.argmax(axis=1) != winners)
    if len(rows):
        wrong, own = chances[rows], (np.arange(len(rows)), winners[rows])
        above = wrong >= wrong[own][:, None]
        count = above.sum(axis=1)
        mean = (wrong * above).sum(axis=1) / count
        # The tip grows with the winner's own chance, so that ranking by probability is kept.
        tip = 1e-9 * mean * (1 + wrong[own])
        wrong = np.where(above, (mean - tip / count)[:, None], wrong)
        wrong[own] += tip
        chances[rows] = wrong
    return chances

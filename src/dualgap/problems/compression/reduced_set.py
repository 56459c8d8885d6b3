"""The vectors to keep, picked by forward selection, and their new coefficients.

As in the original, a vector serves only its own class's pairs, so the model keeps LIBSVM's layout.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Indices, Rows
from dualgap.core.run import Run
from dualgap.problems.compression.functions import Places, on_vectors, places_of
from dualgap.problems.compression.preimages import with_moved_vectors
from dualgap.problems.compression.targets import Target, targets_of
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.nystroem.selection import MOST_SPARE, ForwardSelection

_CHOICE = 10  # candidates for each vector that is kept
_ROWS = 30  # for each candidate; more add little


class _Fit(NamedTuple):
    """The refit of one function, on the candidates at `places`."""

    function: int
    places: Places
    selection: ForwardSelection


def reduce_model(model: KernelModel, X: Rows, count: int, by_sign: bool, run: Run) -> KernelModel:
    """Return `model` on at most `count` vectors. With `by_sign`, values near 0 are kept closest."""
    if count >= len(model.support):
        return model
    pool = on_vectors(model, _candidates(model, min(_CHOICE * count, count + MOST_SPARE)))
    targets = targets_of(model, X[:: X.shape[0] // (_ROWS * len(pool.support)) + 1], by_sign, run)
    small, gain = _refit(pool, count, targets, run)
    if model.kernel.name != "rbf" or sp.issparse(model.vectors) or not gain * model.kernel.gamma:
        return small
    # Moving lowers ‖w − w̃‖ and ignores the rows, so it is kept only if it suits them better too.
    moved, moved_gain = _refit(with_moved_vectors(small, model, run), count, targets, run)
    return moved if moved_gain > gain else small


def _candidates(model: KernelModel, count: int) -> Indices:
    """Draw `count` vectors, favouring large coefficients, and add the first draw of each class."""
    sizes = np.linalg.norm(model.dual_coef, axis=0)
    order = np.argsort(-sizes * np.random.default_rng(0).random(len(sizes)), kind="stable")
    firsts = np.unique(model.vector_classes[order], return_index=True)[1]
    return np.union1d(order[:count], order[firsts])


def _refit(
    pool: KernelModel, count: int, targets: list[Target], run: Run
) -> tuple[KernelModel, float]:
    """Return the model on `count` of the vectors of `pool`, and how far it lowers the objective."""
    fits = []
    for function, target in enumerate(targets):
        if len((places := places_of(pool, *target.classes)).vectors):
            equations = target.equations(pool.vectors[places.vectors], run)
            fits.append(_Fit(function, places, ForwardSelection(equations, count)))
    gain = _select(fits, pool, count)
    dual_coef, intercept = np.zeros(pool.dual_coef.shape), pool.intercept.copy()
    for function, places, selection in fits:
        (dual_coef[places],), (constant,) = selection.solution()
        if len(targets[function].rows):
            intercept[function] = constant
    fitted = replace(pool, dual_coef=dual_coef, intercept=intercept)
    return on_vectors(fitted, np.flatnonzero(dual_coef.any(axis=0))), gain


def _select(fits: list[_Fit], pool: KernelModel, count: int) -> float:
    """Add `count` times the candidate that gains most over its functions. Return the whole gain."""
    gains, classes, total = np.zeros(pool.dual_coef.shape), pool.vector_classes, 0.0
    fits_of_class = defaultdict(list)
    for fit in fits:
        gains[fit.places] = fit.selection.gains()
        for own in np.unique(classes[fit.places.vectors]):
            fits_of_class[own].append(fit)
    for _ in range(count):
        best = gains.sum(axis=0).argmax()
        total += gains[:, best].sum()
        for _, places, selection in fits_of_class[classes[best]]:
            selection.add(int(places.vectors.searchsorted(best)))
            gains[places] = selection.gains()
    return total

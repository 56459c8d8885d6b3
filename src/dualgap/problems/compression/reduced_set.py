"""The choice of the vectors to keep, and their new coefficients.

Each function is refitted to its own values on some rows, by least squares with the penalty
`‖w − w̃‖²`, which holds it in place where there are no rows. Forward selection picks the vectors.
As in the original, a vector serves only its own class's pairs, so the model keeps LIBSVM's layout.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.run import Run
from dualgap.kernels.columns import Columns, Landmarks
from dualgap.problems.compression.functions import (
    Places,
    function_at,
    function_classes,
    on_vectors,
    places_of,
)
from dualgap.problems.kernel.model import KernelModel, class_scores
from dualgap.problems.nystroem.selection import MOST_SPARE, ForwardSelection, NormalEquations

_CHOICE = 10  # candidates for each vector that is kept
_ROWS = 30  # for each candidate; more add little
_PENALTY = 0.01  # the weight of ‖w − w̃‖², in rows
_NEAR = 1 / 3  # of the median |value|: beyond it, a row's weight falls off
_KEPT_BYTES = 2**28  # of kernel values, which each fit reads twice


class _Fit(NamedTuple):
    """The refit of one function, on the candidates at `places`."""

    function: int
    places: Places
    selection: ForwardSelection


def reduce_model(model: KernelModel, X: Rows, count: int, by_sign: bool, run: Run) -> KernelModel:
    """Return `model` with coefficients of 0 for all but `count` vectors, or fewer.

    With `by_sign`, the values near 0 are kept closest.
    """
    candidates = _candidates(model, min(_CHOICE * count, count + MOST_SPARE))
    pool, X = on_vectors(model, candidates), X[:: X.shape[0] // (_ROWS * len(candidates)) + 1]
    leaders, fits = _leading_classes(model, X, run), []
    for k, pair in enumerate(function_classes(model)):
        if len((places := places_of(pool, *pair)).vectors):
            function = function_at(model, places_of(model, *pair))
            rows = X[np.isin(leaders, pair).any(axis=1)]
            threshold = -model.intercept[k] if by_sign else None
            equations = _equations(function, threshold, pool.vectors[places.vectors], rows, run)
            fits.append(_Fit(k, places, ForwardSelection(equations, count)))
    _select(fits, pool, count)

    dual_coef, intercept = np.zeros(model.dual_coef.shape), model.intercept.copy()
    for k, places, selection in fits:
        (coef,), (change,) = selection.solution()
        dual_coef[places.rows, candidates[places.vectors]] = coef
        intercept[k] += change
    return replace(model, dual_coef=dual_coef, intercept=intercept)


def _candidates(model: KernelModel, count: int) -> Indices:
    """Draw `count` vectors, favouring large coefficients, and add the first draw of each class."""
    sizes = np.linalg.norm(model.dual_coef, axis=0)
    order = np.argsort(-sizes * np.random.default_rng(0).random(len(sizes)), kind="stable")
    firsts = np.unique(model.vector_classes[order], return_index=True)[1]
    return np.union1d(order[:count], order[firsts])


def _leading_classes(model: KernelModel, X: Rows, run: Run) -> Indices:
    """Return each row's best two classes. The pairs that have neither hardly affect its vote."""
    if len(model.counts) <= 2:
        return np.zeros((X.shape[0], 1), int)
    return model.map_pairwise(X, run.threads, lambda each: class_scores(each).argsort()[:, -2:])


def _equations(
    function: KernelModel, threshold: float | None, candidates: Rows, X: Rows, run: Run
) -> NormalEquations:
    """Return those of the fit to `function` on `X`, which is closest where it is `threshold`."""
    targets, costs = np.empty(0), np.empty(0)
    if X.shape[0]:
        targets = function.values(X, run.threads)[:, 0]
        costs = np.ones(len(targets)) if threshold is None else _nearness(targets - threshold)
    landmarks = Landmarks(function.kernel, candidates)
    costs /= _PENALTY * (landmarks.operator.diagonal.mean() or 1.0)
    equations = NormalEquations.of(Columns(landmarks, X, _KEPT_BYTES, run), costs, targets[None])
    # The penalty is ‖w̃‖² − 2·w̃·w and a constant, and w·φ(candidate) is the function's value there.
    return equations._replace(sides=equations.sides + function.values(candidates, run.threads).T)


def _nearness(values: Floats) -> Floats:
    """Return weights with a mean of 1, which are highest for the values near 0."""
    scale = _NEAR * np.median(abs(values)) or 1.0
    weights = 1 / (1 + (values / scale) ** 2)
    return weights / weights.mean()


def _select(fits: list[_Fit], pool: KernelModel, count: int) -> None:
    """Add `count` times the candidate with the greatest gain, summed over its functions."""
    gains, classes = np.zeros(pool.dual_coef.shape), pool.vector_classes
    fits_of_class = defaultdict(list)
    for fit in fits:
        gains[fit.places] = fit.selection.gains()
        for own in np.unique(classes[fit.places.vectors]):
            fits_of_class[own].append(fit)
    for _ in range(count):
        best = gains.sum(axis=0).argmax()
        for _, places, selection in fits_of_class[classes[best]]:
            selection.add(int(places.vectors.searchsorted(best)))
            gains[places] = selection.gains()

"""Platt's sigmoids, fitted to decision values that each row had no part in.

Leaving out a row that is no support vector changes nothing, so its own value will do. The support
vectors are left out a fold at a time, and each fold is solved from the full solution.
"""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Dual, DualQP, Variables
from dualgap.problems.kernel.residuals import measure
from dualgap.solvers.kernel.solve import estimate
from dualgap.solvers.kernel.state import Settings

_FOLDS = 3
_DOUBT = 0.5  # imagined rows of each label: Jeffreys' prior, where Platt's 1 is underconfident
_NEAR = 0.2  # how far outside the margin a row may be, and still join a fold's support vectors
_FOLD_TOL = 0.1  # far below the spread of the values that the sigmoid is fitted to


def calibrate(
    qp: DualQP,
    dual: Dual,
    margins: Floats,
    intercepts: Floats,
    weights: Floats,
    random: np.random.RandomState,
    gram: Gram,
    settings: Settings,
    run: Run,
) -> tuple[Floats, Floats]:
    """Return each part's slope and shift, for the model `Kβ / margins + intercepts`."""
    rows, _, low, high, group = qp.variables
    scale, signs = 1 / margins[qp.owners], np.where(high > 0, 1.0, -1.0)
    dual = dual.scaled(scale)
    values = dual.outputs + intercepts[qp.owners]

    # A nu model is the C model of the same margin. Rows far outside it stay out of every fold.
    near = np.flatnonzero((signs * values < 1 + _NEAR) | (dual.beta != 0))
    folds = _folds(qp.owners[near], dual.beta[near], random)
    # The folds are parts of one QP, in which a row is left out by a box of no width.
    copies, is_out = np.tile(near, _FOLDS), (folds == np.arange(_FOLDS)[:, None]).ravel()
    low, high = (np.where(is_out, 0, (bound * scale)[copies]) for bound in (low, high))
    variables = Variables(rows[copies], signs[copies], low, high, 0 * group[copies])
    bounds = np.append(0, np.tile(np.diff(near.searchsorted(qp.bounds)), _FOLDS).cumsum())
    without = DualQP(variables, np.zeros(len(copies)), bounds, qp.labels)
    settings = settings._replace(tol=max(settings.tol, _FOLD_TOL))
    refit = estimate(without, gram, settings, run, Dual(*(array[copies] for array in dual)))
    offsets = measure(without, refit, gram.diagonal, settings.tol).offsets[:, 0]
    values[copies[is_out]] = (refit.outputs + offsets[without.owners])[is_out]

    sigmoids = np.empty((2, qp.parts))
    weights = weights[rows]  # fractions of a row would be swamped by the imagined rows
    _fit_sigmoids(values, signs, weights / min(weights.mean(), 1), qp.bounds, sigmoids)
    return sigmoids[0], sigmoids[1]


def _folds(owners: Indices, beta: Floats, random: np.random.RandomState) -> Indices:
    """Deal each class's support vectors evenly into folds. The others, and a lone one, get −1."""
    vectors = np.flatnonzero(beta)
    sides = 2 * owners[vectors] + (beta[vectors] < 0)
    order = (sides + random.random_sample(len(sides))).argsort()
    folds = np.full(len(beta), -1)
    folds[vectors[order]] = np.arange(len(order)) % _FOLDS
    folds[vectors[np.bincount(sides)[sides] == 1]] = -1
    return folds


@compiled
def _fit_sigmoids(
    values: Floats, signs: Floats, weights: Floats, bounds: Indices, sigmoids: Floats
) -> None:
    """Minimise each part's cross-entropy to softened targets, by damped Newton steps.

    The slope is never positive: a higher decision value never lowers a class's probability.
    """
    for part in range(len(bounds) - 1):
        positive = negative = size = 0.0
        for i in range(bounds[part], bounds[part + 1]):
            positive += weights[i] * (signs[i] > 0)
            negative += weights[i] * (signs[i] < 0)
            size += weights[i] * values[i] ** 2
        targets = _DOUBT / (negative + 2 * _DOUBT), 1 - _DOUBT / (positive + 2 * _DOUBT)
        prior = np.log((negative + 1) / (positive + 1))
        slope, shift, least = 0.0, prior, np.inf
        slope_step = shift_step = 0.0
        for _ in range(100):
            loss = by_slope = by_shift = mixed = 0.0
            slope_curvature, shift_curvature = 1e-12 * size + 1e-300, 1e-12 * (positive + negative)
            for i in range(bounds[part], bounds[part + 1]):
                exponent = (slope + slope_step) * values[i] + shift + shift_step
                decay, target = np.exp(-abs(exponent)), targets[int(signs[i] > 0)]
                chance = (decay if exponent > 0 else 1.0) / (1 + decay)
                loss += weights[i] * (np.log1p(decay) + exponent * (target - (exponent < 0)))
                pull, bend = weights[i] * (target - chance), weights[i] * chance * (1 - chance)
                by_slope += pull * values[i]
                by_shift += pull
                slope_curvature += bend * values[i] ** 2
                mixed += bend * values[i]
                shift_curvature += bend
            if not loss <= least:
                slope_step, shift_step = slope_step / 2, shift_step / 2
                continue
            slope, shift, least = slope + slope_step, shift + shift_step, loss
            determinant = slope_curvature * shift_curvature - mixed**2
            slope_step = (mixed * by_shift - shift_curvature * by_slope) / determinant
            shift_step = (mixed * by_slope - slope_curvature * by_shift) / determinant
            if not -(by_slope * slope_step + by_shift * shift_step) > 1e-8 * loss:
                break
        sigmoids[0, part], sigmoids[1, part] = (slope, shift) if slope < 0 else (-1e-6, prior)

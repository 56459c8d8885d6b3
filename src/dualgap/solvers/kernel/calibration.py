"""Platt's sigmoids, fitted to decision values that each row had no part in.

Leaving out a row that is no support vector changes nothing, so its own value will do. The support
vectors are left out a fold at a time, and each fold is solved from the full solution.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, IndexVector, Indices, Vector
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.qp import Dual, DualQP, Formulation, Variables
from dualgap.solvers.kernel.solve import Settings, solve

_FOLDS = 3
_PRIOR = 0.5  # imagined rows of each label: Jeffreys' prior, where Platt's 1 is underconfident
_NEAR = 0.2  # how far outside the margin a row may be, and still join a fold's support vectors
_FOLD_TOL = 0.1  # far below the spread of the values that the sigmoid is fitted to


class Sigmoids(NamedTuple):
    """The first class of each pair has the chance `1 / (1 + e^(slope·f + shift))`."""

    slopes: Vector
    shifts: Vector


def calibrate(
    qp: DualQP,
    dual: Dual,
    margins: Floats,
    intercepts: Floats,
    weights: Floats,
    random: np.random.RandomState,
    operator: KernelOperator,
    settings: Settings,
    run: Run,
) -> Sigmoids:
    """Return the sigmoids of the model `Kβ + intercepts`, where `dual` was divided by `margins`."""
    rows, _, low, high, _ = qp.variables
    signs, values = np.where(high > 0, 1.0, -1.0), dual.outputs + intercepts[qp.owners]
    if not run.out_of_time():
        # A nu model is the C model of the same margin.
        box = low / margins[qp.owners], high / margins[qp.owners]
        variables = Variables(rows, signs, *box, np.zeros(len(rows), np.int64))
        as_c = DualQP(Formulation.C_SVC, variables, np.zeros(len(rows)), qp.bounds, qp.labels)
        loose = settings._replace(tol=max(settings.tol, _FOLD_TOL), needs_proof=False)
        _leave_out_vectors(as_c, dual, values, random, operator, loose, run)
    weights = weights[rows]  # fractions of a row would be swamped by the imagined rows
    weights = np.where(np.isfinite(dual.errors), weights / min(weights.mean(), 1), 0)
    sigmoids = Sigmoids(*np.empty((2, qp.n_subproblems)))
    _fit_sigmoids(values, signs, weights, qp.bounds, sigmoids)
    return sigmoids


def _leave_out_vectors(
    qp: DualQP,
    dual: Dual,
    values: Floats,
    random: np.random.RandomState,
    operator: KernelOperator,
    settings: Settings,
    run: Run,
) -> None:
    """Replace each support vector's value by that of the model without its fold."""
    near = np.flatnonzero((qp.variables.linear * values < 1 + _NEAR) | (dual.beta != 0))
    folds = _folds(qp.owners[near], dual.beta[near], random)
    # The folds are subproblems of one QP, in which a row is left out by a box of no width.
    copies, is_out = np.tile(near, _FOLDS), (folds == np.arange(_FOLDS)[:, None]).ravel()
    variables = qp.variables.take(copies)
    variables.low[is_out] = variables.high[is_out] = 0
    bounds = np.append(0, np.tile(np.diff(near.searchsorted(qp.bounds)), _FOLDS).cumsum())
    without = DualQP(qp.formulation, variables, np.zeros(len(copies)), bounds, qp.labels)
    refit = solve(without, operator, settings, run, dual.take(copies))
    held_out = refit.dual.outputs + refit.residuals.offsets[without.owners, 0]
    is_out &= np.isfinite(refit.dual.errors)
    values[copies[is_out]] = held_out[is_out]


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
    values: Vector, signs: Vector, weights: Vector, bounds: IndexVector, sigmoids: Sigmoids
) -> None:
    """Minimise each pair's cross-entropy to softened targets, by damped Newton steps.

    The slope is never positive: a higher decision value never lowers a class's probability.
    """
    for pair in range(len(bounds) - 1):
        positive = negative = size = 0.0
        for i in range(bounds[pair], bounds[pair + 1]):
            positive += weights[i] * (signs[i] > 0)
            negative += weights[i] * (signs[i] < 0)
            size += weights[i] * values[i] ** 2
        targets = _PRIOR / (negative + 2 * _PRIOR), 1 - _PRIOR / (positive + 2 * _PRIOR)
        prior = np.log((negative + 1) / (positive + 1))
        slope, shift, least = 0.0, prior, np.inf
        slope_step = shift_step = 0.0
        for _ in range(100):
            loss = by_slope = by_shift = mixed = 0.0
            slope_curvature, shift_curvature = 1e-12 * size + 1e-300, 1e-12 * (positive + negative)
            for i in range(bounds[pair], bounds[pair + 1]):
                exponent = (slope + slope_step) * values[i] + shift + shift_step
                decay, target = np.exp(-abs(exponent)), targets[int(signs[i] > 0)]
                chance = (decay if exponent > 0 else 1.0) / (1 + decay)
                loss += weights[i] * (np.log1p(decay) + exponent * (target - (exponent < 0)))
                residual, curvature = (
                    weights[i] * (target - chance),
                    weights[i] * chance * (1 - chance),
                )
                by_slope += residual * values[i]
                by_shift += residual
                slope_curvature += curvature * values[i] ** 2
                mixed += curvature * values[i]
                shift_curvature += curvature
            if not loss <= least:
                slope_step, shift_step = slope_step / 2, shift_step / 2
                continue
            slope, shift, least = slope + slope_step, shift + shift_step, loss
            determinant = slope_curvature * shift_curvature - mixed**2
            slope_step = (mixed * by_shift - shift_curvature * by_slope) / determinant
            shift_step = (mixed * by_slope - slope_curvature * by_shift) / determinant
            if not -(by_slope * slope_step + by_shift * shift_step) > 1e-8 * loss:
                break
        sigmoids.slopes[pair] = slope if slope < 0 else -1e-6
        sigmoids.shifts[pair] = shift if slope < 0 else prior

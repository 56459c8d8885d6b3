"""The five kernel SVMs, each as data for the one QP. The scalings are LIBSVM's.

A row of weight `w` has a box `w` times as wide, which makes it `w` copies of that row. A row of
weight 0 has no variable.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, order_of, ranges
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.qp import DualQP, Formulation, Variables, scattered
from dualgap.problems.kernel.starts import spread

THINNEST_MARGIN = 1e-5  # as a share of the data's radius; float64 cannot certify much less


class Objective(NamedTuple):
    """One of the five SVMs, with the parameters that it reads."""

    formulation: Formulation
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1


def build_qp(objective: Objective, data: Data, weights: Floats, operator: KernelOperator) -> DualQP:
    """Return the dual of `objective` on `data`, whose rows count with these `weights`."""
    formulation, C, nu, epsilon = objective
    match formulation:
        case Formulation.C_SVC:
            qp = c_classification(data.y, len(data.classes), weights, C)
        case Formulation.EPSILON_SVR:
            qp = epsilon_regression(data.y, weights, C, epsilon)
        case Formulation.NU_SVC:
            return nu_classification(data.y, len(data.classes), weights, nu)
        case Formulation.NU_SVR:
            return nu_regression(data.y, weights, C, nu)
        case Formulation.ONE_CLASS:
            return one_class(weights, nu)
    return _hard_margin(qp, operator) if np.isinf(C) else qp


@lru_cache(maxsize=8)
def class_pairs(classes: int) -> Indices:
    """Return each one-vs-one problem's two classes, in scikit-learn's order."""
    pairs = np.column_stack(np.triu_indices(classes, 1))
    pairs.setflags(write=False)
    return pairs


def c_classification(
    labels: Indices, classes: int, weights: Floats, C: float, pairs: Indices | None = None
) -> DualQP:
    """Minimise `½‖w‖² + C Σ weight·hinge` for `pairs` of classes, or all. The first class is +1."""
    rows, signs, bounds = _pair_rows(labels, classes, weights, pairs)
    costs = signs * (C * weights[rows])
    group = np.zeros(len(rows), np.int64)
    variables = Variables(rows, signs, np.minimum(costs, 0), np.maximum(costs, 0), group)
    return DualQP(Formulation.C_SVC, variables, np.zeros(len(rows)), bounds, labels)


def nu_classification(labels: Indices, classes: int, weights: Floats, nu: float) -> DualQP:
    """Minimise `½‖w‖² − ν·n·ρ + Σ weight·max(0, ρ − y·f)` for each pair, of total weight n."""
    rows, signs, bounds = _pair_rows(labels, classes, weights)
    totals = np.bincount(labels, weights, classes)[class_pairs(classes)]
    largest = (2 * totals.min(axis=1) / totals.sum(axis=1)).min()
    if nu > largest * (1 + 1e-12):
        raise InputError(
            f"The specified nu={nu:g} is infeasible: with these class sizes and weights, "
            f"nu can be at most {np.floor(largest * 1e6 + 1e-6) / 1e6 or largest:.6g}."
        )
    costs, group = signs * weights[rows], (signs < 0).astype(np.int64)
    variables = Variables(rows, 0 * signs, np.minimum(costs, 0), np.maximum(costs, 0), group)
    sides = 2 * np.repeat(np.arange(len(totals)), np.diff(bounds)) + group
    start = signs * spread(
        np.repeat(nu * totals.sum(axis=1) / 2, 2), abs(costs), sides, scattered(rows)
    )
    return DualQP(Formulation.NU_SVC, variables, start, bounds, labels)


def epsilon_regression(y: Floats, weights: Floats, C: float, epsilon: float) -> DualQP:
    """Minimise `½‖w‖² + C Σ weight·max(0, |y − f| − ε)`. A row has a variable for each side."""
    rows = np.flatnonzero(weights).repeat(2)
    signs = np.tile([1.0, -1.0], len(rows) // 2)
    costs, group = signs * (C * weights[rows]), np.zeros(len(rows), np.int64)
    origin = float(y[rows].mean())
    linear = y[rows] - origin - epsilon * signs
    variables = Variables(rows, linear, np.minimum(costs, 0), np.maximum(costs, 0), group)
    qp = _single(Formulation.EPSILON_SVR, variables, np.zeros(len(rows)), len(y))
    return replace(qp, origin=origin)


def nu_regression(y: Floats, weights: Floats, C: float, nu: float) -> DualQP:
    """Do `epsilon_regression` with ε as a variable that costs `C·ν·n`, for total weight n."""
    qp = epsilon_regression(y, weights, C, 0.0)
    rows, linear, low, high, _ = qp.variables
    variables = Variables(rows, linear, low, high, (low < 0).astype(np.int64))
    total = np.array([C * nu * weights.sum() / 2])
    share = spread(total, high[::2], np.zeros(len(rows) // 2, np.int64), scattered(rows[::2]))
    start = np.column_stack([share, -share]).ravel()
    return replace(qp, formulation=Formulation.NU_SVR, variables=variables, start=start)


def one_class(weights: Floats, nu: float) -> DualQP:
    """Minimise `½‖w‖² − ν·n·ρ + Σ weight·max(0, ρ − w·φ)`, for total weight n."""
    rows = np.flatnonzero(weights)
    zeros, group = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    start = spread(np.array([nu * weights.sum()]), weights[rows], group, scattered(rows))
    variables = Variables(rows, zeros, zeros, weights[rows], group)
    return _single(Formulation.ONE_CLASS, variables, start, len(weights))


def _hard_margin(qp: DualQP, operator: KernelOperator) -> DualQP:
    """Give a problem with `C=inf` the ceiling that tells when it has no solution.

    The dual objective starts at 0 and only rises. While it is positive, a classifier's margin
    cannot be wider than `sqrt(2 / Σ|β|)`. Regression scales that by the spread of the targets.
    """
    radius = operator.radius(np.unique(qp.variables.rows)) or 1.0
    spread_of_targets = float(np.ptp(qp.variables.linear)) / 2 or 1.0
    return replace(qp, ceiling=2 * spread_of_targets / (THINNEST_MARGIN * radius) ** 2)


def _single(formulation: Formulation, variables: Variables, start: Floats, rows: int) -> DualQP:
    bounds, labels = np.array([0, len(start)]), np.zeros(rows, np.int64)
    return DualQP(formulation, variables, start, bounds, labels)


def _pair_rows(
    labels: Indices, classes: int, weights: Floats, pairs: Indices | None = None
) -> tuple[Indices, Floats, Indices]:
    """Return the rows of every pair of classes one after another, their signs and the bounds."""
    rows = weights.nonzero()[0]
    rows = rows[order_of(labels[rows])]
    counts = np.bincount(labels[rows], minlength=classes)
    sides = (class_pairs(classes) if pairs is None else pairs).ravel()
    sizes = counts[sides]
    ends = sizes.cumsum()
    places = ranges(counts.cumsum()[sides] - sizes, sizes)
    signs = np.ones(len(sides))
    signs[1::2] = -1
    return rows[places], signs.repeat(sizes), np.concatenate([[0], ends[1::2]])

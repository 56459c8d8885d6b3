"""A start from an earlier fit, whose rows may since have been added to, removed or reordered.

Rows are known by a hash of their values. If the kernel is the same, the earlier `Kβ` still holds
for the rows that stay, and only the entries of the new and the removed rows are computed.
"""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.run import Run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.request import Request
from dualgap.problems.hashing import row_keys
from dualgap.problems.kernel.changes import add_changes
from dualgap.problems.kernel.layout import from_model
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.kernel.qp import Dual, DualQP


class Remembered(NamedTuple):
    """A fit's `model`, and its variables' keys, subproblems, places among its vectors and dual."""

    model: KernelModel
    keys: Indices
    owners: Indices
    vectors: Indices
    dual: Dual

    @classmethod
    def of(cls, model: KernelModel, qp: DualQP, keys: Indices, dual: Dual) -> "Remembered":
        """Return what a later fit needs, given the `variable_keys`."""
        vectors = np.full(len(qp.labels), -1)
        vectors[model.support] = np.arange(len(model.support))
        return cls(model, keys, qp.owners, vectors[qp.variables.rows], dual)


def variable_keys(qp: DualQP, X: Rows) -> Indices:
    """Return a hash of each variable's row, subproblem and side."""
    sides = 2 * qp.owners + (qp.variables.high > 0)
    return row_keys(X, qp.labels, 0)[qp.variables.rows] + sides.astype(np.uint64)


def resumed(
    earlier: Remembered,
    qp: DualQP,
    keys: Indices,
    kernel: Kernel,
    operator: KernelOperator,
    run: Run,
) -> Dual | None:
    """Return the earlier β on the variables of `qp`, with its outputs. None if they are no use."""
    if kernel != earlier.model.kernel or not isinstance(operator, PointsOperator):
        return None
    places = _places(keys, earlier.keys)
    is_removed = earlier.dual.beta != 0
    is_removed[places[places >= 0]] = False
    removed, added = np.flatnonzero(is_removed), np.flatnonzero(places < 0)
    is_small = 2 * len(removed) < np.count_nonzero(earlier.dual.beta) and 2 * len(added) < len(keys)
    if not is_small or earlier.vectors[removed].min(initial=0) < 0:
        return None
    dual = earlier.dual.take(places)
    if len(removed):
        bounds = earlier.owners[removed].searchsorted(np.arange(len(qp.bounds)))
        request = Request(qp.variables.rows, np.arange(len(removed)), qp.bounds, bounds)
        vectors, weights = (
            earlier.model.vectors[earlier.vectors[removed]],
            earlier.dual.beta[removed],
        )
        values, errors = operator.matvec_with(vectors, request, weights, run)
        dual.outputs[:] -= values
        dual.errors[:] += errors + 2.0**-53 * abs(dual.outputs)
    dual.beta[added] = dual.outputs[added] = dual.errors[added] = 0
    dual.is_exact[added] = True
    add_changes(qp, dual, np.zeros(len(keys)), added, operator, np.inf, run)
    factors = qp.sum_factors(dual.beta)  # for a small change, keep the bounded at their bounds
    return dual.scaled(factors[qp.owners]) if abs(factors - 1).max() > 0.1 else dual


def beta_of(model: KernelModel, qp: DualQP, X: Rows, classes: int) -> Floats | None:
    """Return the β that `model` suggests. If most of its vectors are gone, go by their places."""
    support = model.support
    if model.vectors.shape == (len(support), X.shape[1]):
        keys = row_keys(model.vectors, model.vector_classes, 0)
        found = _places(keys, row_keys(X, qp.labels, 0))
        support = found if 2 * np.count_nonzero(found >= 0) > len(found) else support
    if support.max(initial=0) >= len(qp.labels):
        return None
    is_kept = support >= 0
    beta, _ = from_model(
        qp, support[is_kept], model.dual_coef[:, is_kept], model.intercept, classes
    )
    return beta * qp.sum_factors(beta)[qp.owners]


def _places(keys: Indices, others: Indices) -> Indices:
    """Return where each key is among the `others`, or −1. Equal keys get places of their own."""
    order, other_order = keys.argsort(), others.argsort()
    keys, others = keys[order], others[other_order]
    turns = others.searchsorted(keys) + np.arange(len(keys)) - keys.searchsorted(keys)
    is_found = (turns < len(others)) & (others.take(turns, mode="clip") == keys)
    places = np.full(len(keys), -1)
    places[order[is_found]] = other_order[turns[is_found]]
    return places

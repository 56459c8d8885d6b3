"""The objective of `HingeClassifier`, as a plain function."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError
from dualgap.estimators.inputs import check_weights
from dualgap.estimators.parameters import NON_NEGATIVE, NONE, check_values, number, one_of
from dualgap.problems.linear.multiclass_hinge import hinge_gradient, hinge_terms
from dualgap.problems.linear.penalty import Penalty

OBJECTIVE_RULES = {
    "reg": NON_NEGATIVE,
    "delta": NON_NEGATIVE,
    "penalty": one_of("l2", "l1", "elasticnet") | NONE,
    "l1_ratio": number(lambda value: 0 <= value <= 1, "a number from 0 to 1"),
}


class HingeLoss(NamedTuple):
    """The objective, `loss = data_loss + penalty_loss`, and a subgradient of it."""

    loss: float
    data_loss: float
    penalty_loss: float
    grad_W: Floats
    grad_b: Floats


def named_penalty(name: str | None, reg: float, l1_ratio: float) -> Penalty:
    """Return `reg · R(W)`, where the L2 part of `R` is `Σ W²` with no ½."""
    shares = {"l2": (0, 1), "l1": (1, 0), "elasticnet": (l1_ratio, 1 - l1_ratio), None: (0, 0)}
    l1, l2 = shares[name]
    return Penalty(float(reg * l1), float(2 * reg * l2))


def multiclass_hinge_loss(
    W: Any,
    X: Any,
    y: Any,
    *,
    b: Any = None,
    delta: float = 1.0,
    reg: float = 0.0,
    penalty: str | None = "l2",
    l1_ratio: float = 0.5,
    sample_weight: Any = None,
) -> HingeLoss:
    """Return the regularised multiclass hinge loss of Weston and Watkins, and its gradient.

    With scores `f = W x + b`, the loss is the weighted mean over the rows of
    `Σ_{j ≠ y} max(0, f_j − f_y + delta)`, plus `reg · R(W)`. At a corner, the slope is taken as 0.

    Parameters
    ----------
    W : array-like of shape (n_classes, n_features)
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The products are in float32 if `X` is.
    y : array-like of shape (n_samples,)
        Each row's class, as an index into `W`.
    b : array-like of shape (n_classes,), optional
        The intercepts, which are not penalised.
    delta : float, default=1.0
        The margin.
    reg : float, default=0.0
        The strength of the penalty.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        `R(W)` is `Σ W²`, `Σ |W|`, `l1_ratio · Σ |W| + (1 − l1_ratio) · Σ W²`, or 0.
    l1_ratio : float, default=0.5
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    HingeLoss
        A named tuple of `loss`, `data_loss`, `penalty_loss`, `grad_W` and `grad_b`.
    """
    settings = {"reg": reg, "delta": delta, "penalty": penalty, "l1_ratio": l1_ratio}
    check_values("multiclass_hinge_loss", settings, OBJECTIVE_RULES)
    W, X, y, b = _check_arrays(W, X, y, b)
    weights = check_weights(sample_weight, len(y))
    with np.errstate(invalid="ignore", over="ignore"):
        data_loss, slopes = hinge_terms(W, b, X, y, weights / weights.sum(), delta)
    if not np.isfinite(data_loss):  # far cheaper than a look at every entry of X
        raise InputError("The scores are not finite: X, W or b holds NaN, infinity or huge values.")
    grad_W, grad_b = hinge_gradient(X, slopes)
    l1, l2, _, _ = named_penalty(penalty, reg, l1_ratio)
    penalty_loss = float(l1 * abs(W).sum() + 0.5 * l2 * np.vdot(W, W))
    grad_W = grad_W + l1 * np.sign(W) + l2 * W
    return HingeLoss(data_loss + penalty_loss, data_loss, penalty_loss, grad_W, grad_b)


def _check_arrays(W: Any, X: Any, y: Any, b: Any) -> tuple[Floats, Any, np.ndarray, Floats]:
    W, y = np.asarray(W, np.float64), np.asarray(y)
    X = X.tocsr() if sp.issparse(X) else np.asarray(X)
    if X.dtype != np.float32:
        X = X.astype(np.float64, copy=False)
    if not (W.ndim == X.ndim == 2 and W.shape[1] == X.shape[1] and X.shape[0] > 0):
        raise InputError(
            "W must be classes × features and X rows × features, with at least one row. "
            f"Got shapes {W.shape} and {X.shape}."
        )
    if y.shape != X.shape[:1]:
        raise InputError(f"y has shape {y.shape}, but X has {X.shape[0]} rows.")
    if y.dtype.kind not in "biuf" or not ((y >= 0) & (y < len(W)) & (y == np.rint(y))).all():
        raise InputError(f"y must hold row numbers of W: whole numbers from 0 to {len(W) - 1}.")
    b = np.zeros(len(W)) if b is None else np.asarray(b, np.float64)
    if b.shape != (len(W),):
        raise InputError(f"b has shape {b.shape}, but W has {len(W)} classes.")
    return W, X, y.astype(np.intp, copy=False), b

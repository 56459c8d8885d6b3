"""The usual metrics without scikit-learn's checks, which take several times as long as a small fit.

Each returns None for a case in which scikit-learn has a rule or a warning of its own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats

Metric = Callable[[Any, Any, np.ndarray, Floats | None], float | None]
"""From a model, rows, their targets and any weights."""


def _accuracy(model: Any, X: Any, y: np.ndarray, weights: Floats | None) -> float:
    is_right = model.predict(X) == y
    return int(np.count_nonzero(is_right)) / len(y) if weights is None else _mean(is_right, weights)


def _balanced_accuracy(model: Any, X: Any, y: np.ndarray, weights: Floats | None) -> float | None:
    members, is_right = y == model.classes_[:, None], model.predict(X) == y
    if weights is not None or not (members.any(axis=1).all() and members.any(axis=0).all()):
        return None
    return float(np.mean((members & is_right).sum(axis=1) / members.sum(axis=1)))


def _roc_auc(model: Any, X: Any, y: np.ndarray, weights: Floats | None) -> float | None:
    """Return the share of the pairs of a positive and a negative row that are in order."""
    if weights is not None or len(model.classes_) != 2:
        return None
    scores = model.decision_function(X)
    negatives, positives = (np.sort(scores[y == label]) for label in model.classes_)
    if not 0 < len(positives) == len(y) - len(negatives) < len(y):
        return None
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return int(below.sum()) / (2 * len(positives) * len(negatives))


def _r2(model: Any, X: Any, y: np.ndarray, weights: Floats | None) -> float | None:
    if y.dtype != np.float64 or len(y) < 2 or not np.ptp(y) > 0:
        return None
    spread = _mean((y - _mean(y, weights)) ** 2, weights)
    return 1 - _mean((y - model.predict(X)) ** 2, weights) / spread if spread > 0 else None


def _neg_squared_error(model: Any, X: Any, y: np.ndarray, weights: Floats | None) -> float | None:
    is_plain = y.dtype == np.float64 and np.isfinite(y).all()
    return -_mean((y - model.predict(X)) ** 2, weights) if is_plain else None


def _mean(values: np.ndarray, weights: Floats | None) -> float:
    return float(np.average(values, None, weights))


OF_CLASSIFIERS: dict[str | None, Metric] = {
    None: _accuracy,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "roc_auc": _roc_auc,
}
OF_REGRESSORS: dict[str | None, Metric] = {
    None: _r2,
    "r2": _r2,
    "neg_mean_squared_error": _neg_squared_error,
}

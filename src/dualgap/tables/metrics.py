"""The measures that `train --metric` names, and scikit-learn's scorers for them."""

from typing import Any

import numpy as np
from sklearn import metrics

from dualgap.core.errors import InputError
from dualgap.tables.cells import quoted
from dualgap.tables.schema import Column
from dualgap.tables.scores import rarer_class

_OF_CLASSES = "accuracy", "balanced_accuracy", "f1_macro"
_OF_TWO_CLASSES = "f1", "auc", "average_precision"
_OF_QUANTITIES = {"rmse": "neg_mean_squared_error", "mae": "neg_mean_absolute_error", "r2": "r2"}


def check_metric(metric: str, target: Column) -> None:
    """Refuse a `metric` that does not suit `target`."""
    suited: Any = _OF_QUANTITIES
    if target.categories is not None:
        suited = _OF_CLASSES + _OF_TWO_CLASSES * (len(target.categories) == 2)
    if metric not in suited:
        raise InputError(
            f"--metric {metric} does not suit the target {quoted(target.name)}; it may be "
            f"{', '.join(suited)}."
        )


def scorer(metric: str | None, estimator: Any, target: Column, y: np.ndarray) -> Any:
    """Return what a search should maximise. By default, that is what `estimator` aims at."""
    if target.categories is None:
        return _OF_QUANTITIES[metric or "rmse"]
    if metric == "f1":
        return metrics.make_scorer(metrics.f1_score, pos_label=_rarer(y), zero_division=0.0)
    if metric == "average_precision":
        return metrics.make_scorer(
            metrics.average_precision_score,
            response_method="decision_function",
            pos_label=_rarer(y),
        )
    is_balanced = getattr(estimator, "class_weight", None) == "balanced"
    default = "balanced_accuracy" if is_balanced else "accuracy"
    return "roc_auc" if metric == "auc" else metric or default


def needs_both_classes(metric: str | None) -> bool:
    """Tell whether `metric` is undefined on rows of one class."""
    return metric in _OF_TWO_CLASSES


def _rarer(y: np.ndarray) -> int:
    return rarer_class(np.bincount(y))

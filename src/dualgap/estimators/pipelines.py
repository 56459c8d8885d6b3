"""The estimator inside a search or a Pipeline, and the steps before it."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers of a fitted `model`, in order, and the estimator after them."""
    check_is_fitted(model)
    *transformers, estimator = _steps(model)
    return transformers, estimator


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _steps(step)]
    return [] if model is None or isinstance(model, str) else [model]  # "passthrough"

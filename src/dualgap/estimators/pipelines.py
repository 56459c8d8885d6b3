"""The estimator inside a search or a Pipeline, and the steps before it."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dualgap.core.errors import InputError
from dualgap.estimators.base import Estimator


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers of a fitted `model`, in order, and the estimator after them."""
    check_is_fitted(model)
    *transformers, estimator = _steps(model)
    return transformers, estimator


def check_ours(estimator: Any) -> None:
    """Refuse anything but one of our SVMs."""
    if not isinstance(estimator, Estimator):
        cure = " Pass its estimator, and rows from its transform." * hasattr(estimator, "parts")
        raise InputError(f"{type(estimator).__name__} is not one of dualgap's estimators.{cure}")


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _steps(step)]
    return [] if model is None or isinstance(model, str) else [model]  # "passthrough"

"""scikit-learn's mixins, with a `score` that also takes Dask's and other devices' arrays."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from dualgap.estimators.deferred import aligned, computed


class Classifier(ClassifierMixin):
    """An estimator that is scored by its accuracy."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of the rows of `X` whose predicted class is their `y`."""
        y, predicted, weights = _predictions(self, X, y, sample_weight)
        return accuracy_score(y, predicted, sample_weight=weights)


class Regressor(RegressorMixin):
    """An estimator that is scored by R²."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted R² of the predictions for `X`, against `y`."""
        y, predicted, weights = _predictions(self, X, y, sample_weight)
        return r2_score(y, predicted, sample_weight=weights)


def has_probabilities(classifier: Any) -> bool:
    """Say why a classifier has no `predict_proba`, as `available_if` asks, or return True."""
    if classifier.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


def _predictions(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, ...]:
    """Return `y`, the predictions and the weights, in local memory."""
    X, y, sample_weight = aligned(X, y, sample_weight)
    y, sample_weight = (
        each.to_dask_array() if hasattr(each, "to_dask_array") else each
        for each in (y, sample_weight)
    )
    return computed(y, estimator.predict(X), sample_weight)

"""Classifying by the highest score."""

from typing import Any, ClassVar

import numpy as np

from dualgap.core.arrays import Floats, Rows
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import deferred_on_dask
from dualgap.estimators.mixins import Classifier


class ScoreClassifier(Classifier, Estimator):
    """A classifier whose model gives a score to each class, or one alone for two classes."""

    fits_one_class: ClassVar = True
    """A fit in which only one class has any weight is no error: a bag may draw no rare row."""

    classes_: np.ndarray

    def _scores(self, X: Rows) -> Floats:
        return self.model_.scores(X)

    @deferred_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Return each class's score, or with two classes the lead of `classes_[1]`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
        """
        scores = self._scores(self._rows_to_predict(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @deferred_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        scores = self.decision_function(X)
        return np.take(self.classes_, winners(scores))


def winners(scores: Floats) -> np.ndarray:
    """Return each row's class, as an index, from its score or its scores."""
    return scores.ravel() > 0 if scores.shape[1:] in ((), (1,)) else scores.argmax(axis=1)

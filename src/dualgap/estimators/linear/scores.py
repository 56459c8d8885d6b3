"""Classifying by the highest score."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import warn
from dualgap.core.run import Run
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.inputs import class_weights
from dualgap.estimators.linear.calibration import folds_in_memory, folds_on_shards, held_out_scores
from dualgap.estimators.mixins import Classifier, has_probabilities
from dualgap.estimators.parameters import seed_of
from dualgap.problems.calibration.softmax import fit_softmax


class ScoreClassifier(Classifier, Estimator):
    """A classifier whose model gives a score to each class, or one alone for two classes.

    The next base class fits the model, and has `_scores` and `_refit`.
    """

    fits_one_class: ClassVar = True
    """A fit in which only one class has any weight is no error: a bag may draw no rare row."""

    classes_: np.ndarray

    def fit_data(self, data: Data, run: Run) -> None:
        super().fit_data(data, run)
        self._calibrate(data, folds_in_memory, run)

    def fit_shards(self, data: Data, run: Run) -> None:
        """Fit to rows on a cluster: `data` is their summary from `estimators.sharded`."""
        # A fit replaces the blocks of its shards, and the folds need them as they were.
        shards = copy.copy(data.X) if self.probability else data.X
        super().fit_shards(replace(data, X=shards), run)
        self._calibrate(data, folds_on_shards, run)

    def _calibrate(self, data: Data, cut: Callable[..., Iterator], run: Run) -> None:
        self.__dict__.pop("calibration_", None)
        if not self.probability:
            return
        refit = self._refit(data, replace(run, report=Run.report))
        held_out = held_out_scores(cut(data, refit, seed_of(self.random_state)), len(data.classes))
        is_tilted = np.ptp(class_weights(self.class_weight, data)) > 0
        self.adopt(calibration_=fit_softmax(*held_out, is_levelled=not is_tilted))
        if run.out_of_time():
            warn(
                f"time_limit={self.time_limit} cut the calibration short, so the probabilities may "
                "be too confident. Raise time_limit."
            )

    @follows_rows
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

    @follows_rows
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

    @available_if(has_probabilities)
    @follows_rows
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability.

        The predicted class is the most probable one, unless `class_weight` tilts the prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        rows = self._rows_to_predict(X)
        if "calibration_" not in vars(self):
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        return self.calibration_.probabilities(self._scores(rows))

    @available_if(has_probabilities)
    @follows_rows
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


def winners(scores: Floats) -> np.ndarray:
    """Return each row's class, as an index, from its score or its scores."""
    return scores.ravel() > 0 if scores.shape[1:] in ((), (1,)) else scores.argmax(axis=1)

"""One model for each class, label or target."""

from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import multiclass, multioutput
from sklearn.base import is_classifier, is_regressor
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from dualgap.core.arrays import Floats
from dualgap.core.errors import warn
from dualgap.engine.job import Sample
from dualgap.engine.plan import Fit
from dualgap.meta.outputs import Outputs
from dualgap.meta.training import Column, fit_outputs, shared_fit
from dualgap.problems.certificate import Certificate


class _SharedOutputs:
    """A fit that shared its work has `outputs_`, and makes `estimators_` only if asked for them."""

    estimator: Any
    n_jobs: int | None

    def __getattr__(self, name: str) -> Any:
        if name == "estimators_" and self._outputs:
            return self._outputs.estimators
        if name == "certificate_" and self._outputs:
            return Certificate.join([part.certificate_ for part in self._outputs.fitted.values()])
        return object.__getattribute__(self, name)

    @property
    def _outputs(self) -> Outputs | None:
        return None if "estimators_" in vars(self) else vars(self).get("outputs_")

    def _forget(self) -> None:
        for name in ("outputs_", "estimators_", "n_features_in_", "feature_names_in_"):
            vars(self).pop(name, None)

    def _fit_columns(self, fit: Fit, sample: Sample, columns: list[Column], verbose: int) -> Self:
        outputs = fit_outputs(self.estimator, fit, sample, columns, self.n_jobs, verbose)
        self.outputs_ = outputs
        reader = outputs.head[0][1] if outputs.head else outputs.first
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(reader, name):
                setattr(self, name, getattr(reader, name))
        return self


def _has(method: str) -> Any:
    """Offer `method` if the estimators have it."""

    def check(model: "OneVsRestClassifier") -> bool:
        if model._outputs:
            return bool(getattr(model._outputs.first, method))
        return bool(getattr(super(OneVsRestClassifier, model), method))

    return available_if(check)


class OneVsRestClassifier(_SharedOutputs, multiclass.OneVsRestClassifier):
    """scikit-learn's `OneVsRestClassifier`, which shares work between the classes or labels.

    Around dualgap's classifiers, the rows are checked once and all labels read one kernel matrix.
    The model holds each support vector once, and predicts every label in one pass. A Pipeline's
    earlier steps are fitted once if they are known not to look at `y`. Any other estimator gets
    scikit-learn's loop.

    Parameters
    ----------
    estimator : estimator
    n_jobs : int, optional
        Threads. The default is that of `estimator`.
    verbose : int, default=0
        Show a progress bar with the time left.

    Attributes
    ----------
    certificate_ : Certificate
        It has one problem for each label that varies.
    estimators_, classes_, label_binarizer_, multilabel_, n_classes_
        As in scikit-learn. Changing one of the `estimators_` does not change the predictions.

    Examples
    --------
    >>> from dualgap import SVC, OneVsRestClassifier
    >>> labels = [[1, 0], [1, 1], [0, 1], [0, 0]]
    >>> model = OneVsRestClassifier(SVC(C=10)).fit([[0], [1], [2], [3]], labels)
    >>> model.predict([[1]]).tolist(), model.certificate_.status
    ([[1, 1]], 'optimal')
    """

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Fit each class against the rest. `y` has a class per row, or a 0 or 1 per label."""
        self._validate_params()
        self._forget()
        sample = Sample(X, None, {})
        if fit_params or not (fit := shared_fit(self.estimator, sample)):
            return super().fit(X, y, **fit_params)
        binarizer = LabelBinarizer(sparse_output=True)
        labels = sp.csr_array(binarizer.fit_transform(y).T)
        counts = labels.sum(axis=1)
        varies = (counts > 0) & (counts < labels.shape[1])
        if not (is_classifier(self.estimator) and varies.any()):
            return super().fit(X, y)
        for k in np.flatnonzero(~varies):
            label = f"{'' if counts[k] else 'not '}{binarizer.classes_[k]}"
            warn(f"Label {label} is present in all training examples.")
        columns: list[Column] = [
            partial(_indicator, labels, k) if varies[k] else int(counts[k] > 0)
            for k in range(len(counts))
        ]
        self._fit_columns(fit, sample, columns, self.verbose)
        self.label_binarizer_, self.classes_ = binarizer, binarizer.classes_
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's class, or its labels in the form that `y` had."""
        if not self._outputs:
            return super().predict(X)
        values = self._outputs.values(X, self.n_jobs)
        if self.label_binarizer_.y_type_ == "multiclass":
            return self.classes_[values.argmax(axis=1)]
        # scikit-learn takes every label's threshold from the first, and a constant's is 0.5.
        is_chosen = values > (0 if 0 in self._outputs.fitted else 0.5)
        return self.label_binarizer_.inverse_transform(sp.csc_array(is_chosen, dtype=int))

    @_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """Return each row's score for each class or label. Two classes have one score."""
        if not self._outputs:
            return super().decision_function(X)
        values = self._outputs.values(X, self.n_jobs)
        return values[:, 0] if values.shape[1] == 1 else values

    @_has("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability for each class or label. Those of classes add up to 1."""
        if not self._outputs:
            return super().predict_proba(X)
        chances = self._outputs.probabilities(X, self.n_jobs)
        chances = np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances
        totals = 1.0 if self.multilabel_ else chances.sum(axis=1, keepdims=True)
        return np.divide(chances, totals, out=chances, where=totals != 0)


class MultiOutputRegressor(_SharedOutputs, multioutput.MultiOutputRegressor):
    """scikit-learn's `MultiOutputRegressor`, which shares work as `OneVsRestClassifier` does.

    Parameters
    ----------
    estimator : estimator
    n_jobs : int, optional
        Threads. The default is that of `estimator`.

    Attributes
    ----------
    certificate_ : Certificate
        It has one problem for each target.
    estimators_ : list
        As in scikit-learn. Changing one of them does not change the predictions.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit each column of `y`."""
        self._validate_params()
        self._forget()
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        sample = Sample(X, None, weights | fit_params)
        if (fit := shared_fit(self.estimator, sample)) and is_regressor(self.estimator):
            y = validate_data(self, y=y, multi_output=True)
            if type(y) is np.ndarray and y.ndim == 2 and y.dtype.kind in "biuf":
                return self._fit_columns(fit, sample, [column.copy for column in y.T], verbose=0)
        return super().fit(X, y, sample_weight, **fit_params)

    def predict(self, X: Any) -> Floats:
        """Return the targets of each row."""
        return self._outputs.values(X, self.n_jobs) if self._outputs else super().predict(X)


def _indicator(labels: sp.csr_array, label: int) -> np.ndarray:
    own = slice(*labels.indptr[label : label + 2])
    return np.bincount(labels.indices[own], labels.data[own], labels.shape[1]).astype(np.int64)

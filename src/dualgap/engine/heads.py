"""What a Pipeline's earlier steps, its head, or any other wrapper make of the rows."""

from typing import Any, NoReturn

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from dualgap.core.arrays import Floats, Indices
from dualgap.core.errors import ParameterError
from dualgap.engine.job import Sample
from dualgap.estimators.base import Estimator

_STEPS_THAT_IGNORE_Y = {  # scikit-learn's, by name: importing them all would slow a first run
    *("CountVectorizer", "HashingVectorizer", "TfidfTransformer", "TfidfVectorizer"),
    *("KernelPCA", "PCA", "TruncatedSVD", "VarianceThreshold"),
    *("FunctionTransformer", "OneHotEncoder", "SimpleImputer"),
    *("MaxAbsScaler", "MinMaxScaler", "Normalizer", "RobustScaler", "StandardScaler"),
}


class _Reached(BaseException):
    """Carries a `Sample` out through the wrappers, which may catch an `Exception`."""


class _Probe(BaseEstimator):
    """Takes the place of `estimator`, and hands back what it is given.

    The wrappers run their own `fit` and `predict`, so nothing of those is restated here.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> NoReturn:
        raise _Reached(Sample(X, y, {"sample_weight": sample_weight}))

    def predict(self, X: Any) -> Any:
        return X

    decision_function = predict

    def __sklearn_clone__(self) -> "_Probe":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def sample_reaching(wrapper: Any, name: str, sample: Sample) -> Sample:
    """Return what `wrapper`, fitted to `sample`, first passes to its estimator called `name`."""
    probe = _Probe(wrapper.get_params()[name])
    return _fit_until_probe(clone(wrapper).set_params(**{name: probe}), sample)


def _fit_until_probe(wrapper: Any, sample: Sample) -> Sample:
    try:
        wrapper.fit(sample.X, sample.y, **sample.params)
    except _Reached as reached:
        return reached.args[0]
    raise ParameterError(f"{type(wrapper).__name__} did not fit the estimator that it holds.")


class Head:
    """The earlier steps of the Pipeline `template`, once `fit_transform` has fitted them."""

    def __init__(self, template: Pipeline) -> None:
        *steps, (name, final) = template.steps
        self.options = template.get_params(deep=False)
        self.pipeline = self._with_steps([*clone(steps, safe=False), (name, _Probe(final))])

    def fit_transform(self, sample: Sample) -> Any:
        """Fit the steps, and return the rows that the final estimator would be fitted to."""
        return _fit_until_probe(self.pipeline, sample).X

    def transform(self, X: Any) -> Any:
        """Return the rows that the final estimator would predict."""
        return self.pipeline.predict(X)

    def ending_in(self, estimator: Any) -> Pipeline:
        """Return the Pipeline of these steps and a fitted `estimator`."""
        *steps, (name, _) = self.pipeline.steps
        return self._with_steps([*steps, (name, estimator)])

    def _with_steps(self, steps: list[tuple[str, Any]]) -> Pipeline:
        return Pipeline(**self.options | {"steps": steps})


def as_fitted(estimator: Estimator, checker: Estimator, head: Head | None) -> Any:
    """Return what `fit` would have left, given the `checker` that saw the columns' names."""
    if hasattr(checker, "feature_names_in_"):
        estimator.adopt(feature_names_in_=checker.feature_names_in_)
    return estimator if head is None else head.ending_in(estimator)


def ignores_targets(template: Any) -> bool:
    """Tell whether the head of `template` is known to learn nothing from `y`."""
    steps = template.steps[:-1] if type(template) is Pipeline else []
    kinds = {type(step) for _, step in steps} - {str}  # "passthrough"
    return all(
        kind.__module__.startswith("sklearn.") and kind.__name__ in _STEPS_THAT_IGNORE_Y
        for kind in kinds
    )


def only_standardises(template: Any) -> bool:
    """Tell whether the head of `template` is one `StandardScaler`, with its defaults."""
    if type(template) is not Pipeline or len(template.steps) != 2 or template.verbose:
        return False
    step = template.steps[0][1]
    return type(step) is preprocessing.StandardScaler and step.with_mean is step.with_std is True


def standardised(X: Floats, train: Indices) -> Floats:
    """Return `X` as a `StandardScaler` that was fitted to the rows `train` would transform it.

    That is the usual head of an SVM, and its checks take several times as long as a small fit.
    """
    deviations = X.take(train, axis=0).astype(np.float64, copy=False)
    mean = np.einsum("ij->j", deviations) / len(train)
    deviations -= mean
    variance = np.einsum("ij,ij->j", deviations, deviations) / len(train)
    rounding = len(train) * np.finfo(np.float64).eps
    is_constant = variance <= rounding * variance + (rounding * mean) ** 2
    centred = X - mean.astype(X.dtype)
    centred /= np.where(is_constant, 1, np.sqrt(variance)).astype(X.dtype)
    return centred

"""scikit-learn's scorers, as a reader of the engine's fits."""

from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin

from dualgap.core.arrays import Floats
from dualgap.engine.job import Subset, take
from dualgap.engine.trials import describe

Score = float | dict[str, float]


class Scores(NamedTuple):
    """A fit's score on each kind of subset, and the errors that stand behind any `error_score`."""

    by_kind: dict[str, Score]
    errors: list[str]


class Scoring:
    """Scores each fit with `scorer`, which is what scikit-learn makes of the argument `scoring`.

    Attributes
    ----------
    weights : for every row of the sample, if the scorer is to get them
    error_score : what an error in the scorer counts as, or "raise"
    """

    def __init__(
        self,
        scoring: Any,
        scorer: Callable[..., Any],
        weights: Any = None,
        error_score: float | str = "raise",
        with_train: bool = False,
    ) -> None:
        self.scorer, self.weights, self.error_score = scorer, weights, error_score
        self.kinds: tuple[str, ...] = ("test", "train") if with_train else ("test",)
        self.methods = frozenset({"predict"}) if scoring is None else _methods_read(scorer)
        self.is_accuracy = scoring is None or scoring == "accuracy"

    def read(self, model: Any, subsets: Mapping[str, Subset]) -> Scores:
        """Return the scores of `model`."""
        scores = Scores({}, [])
        for kind, subset in subsets.items():
            try:
                value = self._score(model, subset)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                value = self.error_score
                scores.errors.append(describe(error))
            if isinstance(value, dict):
                value = {name: self._number(each, scores) for name, each in value.items()}
            scores.by_kind[kind] = value if isinstance(value, dict) else self._number(value, scores)
        return scores

    def _score(self, model: Any, subset: Subset) -> Any:
        weights = take(self.weights, subset.rows)
        if self.is_accuracy and isinstance(model, ClassifierMixin):
            return _accuracy(subset.y, model.predict(subset.X), weights)
        arguments = (subset.X,) if subset.y is None else (subset.X, subset.y)
        return self.scorer(
            model, *arguments, **{} if weights is None else {"sample_weight": weights}
        )

    def _number(self, value: Any, scores: Scores) -> float:
        if isinstance(value, str) and metrics_of(self.scorer):  # how these report an error
            scores.errors.append(value.strip().splitlines()[-1])
            value = self.error_score
        value = value.item() if hasattr(value, "item") else value
        if not isinstance(value, Number):
            raise ValueError(f"scoring must return a number. Got {value!r} from {self.scorer!r}.")
        return value  # type: ignore[return-value]


def metrics_of(scorer: Any) -> dict[str, Any]:
    """Return the scorers that scikit-learn's scorer of several metrics holds; otherwise none."""
    return getattr(scorer, "_scorers", {})


def _methods_read(scorer: Any) -> frozenset[str] | None:
    """Return the methods that `scorer` may call, or None unless it is wholly scikit-learn's."""
    methods: set[str] = set()
    for each in metrics_of(scorer).values() or [scorer]:
        parts = type(each), getattr(each, "_score_func", None)
        if not all(getattr(part, "__module__", "").startswith("sklearn.") for part in parts):
            return None
        methods.update(np.ravel(each._response_method).tolist())
    return frozenset(methods)


def _accuracy(y: np.ndarray, predicted: np.ndarray, weights: Floats | None) -> float:
    """Do what `accuracy_score` does after its checks, which outweigh a small fit."""
    right = predicted == np.ravel(y)
    return np.count_nonzero(right) / len(y) if weights is None else np.average(right, None, weights)

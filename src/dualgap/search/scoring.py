"""scikit-learn's scorers, as a reader of the engine's fits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from dualgap.core.errors import ParameterError
from dualgap.engine.job import Subset, take
from dualgap.engine.trials import describe
from dualgap.search.metrics import OF_CLASSIFIERS, OF_REGRESSORS

Score = float | dict[str, float]


class Scores(NamedTuple):
    """A fit's score on each kind of subset, and the errors that stand behind any `error_score`."""

    by_kind: dict[str, Score]
    errors: list[str]
    model: Any = None  # if it was asked for


@dataclass
class Scoring:
    """Scores each fit with `scorer`, which is what scikit-learn makes of the argument `scoring`.

    Attributes
    ----------
    weights : for every row of the sample, if the scorer is to get them
    error_score : what an error in the scorer counts as, or "raise"
    is_single : whether the scorer must return one number, and not several by name
    """

    scoring: Any
    scorer: Callable[..., Any]
    weights: Any = None
    error_score: float | str = "raise"
    with_train: bool = False
    with_model: bool = False
    is_single: bool = False

    def __post_init__(self) -> None:
        self.kinds: tuple[str, ...] = ("test", "train") if self.with_train else ("test",)
        self.name = self.scoring if isinstance(self.scoring, str | None) else ""
        self.methods = frozenset({"predict"}) if self.name is None else _methods_read(self.scorer)
        if self.with_model:
            self.methods = None

    def read(self, model: Any, subsets: Mapping[str, Subset]) -> Scores:
        """Return the scores of `model`."""
        scores = Scores({}, [], model if self.with_model else None)
        for kind, subset in subsets.items():
            try:
                value = self._score(model, subset)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                value = self.error_score
                scores.errors.append(describe(error))
            if isinstance(value, dict) and not self.is_single:
                value = {name: self._number(each, scores) for name, each in value.items()}
            elif type(value) is not float:
                value = self._number(value, scores)
            scores.by_kind[kind] = value
        return scores

    def _score(self, model: Any, subset: Subset) -> Any:
        weights = take(self.weights, subset.rows)
        is_regressor, y = isinstance(model, RegressorMixin), subset.y
        metric = (OF_REGRESSORS if is_regressor else OF_CLASSIFIERS).get(self.name)
        if metric and (is_regressor or isinstance(model, ClassifierMixin)):
            y = y if type(y) is np.ndarray and y.ndim == 1 else np.ravel(y)
            if (score := metric(model, subset.X, y, weights)) is not None:
                return score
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


def make_scoring(
    estimator: Any,
    scoring: Any,
    error_score: float | str,
    with_train: bool = False,
    with_model: bool = False,
    is_single: bool = False,
) -> Scoring:
    """Return the reader for the arguments of a cross-validation."""
    if error_score != "raise" and not isinstance(error_score, Real):
        raise ParameterError(f'error_score must be a number or "raise". Got {error_score!r}.')
    if is_single and isinstance(scoring, list | tuple | set | dict):
        raise ParameterError("scoring must be one metric here. For several, use cross_validate.")
    if scoring is None and hasattr(estimator, "score"):
        scorer = own_score  # `check_scoring` takes a tenth of a small cross-validation
    else:
        scorer = check_scoring(estimator, scoring, raise_exc=error_score == "raise")
    return Scoring(scoring, scorer, None, error_score, with_train, with_model, is_single)


def own_score(model: Any, *arguments: Any) -> float:
    """Score `model` as it scores itself."""
    return model.score(*arguments)


def metrics_of(scorer: Any) -> dict[str, Any]:
    """Return the scorers that scikit-learn's scorer of several metrics holds; otherwise none."""
    return getattr(scorer, "_scorers", {})


def _methods_read(scorer: Any) -> frozenset[str] | None:
    """Return the methods that `scorer` prefers, or None unless it is wholly scikit-learn's."""
    methods: set[str] = set()
    for each in metrics_of(scorer).values() or [scorer]:
        parts = type(each), getattr(each, "_score_func", None)
        if not all(getattr(part, "__module__", "").startswith("sklearn.") for part in parts):
            return None
        preferred = each._response_method
        methods.add(preferred if isinstance(preferred, str) else preferred[0])
    return frozenset(methods)

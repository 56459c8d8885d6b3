"""Fitting a table's model, and scoring it on rows that took no part in any step of the fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.estimators.kernel.classifiers import InseparableClassesError
from dualgap.tables.cells import quoted
from dualgap.tables.dataset import Dataset
from dualgap.tables.encoder import Encoder, mean_and_scale
from dualgap.tables.folds import FOLDS, folds
from dualgap.tables.metrics import needs_both_classes, scorer
from dualgap.tables.model import BaseTableModel, Head, of_heads
from dualgap.tables.schema import Column
from dualgap.tables.scores import Scores

MAX_ROWS_TO_CROSS_VALIDATE = 5000
MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH = 500


@dataclass(frozen=True)
class Recipe:
    """How to make a model of a `Dataset`, with one of the `estimators` for each of its targets.

    With `tune`, their parameters are those that score best by `metric`.
    """

    estimators: Sequence[Any]
    tune: bool = False
    metric: str | None = None
    seed: int = 0

    def fit(self, data: Dataset) -> BaseTableModel:
        """Return the model of these rows. It lacks any target that has one value in them."""
        encoder = Encoder.suited_to(data.features).fit(data.X)
        X = encoder.transform(data.X)
        heads = []
        for target, y, estimator in zip(data.targets, data.ys, self.estimators, strict=True):
            if data.finds_anomalies:
                heads.append(Head(target, clone(estimator).fit(X)))
            elif np.ptp(y) > 0:
                heads.append(self._fit_head(data, X, target, y, clone(estimator)))
        return of_heads(data.features, encoder, heads)

    def evaluate(self, data: Dataset, tell: Callable[[str], None]) -> dict[str, Any]:
        """Return the held-out scores of the recipe, and of the commonest class or the mean."""
        limit = MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH if self.tune else MAX_ROWS_TO_CROSS_VALIDATE
        splits = folds(data.ys[0], FOLDS, self.seed, data.groups)
        chosen = list(islice(splits, FOLDS if len(data) <= limit else 1))
        score, baseline = Scores(data.targets), Scores(data.targets)
        for k, (train, test) in enumerate(chosen):
            tell(f"Scoring on held-out rows: fit {k + 1} of {len(chosen)}")
            ys = [y[test] for y in data.ys]
            predictions = [
                np.full(len(test), _best_constant(target, y[train]))
                for target, y in zip(data.targets, data.ys, strict=True)
            ]
            rankings: list[Floats | None] = [
                np.zeros(len(test)) if len(target.categories or ()) == 2 else None
                for target in data.targets
            ]
            baseline.add(ys, predictions, rankings, k)
            if data.finds_anomalies or any(np.ptp(y[train]) > 0 for y in data.ys):
                model = self.fit(data.select(train))
                X = model.encode(data.select(test).X)
                for part in model.parts:
                    j = data.targets.index(part.target)
                    predictions[j] = _predict(part, X)
                    rankings[j] = part.estimator.decision_function(X) if part.is_binary else None
            score.add(ys, predictions, rankings, k)
        return {
            "folds": len(chosen),
            "rows": score.rows,
            "by_group": data.groups is not None,
            "metric": self.metric,
            "score": score.summary(),
            "baseline": baseline.summary(),
        }

    def _fit_head(
        self, data: Dataset, X: Rows, target: Column, y: np.ndarray, estimator: Any
    ) -> Head:
        offset, scale = 0.0, 1.0
        if target.categories is None:
            offset, scale = map(float, mean_and_scale(y))
            y = (y - offset) / scale
        if self.tune and (splits := self._search_folds(y, data.groups)):
            estimator.set_params(**self._search(data, target, y, estimator, splits))
        try:
            return Head(target, estimator.fit(X, y), offset, scale)
        except InseparableClassesError as error:  # the estimator knows only their numbers
            names = target.categories or ()
            raise InseparableClassesError(*(quoted(names[int(k)]) for k in error.args)) from None

    def _search_folds(self, y: np.ndarray, groups: Indices | None) -> list[tuple[Indices, Indices]]:
        """Return the folds on which a model can be fitted and scored."""
        return [
            (train, test)
            for train, test in folds(y, FOLDS, self.seed, groups)
            if np.ptp(y[train]) > 0 and (np.ptp(y[test]) > 0 or not needs_both_classes(self.metric))
        ]

    def _search(
        self, data: Dataset, target: Column, y: np.ndarray, estimator: Any, splits: Any
    ) -> dict[str, Any]:
        """Return the best parameters. Each fold learns its own preprocessing."""
        from dualgap.search import GridSearchCV

        steps = Pipeline([("encoder", Encoder.suited_to(data.features)), ("svm", estimator)])
        scoring = scorer(self.metric, estimator, target, y)
        search = GridSearchCV(steps, "auto", scoring=scoring, cv=splits, refit=False).fit(data.X, y)
        return {name.removeprefix("svm__"): value for name, value in search.best_params_.items()}


def _best_constant(target: Column, y: np.ndarray) -> Any:
    return y.mean() if target.categories is None else np.bincount(y[y >= 0], minlength=1).argmax()


def _predict(part: Any, X: Rows) -> np.ndarray:
    """Return codes or values. A fold may lack classes, so its `classes_` are the codes."""
    classifies = hasattr(part.estimator, "classes_")
    return part.estimator.predict(X) if classifies else part.predict_encoded(X)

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
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.cells import quoted
from dualgap.tables.dataset import Dataset
from dualgap.tables.encoder import Encoder, mean_and_scale
from dualgap.tables.folds import FOLDS, folds
from dualgap.tables.metrics import needs_both_classes, scorer
from dualgap.tables.model import Head, of_heads
from dualgap.tables.schema import Column
from dualgap.tables.scores import Scores

MAX_ROWS_TO_CROSS_VALIDATE = 5000
MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH = 500
MAX_ROWS_TO_SCORE = 250_000
"""A larger table is scored on a sample, so that it is not fitted twice."""

EncodeAll = Callable[[Dataset, Encoder], tuple[Any, Sequence[Any]]]


@dataclass(frozen=True)
class Recipe:
    """How to make a model of a `Dataset`, with one of the `estimators` for each of its targets.

    With `tune`, their parameters are those that score best by `metric`.
    """

    estimators: Sequence[Any]
    tune: bool = False
    metric: str | None = None
    seed: int = 0

    def fit(self, data: Dataset, encode_all: EncodeAll | None = None) -> BaseTableModel:
        """Return the model of these rows. It lacks any target that has one value in them.

        If `data` is only a sample, `encode_all` gives the features and targets of all rows.
        """
        encoder = Encoder.suited_to(data.features).fit(data.X)
        X, ys = encode_all(data, encoder) if encode_all else (encoder.transform(data.X), data.ys)
        if data.finds_anomalies:
            heads = [Head(data.targets[0], clone(self.estimators[0]).fit(X))]
        else:
            learnable = [k for k, y in enumerate(data.ys) if np.ptp(y) > 0]
            heads = [_fitted(self._unfitted_head(data, k), X, ys[k]) for k in learnable]
        return of_heads(data.features, encoder, heads)

    def evaluate(self, data: Dataset, tell: Callable[[str], None]) -> dict[str, Any]:
        """Return the held-out scores of the recipe, and of the commonest class or the mean."""
        if sampled := len(data) > MAX_ROWS_TO_SCORE:
            rows = np.random.default_rng(self.seed).choice(len(data), MAX_ROWS_TO_SCORE, False)
            data = data.select(np.sort(rows))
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
            "training_rows": len(chosen[0][0]),
            "sampled": sampled,
            "by_group": data.groups is not None,
            "metric": self.metric,
            "score": score.summary(),
            "baseline": baseline.summary(),
        }

    def _unfitted_head(self, data: Dataset, k: int) -> Head:
        """Return the scale and the parameters for the target `k`."""
        target, y, estimator = data.targets[k], data.ys[k], clone(self.estimators[k])
        head = Head(target, estimator)
        if target.categories is None:
            head = Head(target, estimator, *map(float, mean_and_scale(y)))
        if self.tune and (splits := self._search_folds(y, data.groups)):
            estimator.set_params(**self._search(data, target, _scaled(head, y), estimator, splits))
        return head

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


def _fitted(head: Head, X: Rows, y: Any) -> Head:
    try:
        head.estimator.fit(X, _scaled(head, y))
    except InseparableClassesError as error:  # the estimator knows only their numbers
        names = head.target.categories or ()
        raise InseparableClassesError(*(quoted(names[int(k)]) for k in error.args)) from None
    return head


def _scaled(head: Head, y: Any) -> Any:
    return (y - head.offset) / head.scale if head.target.categories is None else y


def _best_constant(target: Column, y: np.ndarray) -> Any:
    return y.mean() if target.categories is None else np.bincount(y[y >= 0], minlength=1).argmax()


def _predict(part: Any, X: Rows) -> np.ndarray:
    """Return codes or values. A fold may lack classes, so its `classes_` are the codes."""
    classifies = hasattr(part.estimator, "classes_")
    return part.estimator.predict(X) if classifies else part.predict_encoded(X)

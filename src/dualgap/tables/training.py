"""Fitting a table's model, and scoring it on rows that took no part in any step of the fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from dualgap.core.arrays import Indices, Rows
from dualgap.estimators.kernel.classifiers import InseparableClassesError
from dualgap.tables.cells import quoted
from dualgap.tables.encoder import Encoder, mean_and_scale
from dualgap.tables.model import TableModel
from dualgap.tables.schema import Column, Columns, Indexed
from dualgap.tables.scores import new_score

FOLDS = 5
MAX_ROWS_TO_CROSS_VALIDATE = 5000
MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH = 500


@dataclass(frozen=True)
class Recipe:
    """How to make a `TableModel` from the rows that `features` and `target` read."""

    features: Columns | Indexed
    target: Column
    estimator: Any
    tune: bool = False
    seed: int = 0

    def fit(self, X: Rows, y: np.ndarray) -> TableModel:
        """Return the model of these rows, with its parameters searched for if `tune` is set."""
        offset, scale = 0.0, 1.0
        if self.target.categories is None:
            offset, scale = map(float, mean_and_scale(y))
            y = (y - offset) / scale
        columns = self.features.columns if isinstance(self.features, Columns) else ()
        encoder = Encoder(tuple(k for k, c in enumerate(columns) if c.categories is not None))
        steps = Pipeline([("encoder", encoder), ("svm", clone(self.estimator))])
        splits = folds(y, FOLDS, self.seed) if self.tune else []
        if splits := [(train, test) for train, test in splits if np.ptp(y[train]) > 0]:
            from dualgap.search import GridSearchCV

            scoring = "neg_mean_squared_error" if self.target.categories is None else "accuracy"
            if getattr(self.estimator, "class_weight", None) == "balanced":
                scoring = "balanced_accuracy"
            search = GridSearchCV(steps, "auto", scoring=scoring, cv=splits)
            steps = search.fit(X, y).best_estimator_
        else:
            try:
                steps.fit(X, y)
            except InseparableClassesError as error:  # the estimator knows only their numbers
                names = self.target.categories or ()
                raise InseparableClassesError(
                    *(quoted(names[int(k)]) for k in error.args)
                ) from None
        return TableModel(self.features, self.target, steps[0], steps[1], offset, scale)

    def evaluate(self, X: Rows, y: np.ndarray, tell: Callable[[str], None]) -> dict[str, Any]:
        """Return the held-out scores of the recipe, and of the commonest class or the mean."""
        limit = MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH if self.tune else MAX_ROWS_TO_CROSS_VALIDATE
        splits = folds(y, FOLDS, self.seed)[: FOLDS if len(y) <= limit else 1]
        score, baseline = new_score(self.target), new_score(self.target)
        for k, (train, test) in enumerate(splits, 1):
            tell(f"Scoring on held-out rows: fit {k} of {len(splits)}")
            if self.target.categories is None:
                predicted = np.full(len(test), y[train].mean())
            else:
                predicted = np.full(len(test), np.bincount(y[train]).argmax())
            baseline.add(y[test], predicted)
            if np.ptp(y[train]) > 0:
                model = self.fit(X[train], y[train])
                predicted = model.estimator.predict(model.encode(X[test]))
                if self.target.categories is None:
                    predicted = predicted * model.scale + model.offset
            score.add(y[test], predicted)
        return {
            "folds": len(splits),
            "rows": score.rows,
            "score": score.summary(),
            "baseline": baseline.summary(),
        }


def folds(y: np.ndarray, count: int, seed: int = 0) -> list[tuple[Indices, Indices]]:
    """Return training and held-out rows for up to `count` folds, each with its share of all `y`.

    Unlike scikit-learn's stratified folds, these take quantities, and classes of any size.
    """
    count = min(count, len(y))
    dealt = np.empty(len(y), int)
    dealt[np.lexsort((np.random.default_rng(seed).random(len(y)), y))] = np.arange(len(y)) % count
    return [(np.flatnonzero(dealt != k), np.flatnonzero(dealt == k)) for k in range(count)]

"""What fitted estimators would say of some rows, from the functions of a stack of fits."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.run import Run
from dualgap.engine.stacked.stacks import Cells, Functions
from dualgap.engine.stacked.voting import undefeated
from dualgap.problems.kernel.builders import class_pairs
from dualgap.problems.kernel.model import class_scores, vote

_VALUES = 2**18  # computed at once


class Regressors:
    """Fits that have one function each."""

    def __init__(self, functions: Functions, classes: np.ndarray, estimator: Any, run: Run) -> None:
        self.functions, self.classes, self.estimator, self.run = functions, classes, estimator, run
        self.steps = len(functions.intercepts) // functions.qp.n_subproblems  # values of `C`

    @staticmethod
    def per_fit(classes: int) -> int:
        """Return the number of functions in one fit."""
        return 1

    def predict(self, cells: Cells) -> np.ndarray:
        """Return what `predict` would, for each `C` and cell."""
        return self._values(cells)[:, 0]

    def recorded(self, methods: frozenset[str] | None, cells: Cells) -> list[Any]:
        """Return a stand-in for the fits at each `C`, which takes slices of `cells` for `X`."""
        kind = _RecordedClassifier if len(self.classes) else _RecordedRegressor
        found = {method: getattr(self, method)(cells) for method in methods or ()}
        return [
            kind(
                {method: own[step * len(cells.rows) :] for method, own in found.items()},
                self.classes,
            )
            for step in range(self.steps)
        ]

    def _values(self, cells: Cells) -> Floats:
        return self.functions.at(cells, self.per_fit(len(self.classes)), self.run)


class OneVsRest(Regressors):
    """Classifiers with a function per class. Two classes have only the first's."""

    @staticmethod
    def per_fit(classes: int) -> int:
        return 1 if classes == 2 else classes

    def predict(self, cells: Cells) -> np.ndarray:
        is_binary = len(self.classes) == 2
        return self.classes.take(self._values(cells)[:, 0] < 0 if is_binary else self._best(cells))

    def decision_function(self, cells: Cells) -> Floats:
        """Return what `decision_function` would, for each `C` and cell."""
        return -self._values(cells)[:, 0] if len(self.classes) == 2 else self._scores(cells)

    def _best(self, cells: Cells) -> Indices:
        return self._values(cells).argmax(axis=1)

    def _scores(self, cells: Cells) -> Floats:
        return self._values(cells)


class OneVsOne(OneVsRest):
    """Classifiers with a function per pair of classes, which is positive for the first."""

    @staticmethod
    def per_fit(classes: int) -> int:
        return classes * (classes - 1) // 2

    def _best(self, cells: Cells) -> Indices:
        winners = undefeated(self.functions, len(self.classes), cells, self.run)
        if len(tied := np.flatnonzero((winners < 0).any(axis=0))):
            voted = self._map_pairwise(
                cells.take(tied), partial(vote, break_ties=self.estimator.break_ties)
            )
            winners[:, tied] = voted.reshape(self.steps, -1)
        return winners.ravel()

    def _scores(self, cells: Cells) -> Floats:
        if self.estimator.decision_function_shape == "ovo":
            return self._values(cells)
        return self._map_pairwise(cells, class_scores)

    def _map_pairwise(self, cells: Cells, function: Any) -> np.ndarray:
        classes, results = len(self.classes), []
        first, second = class_pairs(classes).T
        for span in spans(len(cells.rows), _VALUES // len(first) // self.steps):
            values = self._values(cells.take(span))
            upper = np.zeros((len(values), classes, classes))
            upper[:, first, second] = values
            found = function(upper - upper.transpose(0, 2, 1))
            results.append(found.reshape(self.steps, -1, *found.shape[1:]))
        return np.concatenate(np.concatenate(results, axis=1))


class _Recorded(BaseEstimator):
    def __init__(self, responses: dict[str, np.ndarray], classes: np.ndarray) -> None:
        self.responses, self.classes_ = responses, classes

    def predict(self, cells: slice) -> np.ndarray:
        return self.responses["predict"][cells]


class _RecordedRegressor(RegressorMixin, _Recorded):
    pass


class _RecordedClassifier(ClassifierMixin, _Recorded):
    def decision_function(self, cells: slice) -> Floats:
        return self.responses["decision_function"][cells]

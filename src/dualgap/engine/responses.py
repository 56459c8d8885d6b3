"""What fitted estimators would say of some rows, from the functions of a stack of fits."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.run import Run
from dualgap.engine.stacks import Functions
from dualgap.problems.kernel.builders import class_pairs
from dualgap.problems.kernel.model import class_scores, pair_of, vote

_VALUES = 2**18  # computed at once
_MANY_CLASSES = 12  # with fewer, computing every pair's value is sooner than looking for a winner
_CHALLENGES = 5


class Cells(NamedTuple):
    """Pairs of a fit, by its place in the stack, and a row that it is asked about."""

    fits: Indices
    rows: Indices

    def take(self, chosen: Indices | slice) -> "Cells":
        """Return the `chosen` cells."""
        return Cells(self.fits[chosen], self.rows[chosen])


class Regressors:
    """Fits that have one function each."""

    def __init__(self, functions: Functions, classes: np.ndarray, estimator: Any, run: Run) -> None:
        self.functions, self.classes, self.estimator, self.run = functions, classes, estimator, run

    @staticmethod
    def per_fit(classes: int) -> int:
        """Return the number of functions in one fit."""
        return 1

    def predict(self, cells: Cells) -> np.ndarray:
        """Return what `predict` would, for each cell."""
        return self._values(cells)[:, 0]

    def recorded(self, methods: frozenset[str], cells: Cells) -> Any:
        """Return a stand-in for the fits, whose `methods` take a slice of `cells` for `X`."""
        kind = _RecordedClassifier if len(self.classes) else _RecordedRegressor
        return kind({method: getattr(self, method)(cells) for method in methods}, self.classes)

    def _values(self, cells: Cells) -> Floats:
        count = self.per_fit(len(self.classes))
        subproblems = count * cells.fits[:, None] + np.arange(count)
        return self.functions.at(subproblems, cells.rows, self.run)


class OneVsRest(Regressors):
    """Classifiers with a function per class. Two classes have only the first's."""

    @staticmethod
    def per_fit(classes: int) -> int:
        return 1 if classes == 2 else classes

    def predict(self, cells: Cells) -> np.ndarray:
        is_binary = len(self.classes) == 2
        return self.classes.take(self._values(cells)[:, 0] < 0 if is_binary else self._best(cells))

    def decision_function(self, cells: Cells) -> Floats:
        """Return what `decision_function` would, for each cell."""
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
        """Find the class that beats all others, if there is one, from few of the pairs' values."""
        winners, unsure = np.zeros(len(cells.rows), np.int64), np.arange(len(cells.rows))
        for _ in range(_CHALLENGES if len(self.classes) >= _MANY_CLASSES else 0):
            leads = self._leads(cells.take(unsure), winners[unsure, None])
            is_beaten = leads.min(axis=1) <= 0
            unsure, challengers = unsure[is_beaten], leads.argmin(axis=1)[is_beaten]
            winners[unsure] = challengers + (challengers >= winners[unsure])
            if len(unsure) == 0:
                return winners
        ties = self.estimator.break_ties
        winners[unsure] = self._map_pairwise(cells.take(unsure), lambda each: vote(each, ties))
        return winners

    def _leads(self, cells: Cells, own: Indices) -> Floats:
        """Return by how much each cell's `own` class beats each of the others."""
        classes, others = len(self.classes), np.arange(len(self.classes) - 1)
        subproblems = self.per_fit(classes) * cells.fits[:, None] + pair_of(classes, own, others)
        values = self.functions.at(subproblems, cells.rows, self.run)
        return np.where(others >= own, values, -values)

    def _scores(self, cells: Cells) -> Floats:
        if self.estimator.decision_function_shape == "ovo":
            return self._values(cells)
        return self._map_pairwise(cells, class_scores)

    def _map_pairwise(self, cells: Cells, function: Any) -> np.ndarray:
        classes, results = len(self.classes), []
        first, second = class_pairs(classes).T
        for span in spans(len(cells.rows), _VALUES // len(first)):
            upper = np.zeros((span.stop - span.start, classes, classes))
            upper[:, first, second] = self._values(cells.take(span))
            results.append(function(upper - upper.transpose(0, 2, 1)))
        return np.concatenate(results)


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

"""Recursive feature elimination: fits that each lose the features of least weight in the last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, as_dense, spans
from dualgap.core.data import Data
from dualgap.core.run import Run
from dualgap.engine.heads import standardised
from dualgap.engine.job import Reader, Split, Subset
from dualgap.engine.plan import Fit
from dualgap.engine.stacked.forms import KernelForm, SquaredHingeForm, form_of, has_few_rows
from dualgap.engine.stacked.stacks import Cells
from dualgap.engine.walks import may_start_warm, with_time_limit
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.base import LinearEstimator
from dualgap.kernels.backends.table import TableOperator
from dualgap.kernels.functions import Kernel

_STACKED_ROWS = 1024  # of the splits that are solved at once
_FEW_FEATURES = 16  # are sooner found one by one than by sorting


@dataclass
class Elimination:
    """What became of one split, with an entry in each list for each fit.

    Attributes
    ----------
    last_fits : for each feature, the last fit that has it
    values : what the reader made of the test rows, if the split has any
    """

    last_fits: Indices
    values: list[Any] = field(default_factory=list)
    statuses: list[int] = field(default_factory=list)

    def ranking(self, fits: Any) -> Indices:
        """Return scikit-learn's ranking after each of these `fits`, in which 1 means kept."""
        ranking = np.subtract.outer(fits + 1, self.last_fits)
        return np.maximum(ranking, 1, out=ranking)


class Eliminator(NamedTuple):
    """Makes `fit` on `data` with each of the falling numbers of features in `sizes`.

    Attributes
    ----------
    y : the targets as the reader takes them
    scales : whether each split standardises the features by its own training rows
    """

    fit: Fit
    data: Data
    y: np.ndarray
    sizes: list[int]
    scales: bool
    reader: Reader
    advance: Callable[[int], None]

    def run(self, splits: list[Split], run: Run) -> list[Elimination]:
        """Eliminate on each split."""
        X, methods = self.data.X, self.reader.methods
        kind = form_of(self.fit, X, methods) if has_few_rows(X) else None

        def on_group(group: list[Split]) -> list[Elimination]:
            found = self._on_tables(kind(self.fit, X), group, run) if kind else None
            return found or [self._by_refits(split, run) for split in group]

        groups = [
            splits[own] for own in spans(len(splits), bool(kind) * _STACKED_ROWS // len(self.y))
        ]
        # A user's scorer runs on the calling thread.
        return list(chain(*(map if methods is None else run.map)(on_group, groups)))

    def _by_refits(self, split: Split, run: Run) -> Elimination:
        """Fit an estimator at each step, from the one before."""
        X, (_, train, test, _) = self._rows(split), split
        estimator = self.fit.estimator()
        estimator.warm_start = may_start_warm(estimator)
        data = check_data(estimator, X[train], self.y[train], self.data.weights[train])
        tested, features, found = X[test], np.arange(X.shape[1]), self._start()
        for step, count in self._steps():
            if not (count or len(test)):  # nothing is wanted of the last fit
                self.advance(1)
                break
            estimator.adopt(n_features_in_=len(features))
            estimator.fit_data(data, with_time_limit(estimator, run))
            found.statuses.append(int(estimator.certificate_.codes.max()))
            if len(test):
                subset = Subset(tested, self.y[test], test)
                found.values.append(self.reader.read(estimator, {"test": subset}))
            coef = np.atleast_2d(as_dense(estimator.coef_))
            weakest = _weakest(np.square(coef).sum(axis=0, keepdims=True), count)[0]
            found.last_fits[features[weakest]] = step
            kept = np.delete(np.arange(len(features)), weakest)
            features, tested, data = features[kept], tested[:, kept], _on_columns(data, kept)
            if isinstance(estimator, LinearEstimator):
                estimator.adopt(model_=replace(estimator.model_, coef=coef[:, kept]))
            self.advance(1)
        return found

    def _on_tables(
        self, form: KernelForm, splits: list[Split], run: Run
    ) -> list[Elimination] | None:
        """Solve the splits together, each on its own inner products. None if that fails."""
        (size, _), classes, count = self.data.X.shape, self.data.classes, len(splits)
        weights = self.data.weights * [np.bincount(split.train, minlength=size) for split in splits]
        y = np.broadcast_to(self.data.y, weights.shape)
        if not all(np.bincount(y[0], own, len(classes)).all() for own in weights if len(classes)):
            return None
        tables = _Tables(
            [self._rows(split) for split in splits[: count if self.scales else 1]], count
        )
        stack = form.stack(y, weights, classes).scaled(np.array([[self.fit.parameters["C"]]]))
        stack, per_fit = stack.on_own_rows(count), form.responses.per_fit(len(classes))
        ridge, tests = form.ridge(weights).ravel(), [split.test for split in splits]
        fits = np.arange(count).repeat([len(test) for test in tests])
        cells, ends = (
            Cells(fits, size * fits + np.concatenate(tests)),
            np.cumsum([0, *map(len, tests)]),
        )
        subsets = [
            {"test": Subset(slice(*ends[k : k + 2]), self.y[test], test)}
            for k, test in enumerate(tests)
        ]
        places = size * stack.qp.owners + stack.qp.variables.rows % size
        found, beta = [self._start() for _ in splits], None
        for step, weakest_count in self._steps():
            solved = form.solve(stack, Kernel("linear"), tables.operator(ridge), run, beta)
            if isinstance(form, SquaredHingeForm):
                if solved.statuses.any():  # its own solver may do better
                    return None
                solved = solved._replace(operator=tables.operator(0.0))
            beta, statuses = solved.dual.beta, solved.statuses.reshape(count, -1).max(axis=1)
            responses = form.responses(solved, classes, form.estimator, run)
            model = responses.recorded(self.reader.methods, cells)[0] if ends[-1] else None
            coefficients = np.bincount(places, beta, count * per_fit * size)
            weakest = _weakest(tables.importances(coefficients), weakest_count)
            tables.remove(weakest)
            for k, own in enumerate(found):
                own.last_fits[weakest[k]] = step
                own.statuses.append(int(statuses[k]))
                if len(tests[k]):
                    own.values.append(self.reader.read(model, subsets[k]))
            self.advance(count)
        return found

    def _rows(self, split: Split) -> Rows:
        return standardised(self.data.X, split.train) if self.scales else self.data.X

    def _start(self) -> Elimination:
        return Elimination(np.full(self.sizes[0], len(self.sizes) - 1))

    def _steps(self) -> Iterator[tuple[int, int]]:
        """Yield the number of each fit, and how many features it is the last to have."""
        return enumerate((-np.diff([*self.sizes, self.sizes[-1]])).tolist())


class _Tables:
    """The inner products of each split's remaining features, on the diagonal of one table.

    `X` has the rows for each of so many `splits`, or once for all.
    """

    def __init__(self, X: list[Floats], splits: int) -> None:
        self.X = np.array(X, np.float64)
        self.X -= self.X.mean(axis=1, keepdims=True)  # a shift moves no SVM
        _, size, features = self.X.shape
        self.table, self.splits = np.zeros((splits * size,) * 2), np.arange(splits)[:, None]
        self.blocks = np.einsum("aiaj->aij", self.table.reshape(splits, size, splits, size))
        self.removed = np.zeros((splits, features))  # infinite where a feature has gone
        self._compute()

    def operator(self, ridge: Floats | float) -> TableOperator:
        """Return the matrix with `ridge` on its diagonal, until the next call."""
        self.table.flat[:: len(self.table) + 1] = self.diagonal.ravel() + ridge
        return TableOperator.given(self.table)

    def importances(self, coefficients: np.ndarray) -> Floats:
        """Return each split's squared weights, given splits × functions × rows `coefficients`."""
        copies, size, features = self.X.shape
        w = (coefficients.reshape(copies, -1, size) @ self.X).reshape(
            len(self.splits), -1, features
        )
        return np.einsum("afj,afj->aj", w, w) + self.removed

    def remove(self, features: Indices) -> None:
        """Take some `features` from each split: an update of low rank."""
        self.removed[self.splits, features] = np.inf
        columns = self.X[self.splits % len(self.X), :, features]
        self.blocks -= columns.transpose(0, 2, 1) @ columns
        self.diagonal -= np.einsum("afi,afi->ai", columns, columns)
        if (self.diagonal < self.floor).any():
            self._compute()

    def _compute(self) -> None:
        for k, block in enumerate(self.blocks):
            kept = self.X[k % len(self.X)][:, self.removed[k] == 0]
            block[:] = kept @ kept.T
        self.diagonal = np.einsum("aii->ai", self.blocks).copy()
        self.floor = self.diagonal / 8  # below it, cancellation would cost digits


def _weakest(importances: Floats, count: int) -> Indices:
    """Return the `count` least of each row, and of equal ones the first. The rows are changed."""
    if count > _FEW_FEATURES:
        return importances.argsort(axis=1, kind="stable")[:, :count]
    weakest, rows = np.empty((len(importances), count), np.intp), np.arange(len(importances))
    for column in weakest.T:
        column[:] = importances.argmin(axis=1)
        importances[rows, column] = np.inf
    return weakest


def _on_columns(data: Data, columns: Indices) -> Data:
    X = data.X[:, columns] if sp.issparse(data.X) else data.X.take(columns, axis=1)
    return replace(data, X=X)

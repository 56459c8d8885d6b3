"""Fits on one set of rows that share their kernel matrix, and start from each other's solutions."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from dualgap.core.arrays import Indices, Rows, order_of
from dualgap.core.data import Data
from dualgap.core.run import Run
from dualgap.engine.plan import stops_early
from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.base import KernelEstimator
from dualgap.estimators.kernel.choice import choose_kernel
from dualgap.kernels.backends.table import tabulate
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.shared import SharedProducts
from dualgap.problems.kernel.qp import Dual
from dualgap.solvers.kernel.planner import table_pays
from dualgap.solvers.kernel.training import training_operator

_TINY_ROWS = 200  # whose table takes less time than a call to the operator
_CACHED_ROWS = 1000  # of a table that stays in the processor's cache
_MANY_FITS = 8  # repay a copy of a larger table in float32


def share_products(X: Rows, y: Any, estimator: Estimator) -> SharedProducts:
    """Return the inner products of the rows `X`, laid out by class if `estimator` has classes."""
    labels = np.ravel(y) if isinstance(estimator, ClassifierMixin) else np.zeros(X.shape[0])
    return SharedProducts(X, labels.argsort(kind="stable"))


def tabulated_for(
    fits: int, operator: KernelOperator, data: Data, memory: float, run: Run
) -> KernelOperator:
    """Return `operator`, computed whole if so many `fits` like that to `data` repay it."""
    classes = max(len(data.classes), 2)
    rows, subproblems = 2 * np.count_nonzero(data.weights) / classes, fits * math.comb(classes, 2)
    is_tiny = operator.size <= _TINY_ROWS and not operator.is_stored
    if not (is_tiny or table_pays(operator, subproblems, rows, memory)):
        return operator
    order = order_of(data.y) if len(data.classes) else np.arange(operator.size)
    table = tabulate(operator, order, run)
    is_large = operator.size > _CACHED_ROWS and 12 * operator.size**2 <= memory
    is_bounded = operator.has_float32 and (operator.diagonal == 1).all()
    if is_large and is_bounded and fits >= _MANY_FITS and classes == 2:
        return table.with_float32_blocks(run)
    return table


class Walker:
    """Fits estimators of one kernel on `data`, whose rows are `products.X[rows]`."""

    def __init__(
        self, data: Data, products: SharedProducts | None, rows: Indices, run: Run
    ) -> None:
        self.data, self.products, self.rows, self.run = data, products, rows, run
        self.matrix: tuple[Kernel, KernelOperator] | None = None
        self.last: Estimator | None = None
        self.dual: Dual | None = None
        self.is_repeat = False  # whether the last fit came to the same model as the one before

    def restart(self) -> None:
        """Begin a new walk: the next fit differs from the last in more than `C` or `reg`."""
        self.last, self.dual, self.is_repeat = None, None, False

    def fit(self, estimator: Estimator) -> None:
        """Fit `estimator`, from the solution of the last one if that converged."""
        last, dual = self.last, self.dual
        self.restart()
        estimator.adopt(n_features_in_=self.data.X.shape[1]).check_parameters()
        last = last if last and may_start_warm(estimator) else None
        run = with_time_limit(estimator, self.run)
        if isinstance(estimator, KernelEstimator):
            kernel, operator = self.matrix = self.matrix or self._matrix(estimator)
            growth = estimator.C / last.C if last and "C" in last.rules else 1.0
            guess = dual if last and math.isfinite(growth) else None
            self.dual = estimator.fit_operator(self.data, kernel, operator, run, guess, growth)
            self.is_repeat = guess is not None and _same_model(estimator, last)
        else:
            self._fit_warm(estimator, last, run)
        self.last = estimator if estimator.certificate_.converged else None

    def _matrix(self, estimator: KernelEstimator) -> tuple[Kernel, KernelOperator]:
        kernel = choose_kernel(estimator, self.data)
        operator = training_operator(kernel, self.data.X, self.run)
        memory = estimator.settings(self.data.X).memory
        if self.products is None:
            return kernel, operator
        return kernel, self.products.serve(operator, self.rows, memory, self.run)

    def _fit_warm(self, estimator: Any, last: Estimator | None, run: Run) -> None:
        if last is not None:
            estimator.adopt(**{k: v for k, v in vars(last).items() if k not in last.rules})
        asked, estimator.warm_start = estimator.warm_start, True
        try:
            estimator.fit_data(self.data, run)
        finally:
            estimator.warm_start = asked


def with_time_limit(estimator: Estimator, run: Run) -> Run:
    """Return `run` with the deadline of a fit of `estimator` that begins now."""
    limit = estimator.time_limit
    return run if limit is None else replace(run, deadline=time.perf_counter() + limit)


def may_start_warm(estimator: Estimator) -> bool:
    """Tell whether the fit is known to end at the same model from any start.

    A user's kernel may be indefinite, with many local optima. SGD and `max_iter` stop on the way.
    Calibration deals the support vectors into folds, so the least change to those shows.
    """
    kernel = getattr(estimator, "kernel", "linear")
    if callable(kernel) or kernel == "precomputed" or getattr(estimator, "solver", None) == "sgd":
        return False
    if hasattr(estimator, "predict_proba") and isinstance(estimator, KernelEstimator):
        return False
    return not stops_early(type(estimator), vars(estimator))


def _same_model(first: Any, second: Any) -> bool:
    """Tell whether two kernel fits predict alike, as they do once `C` no longer binds."""
    arrays = ("support", "dual_coef", "intercept")
    pairs = [(getattr(first.model_, name), getattr(second.model_, name)) for name in arrays]
    return all(a.shape == b.shape and (abs(a - b) <= 1e-12 * abs(a)).all() for a, b in pairs)

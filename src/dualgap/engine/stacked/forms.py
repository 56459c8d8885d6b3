"""The estimators whose fits can be stacked: how each is posed as a `DualQP`, and read from it."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.engine.plan import Fit, stops_early
from dualgap.engine.stacked.responses import OneVsOne, OneVsRest, Regressors
from dualgap.engine.stacked.stacks import Functions, Stack
from dualgap.estimators.inputs import class_weights
from dualgap.estimators.kernel.choice import choose_kernel
from dualgap.estimators.kernel.classifiers import SVC
from dualgap.estimators.kernel.regressors import SVR
from dualgap.estimators.linear import LinearSVC
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.residuals import GAP_PER_TOL, certificate
from dualgap.solvers.kernel.plan import LARGEST_BLOCK
from dualgap.solvers.kernel.solve import Settings, Start, solve

_FEW_ROWS = 200  # up to which a linear solver spends most of its time in Python
_SQUARED_HINGE = {
    "penalty": "l2",
    "loss": "squared_hinge",
    "multi_class": "ovr",
    "fit_intercept": True,
    "penalize_intercept": False,
    "class_weight": None,
}


class KernelForm:
    """The fits of `SVC` or `SVR` that differ from `fit` in `C` at most, on some of the rows `X`."""

    def __init__(self, fit: Fit, X: Rows) -> None:
        self.estimator: Any = fit.estimator()
        self.settings: Settings = self.estimator.settings(X)
        self.responses: type[Regressors] = Regressors if fit.kind is SVR else OneVsOne

    def kernel(self, data: Data) -> Kernel:
        """Return the kernel of a fit to `data`."""
        return choose_kernel(self.estimator, data)

    def ridge(self, weights: Floats) -> Floats:
        """Return what rows of these `weights` add to the diagonal of the kernel matrix."""
        return np.zeros(weights.shape)

    def stack(self, y: np.ndarray, weights: Floats, classes: np.ndarray) -> Stack:
        """Return the fits to each row of `y` and `weights`, at `C=1`."""
        if len(classes) == 0:
            return Stack.of_regressors(y, self.estimator.epsilon, weights)
        return Stack.of_classifiers(y, len(classes), self.costs(y, weights, classes))

    def costs(self, y: np.ndarray, weights: Floats, classes: np.ndarray) -> Floats:
        """Return `weights` times the class weights of each fit."""
        if (asked := vars(self.estimator).get("class_weight")) is None:
            return weights
        fits = (Data(None, *arrays, classes) for arrays in zip(y, weights, strict=True))
        by_class = np.array([class_weights(asked, data) for data in fits])
        if not by_class.all():
            raise InputError("A class has no weight.")
        return weights * np.take_along_axis(by_class, y, axis=1)

    def solve(
        self, stack: Stack, kernel: Kernel, operator: KernelOperator, run: Run, start: Start = None
    ) -> Functions:
        """Solve and certify every fit of `stack`."""
        settings = self.settings._replace(is_convex=not kernel.indefinite)
        dual, residuals, _, stops = solve(stack.qp, operator, settings, run, start)
        statuses = certificate(residuals, kernel, settings.tol, stops).codes
        return Functions(
            stack.qp, dual, residuals.offsets[:, 0] + stack.origins, statuses, operator
        )


class SquaredHingeForm(KernelForm):
    """One fit of `LinearSVC` with its default loss and penalty, on few or wide rows.

    Its dual is a hard margin's, on the linear kernel with a `ridge` added to the diagonal.
    """

    def __init__(self, fit: Fit, X: Rows) -> None:
        self.estimator, self.responses = fit.estimator(), OneVsRest
        self.settings = SVC(tol=self.estimator.tol / GAP_PER_TOL).settings(X)

    def kernel(self, data: Data) -> Kernel:
        return Kernel("linear")

    def ridge(self, weights: Floats) -> Floats:
        return 1 / (2 * self.estimator.C * np.where(weights > 0, weights, 1))

    def stack(self, y: np.ndarray, weights: Floats, classes: np.ndarray) -> Stack:
        count = OneVsRest.per_fit(len(classes))
        is_rest = (y[:, None] != np.arange(count)[:, None]).reshape(-1, y.shape[1])
        # No α reaches half of this box, or its row's loss alone would exceed the zero model's.
        box = 4 * np.sqrt(weights * np.add.reduce(weights, axis=1, keepdims=True))
        return Stack.of_classifiers(is_rest.astype(np.int64), 2, box.repeat(count, axis=0))


def form_of(fit: Fit, X: Rows, methods: frozenset[str] | None) -> type[KernelForm] | None:
    """Return the form of `fit` on the rows `X`, if it has one that can answer `methods`."""
    kind, parameters, _ = fit
    known = {"predict"} if kind is SVR else {"predict", "decision_function"}
    if kind not in (SVC, SVR, LinearSVC) or methods is None or not known >= methods:
        return None
    if not all(rule.accepts(parameters[name]) for name, rule in kind.rules.items()):
        return None
    if parameters["time_limit"] is not None or stops_early(kind, parameters):
        return None
    if kind is not LinearSVC:
        is_plain = math.isfinite(parameters["C"]) and not callable(parameters["kernel"])
        return KernelForm if is_plain else None
    has_defaults = all(parameters[name] == value for name, value in _SQUARED_HINGE.items())
    return SquaredHingeForm if has_defaults and has_few_rows(X) else None


def has_few_rows(X: Rows) -> bool:
    """Tell whether a linear model is sooner fitted from a table of the rows' inner products."""
    rows, features = X.shape
    return not sp.issparse(X) and rows <= max(_FEW_ROWS, min(features, LARGEST_BLOCK))

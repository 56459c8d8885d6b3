"""What the linear estimators share."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows, as_dense, spans
from dualgap.core.blocks import Blocks, StoredBlock
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.estimators.base import Estimator
from dualgap.estimators.inputs import class_weights
from dualgap.estimators.linear.calibration import FOLD_TOL, Refit
from dualgap.estimators.linear.scores import ScoreClassifier
from dualgap.estimators.parameters import FLAG, RANDOM_STATE, RUN_RULES
from dualgap.estimators.sharded import build_on_shards, is_sharded
from dualgap.problems.calibration.folds import Scorer
from dualgap.problems.certificate import Status
from dualgap.problems.linear.conclusion import assess
from dualgap.problems.linear.model import LinearModel
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.solvers.linear import newton
from dualgap.solvers.linear.automatic import solve
from dualgap.solvers.linear.layout import fastest_form
from dualgap.solvers.linear.task import WarmStart

LINEAR_RULES = RUN_RULES | {
    "fit_intercept": FLAG,
    "penalize_intercept": FLAG,
    "random_state": RANDOM_STATE,
}
_NO_WEIGHTS = LinearModel(np.empty((1, 0)), np.zeros(1))
_SCORES = (
    20_000_000  # rows × subproblems solved at once: Newton's method keeps some 60 bytes for each
)


class LinearEstimator(Estimator):
    """An estimator that builds one `LinearProblem`."""

    tol_measure = "relative gap"
    model_: LinearModel

    def build_problem(self, data: Data) -> tuple[LinearProblem, Floats]:
        """Return the problem that the parameters set for `data`, and each row's cost."""
        raise NotImplementedError

    def fit_data(self, data: Data, run: Run) -> None:
        problem, whole = self.build_on_rows(data)
        start = self._start(problem, whole)
        solution = _one_class_solution(problem, whole, self.tol, run) or solve(
            problem, whole, run, self.tol, self.max_iter, start
        )
        self.adopt_solution(problem, solution, data.classes)
        self.forget_duals()
        if self.warm_start:  # only a hint for the next fit, so no part of the model
            self._unit_duals = solution.duals / whole.costs.sum()

    def forget_duals(self) -> None:
        """Drop the numbers for each row that a warm start keeps."""
        self.__dict__.pop("_unit_duals", None)

    def prepared(self, data: Data, run: Run) -> Data:
        """Return `data` with its rows in the form that each fit would otherwise make anew."""
        return replace(data, X=fastest_form(data.X, run))

    def fit_shards(self, data: Data, run: Run) -> None:
        """Fit to rows on a cluster: `data` is their summary from `estimators.sharded`."""
        problem, shards = build_on_shards(self, data)
        start = self._last_weights(problem) if self.warm_start else None
        solution = self.solve_blocks(problem, shards, shards.most_on_a_worker, run, start)
        self.adopt_solution(problem, solution, data.classes)

    def solve_blocks(
        self, problem: LinearProblem, blocks: Blocks, rows: int, run: Run, W: Floats | None
    ) -> LinearSolution:
        """Solve by Newton's method from `W`, if any, with up to `rows` rows in one process."""
        limits, solutions = (self.tol, self.max_iter), []
        for group in spans(problem.shape[0], min(newton.group_size(problem), _SCORES // rows)):
            start = None if W is None else W[group]
            solutions.append(newton.solve(problem.subset(group), blocks, run, *limits, start))
        return LinearSolution.join(solutions)

    def build_on_rows(self, data: Data) -> tuple[LinearProblem, StoredBlock]:
        """Return the problem, and the rows as its solvers take them."""
        problem, costs = self.build_problem(data)
        return problem, StoredBlock(data.X, data.y.astype(np.float64), costs)

    def adopt_solution(
        self, problem: LinearProblem, solution: LinearSolution, classes: np.ndarray
    ) -> None:
        """Take on the fitted attributes of `solution`. A regressor's `classes` are empty."""
        W = solution.weights.reshape(-1, problem.features + 1)
        if not np.isfinite(W).all():
            raise InputError(
                "The weights overflowed, because X, y or the costs hold huge values. "
                "Standardise the features, for example with StandardScaler."
            )
        if len(W) == 2:
            W = W[1:] - W[:1]
        loss = float(solution.losses.sum())
        self.adopt(
            model_=LinearModel(W[:, :-1].copy("F"), W[:, -1].copy()),
            certificate_=solution.certificate,
            n_iter_=int(solution.iterations),
            data_loss_=loss,
            penalty_loss_=float(solution.certificate.primals.sum()) - loss,
            **({"classes_": classes} if len(classes) else {}),
        )

    def _scores(self, X: Rows) -> Floats:
        return self.model_.scores(X)

    def _refit(self, data: Data, run: Run) -> Refit:
        """Return a way to fit `data` loosely with other weights, starting from this model."""
        settings = {"probability": False, "warm_start": True, "tol": max(self.tol, FOLD_TOL)}
        rows = None if is_sharded(data) else self.prepared(data, run).X

        def refit(fold: Data) -> Scorer:
            fold_model = copy.copy(self).set_params(**settings)
            if rows is None:
                fold_model.fit_shards(fold, run)
            else:
                fold_model.fit_data(replace(fold, X=rows), run)
            return fold_model.model_.scores

        return refit

    def _last_weights(self, problem: LinearProblem) -> Floats | None:
        """Return the weights of the last fit, if there is one and they suit `problem`."""
        if not self.__sklearn_is_fitted__():
            return None
        return weights_for(problem, self.model_.coef, self.model_.intercept * problem.fit_intercept)

    def _start(self, problem: LinearProblem, whole: StoredBlock) -> WarmStart | None:
        if not self.warm_start or (W := self._last_weights(problem)) is None:
            return None
        duals = vars(self).get("_unit_duals", np.empty(0))
        same_shape = duals.shape == (len(W), len(whole.y), problem.loss.width)
        return WarmStart(W, duals * whole.costs.sum() if same_shape else None)

    @property
    def coef_(self) -> Floats:
        """The weights of the features. Assigning them removes the certificate."""
        return self._model.coef

    @coef_.setter
    def coef_(self, value: Any) -> None:
        coef = value if sp.issparse(value) else np.array(value, np.float64, ndmin=2)
        if getattr(self, "n_features_in_", None) != coef.shape[1]:
            self.__dict__.pop("feature_names_in_", None)
        self.n_features_in_ = coef.shape[1]
        self._assign(coef=coef)

    @property
    def intercept_(self) -> Floats:
        """The constant in each score."""
        return self._model.intercept

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._assign(intercept=np.array(value, np.float64, ndmin=1))

    def _assign(self, **weights: Floats) -> None:
        """Take weights from the user, and forget what the last fit found out about its own."""
        model = replace(vars(self).get("model_", _NO_WEIGHTS), **weights)
        scores = model.coef.shape[0]
        if scores > 1 and len(model.intercept) == 1:  # one number stands for every class
            model = replace(model, intercept=model.intercept.repeat(scores))
        self.model_ = model
        for name in ("certificate_", "calibration_", "data_loss_", "penalty_loss_"):
            self.__dict__.pop(name, None)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self) and self.model_.coef.shape[1] > 0


class LinearClassifier(ScoreClassifier, LinearEstimator):
    """A linear estimator that predicts the class with the highest score."""

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller when L1 has left few weights."""
        return self.adopt(model_=replace(self._model, coef=sp.csr_matrix(self.coef_)))

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        return self.adopt(model_=replace(self._model, coef=as_dense(self.coef_)))

    def _class_weights(self, data: Data) -> Floats:
        weights = class_weights(self.class_weight, data)
        if np.count_nonzero(weights) < 2:
            raise InputError(
                "class_weight must leave at least two classes with a weight above 0. "
                f"Got {self.class_weight!r}."
            )
        return weights


def _one_class_solution(
    problem: LinearProblem, whole: StoredBlock, tol: float, run: Run
) -> LinearSolution | None:
    """Return the constant model if a joint loss sees one class: no solver reaches its loss of 0."""
    width = problem.loss.width
    if width == 1 or not problem.has_free_intercept:
        return None
    labels = whole.y[whole.costs > 0]
    if labels.min() < labels.max():
        return None
    W, duals = np.zeros(problem.shape), np.zeros((1, len(whole.y), width))
    W[0, int(labels[0]), -1] = 2 * problem.loss.margin  # with room for rounding
    return assess(problem, whole, W, duals, tol, Status.STALLED, run)


def weights_for(problem: LinearProblem, coef: Any, intercept: Any) -> Floats | None:
    """Return public attributes as weights in `problem.shape`, or `None` if they do not fit it."""
    coef = np.atleast_2d(as_dense(coef))
    W = np.empty((len(coef), coef.shape[1] + 1))
    W[:, :-1], W[:, -1] = coef, intercept
    subproblems, width, entries = problem.shape
    if width == 2 and len(W) == 1:
        W = np.vstack([-W, W]) / 2
    return W.reshape(problem.shape) if W.shape == (subproblems * width, entries) else None

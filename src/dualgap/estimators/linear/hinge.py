"""The regularised multiclass hinge classifier."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError, ParameterError
from dualgap.core.run import Run
from dualgap.estimators.inputs import check_rows, check_weights
from dualgap.estimators.linear.base import LINEAR_RULES, LinearClassifier
from dualgap.estimators.linear.calibration import folds_in_memory
from dualgap.estimators.linear.objective import OBJECTIVE_RULES, named_penalty
from dualgap.estimators.parameters import CLASS_WEIGHT, FLAG, NONE, POSITIVE, integer, one_of
from dualgap.problems.linear.losses import HINGE, WESTON_WATKINS, Loss
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear import sgd
from dualgap.solvers.linear.threshold import l1_threshold


def _uses_sgd(estimator: "HingeClassifier") -> bool:
    if estimator.solver != "sgd":
        raise AttributeError("partial_fit needs solver='sgd'.")
    return True


class HingeClassifier(LinearClassifier):
    """A linear classifier that minimises the multiclass hinge loss of Weston and Watkins.

    With scores `f = W x + b`, the objective is the weighted mean over the rows of
    `Σ_{j ≠ y} max(0, f_j − f_y + delta)`, plus `reg · R(W)`.

    Parameters
    ----------
    reg : float, default=1e-4
        The strength of the penalty.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
        `R(W)` is `Σ W²`, `Σ |W|`, `l1_ratio · Σ |W| + (1 − l1_ratio) · Σ W²`, or 0. L1 sets
        weights to exactly 0.
    l1_ratio : float, default=0.5
    max_norm : float, optional
        The largest Euclidean norm of each class's weights, not counting its intercept.
    delta : float, default=1.0
        The margin.
    fit_intercept : bool, default=True
    penalize_intercept : bool, default=False
        Count the intercepts in `R`. Otherwise they are free, and sum to 0.
    class_weight : dict or "balanced", optional
        Factors on the weights of each class's rows.
    probability : bool, default=False
        Offer `predict_proba`, by a softmax that is fitted to held-out scores.
    solver : {"auto", "sgd"}, default="auto"
        `"auto"` reaches `tol` with no learning rate and no scaling of the data. `"sgd"` is
        minibatch subgradient descent, which seldom reaches it but offers `partial_fit`.
    tol : float, default=1e-4
        The relative duality gap to reach.
    max_iter : int, default=1000
        The most iterations, or −1 for no limit. For SGD, each is one pass over the rows.
    learning_rate : float or "auto", default="auto"
        SGD's first step size. `fit` halves it whenever the objective stops falling. `"auto"` takes
        it from the size of the rows, and in `partial_fit` lowers it as rows are seen.
    batch_size : int, default=128
        The rows in each update of SGD.
    random_state : int or RandomState, optional
        The order in which SGD visits the rows, and the folds of `probability`.
    verbose : bool or int, default=0
        Show progress.
    warm_start : bool, default=False
        Start from the last fit. The answer is the same, within `tol`, whatever has changed since.
    time_limit : float, optional
        Seconds after which to stop, with a warning and an honest certificate.
    n_jobs : int, optional
        Threads; by default, every core. The model does not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) with two classes
        `W`; with two classes, the difference of its rows.
    intercept_ : ndarray of shape (n_classes,), or (1,) with two classes
    classes_ : ndarray of shape (n_classes,)
    loss_history_ : ndarray of shape (n_iter_,)
        For SGD, the objective after each pass, or on its own rows after each `partial_fit`.
    t_ : int
        For SGD, the number of rows visited.
    certificate_ : Certificate
        The proof of how close the fit is to its optimum.
    data_loss_, penalty_loss_ : float
        The two terms of the objective.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only when `X` has column names.
    """

    rules: ClassVar = {
        **LINEAR_RULES,
        **OBJECTIVE_RULES,
        "delta": POSITIVE,
        "max_norm": NONE | POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "probability": FLAG,
        "solver": one_of("auto", "sgd"),
        "learning_rate": one_of("auto") | POSITIVE,
        "batch_size": integer(1),
    }

    def __init__(
        self,
        reg: float = 1e-4,
        penalty: str | None = "l2",
        *,
        l1_ratio: float = 0.5,
        max_norm: float | None = None,
        delta: float = 1.0,
        fit_intercept: bool = True,
        penalize_intercept: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        learning_rate: float | str = "auto",
        batch_size: int = 128,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def build_problem(self, data: Data) -> tuple[LinearProblem, Floats]:
        penalty = named_penalty(self.penalty, self.reg, self.l1_ratio)
        penalised = self.fit_intercept and self.penalize_intercept and not penalty.is_void
        penalty = penalty._replace(
            radius=float(self.max_norm or math.inf), intercept_weight=float(penalised)
        )
        loss = Loss.single(WESTON_WATKINS, self.delta, width=len(data.classes))
        if loss.width == 2 and self.solver != "sgd":  # the two classes' weights are ±w/2
            loss = Loss.single(HINGE, self.delta)
            penalty = penalty._replace(l2=penalty.l2 / 2, radius=2 * penalty.radius)
        costs = self._class_weights(data)[data.y] * data.weights
        if not costs.any():
            raise InputError("Every row has a sample_weight or a class_weight of zero.")
        problem = LinearProblem(loss, penalty, data.X.shape[1], bool(self.fit_intercept))
        return problem, costs / costs.sum()

    def fit_data(self, data: Data, run: Run) -> None:
        self._forget_history()
        if self.solver == "sgd":
            self._descend(data, run, self.warm_start, self.max_iter)
            self._calibrate(data, folds_in_memory, run)
        else:
            super().fit_data(data, run)

    def prepared(self, data: Data, run: Run) -> Data:
        return data if self.solver == "sgd" else super().prepared(data, run)

    def fit_shards(self, data: Data, run: Run) -> None:
        if self.solver == "sgd":
            raise ParameterError("solver='sgd' does not run on a cluster: use solver='auto'.")
        self._forget_history()
        super().fit_shards(data, run)

    @available_if(_uses_sgd)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass of SGD over these rows. The certificate is for them alone.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, optional
            Every label that will ever appear. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self.check_parameters()
        if self.class_weight == "balanced":
            raise ParameterError("partial_fit cannot count the classes: give class_weight a dict.")
        if self.probability:
            raise ParameterError("partial_fit cannot hold rows out: set probability=False.")
        self.__dict__.pop("calibration_", None)
        first = not self.__sklearn_is_fitted__()
        if first and (classes is None or len(np.unique(classes)) < 2):
            raise InputError("The first partial_fit needs classes, with at least two labels.")
        known = np.unique(classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise InputError(f"classes must stay as it first was: {known!r}. Got {classes!r}.")
        X, y = check_rows(self, X, reset=first), column_or_1d(y, warn=True)
        if len(y) != X.shape[0]:
            raise InputError(f"y has {len(y)} labels, but X has {X.shape[0]} rows.")
        if len(strangers := np.setdiff1d(y, known)):
            raise InputError(f"y has labels that are not among classes: {strangers!r}.")
        data = Data(X, known.searchsorted(y), check_weights(sample_weight, len(y)), known)
        with self.start_run() as run:
            self._descend(data, run, True, 1)
        note = "This is for the rows of the last partial_fit alone."
        return self.adopt(certificate_=replace(self.certificate_, note=note))

    def _forget_history(self) -> None:
        for name in ("t_", "loss_history_"):
            self.__dict__.pop(name, None)

    def _descend(self, data: Data, run: Run, resume: bool, epochs: int) -> None:
        problem, whole = self.build_on_rows(data)
        seen, history = getattr(self, "t_", 0), getattr(self, "loss_history_", [])
        W = self._last_weights(problem) if resume else None
        W = np.zeros(problem.shape) if W is None else W
        rate = self.learning_rate
        if isinstance(rate, str):
            rate = sgd.natural_rate(problem, whole) / math.sqrt(1 + seen / (100 * self.batch_size))
        settings = sgd.StepRule(rate, self.batch_size, check_random_state(self.random_state))
        solution, losses = sgd.solve(problem, whole, run, self.tol, epochs, W[0], settings)
        self.adopt_solution(problem, solution, data.classes)
        self.adopt(loss_history_=np.r_[history, losses], t_=seen + len(losses) * len(whole.y))

    def l1_threshold(self, data: Data, run: Run) -> float:
        """Return the `reg` below which L1 lets the first weight leave 0; 0 if none ever does."""
        share = named_penalty(self.penalty, 1, self.l1_ratio).l1
        return l1_threshold(*self.build_on_rows(data), run) / share if share > 0 else math.inf

"""Linear support vector regression."""

from typing import Any, ClassVar

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.linear.base import LINEAR_RULES, LinearEstimator
from dualgap.estimators.mixins import Regressor
from dualgap.estimators.parameters import FLAG, NON_NEGATIVE, POSITIVE, one_of
from dualgap.problems.linear.losses import TUBE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import LinearProblem


class LinearSVR(Regressor, LinearEstimator):
    """Linear support vector regression, with the parameters of scikit-learn's.

    It minimises `½ Σ w² + C · Σ max(0, |y − w·x − b| − epsilon)`, or the same with each loss
    squared. The intercept is free unless `penalize_intercept` is set.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    tol : float, default=1e-4
        The relative duality gap to reach.
    C : float, default=1.0
        The weight of the loss. Smaller values regularise more.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        With `penalize_intercept`, the intercept counts as a weight of `b / intercept_scaling`.
    dual : "auto" or bool, default="auto"
        Ignored: the solver is chosen from the data.
    verbose : bool or int, default=0
        Show progress.
    random_state : int or RandomState, optional
        Ignored: the same data always gives the same model.
    max_iter : int, default=1000
        The most iterations, or −1 for no limit. Each is a batch of passes or of Newton steps.
    penalize_intercept : bool, default=False
        Penalise the intercept like a weight, which gives the objective of LIBLINEAR.
    warm_start : bool, default=False
        Start from the last fit. The answer is the same, within `tol`, whatever has changed since.
    time_limit : float, optional
        Seconds after which to stop, with a warning and an honest certificate.
    n_jobs : int, optional
        Threads; by default, every core. The model does not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,)
    certificate_ : Certificate
        The proof of how close the fit is to its optimum.
    data_loss_, penalty_loss_ : float
        The two terms of the objective.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only when `X` has column names.
    """

    rules: ClassVar = LINEAR_RULES | {
        "epsilon": NON_NEGATIVE,
        "C": POSITIVE,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
        "intercept_scaling": POSITIVE,
        "dual": one_of("auto") | FLAG,
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = False,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def build_problem(self, data: Data) -> tuple[LinearProblem, Floats]:
        loss = Loss.single(TUBE, self.epsilon, squared=self.loss != "epsilon_insensitive")
        penalised = self.fit_intercept and self.penalize_intercept
        penalty = Penalty(
            0.0, 1.0, intercept_weight=1 / float(self.intercept_scaling) if penalised else 0.0
        )
        problem = LinearProblem(loss, penalty, data.X.shape[1], bool(self.fit_intercept))
        return problem, float(self.C) * data.weights

    @follows_rows
    def predict(self, X: Any) -> Floats:
        """Return `X @ coef_ + intercept_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rows = self._rows_to_predict(X)
        return self.model_.scores(rows)[:, 0]

    coef_ = LinearEstimator.coef_.getter(lambda self: self._model.coef[0])  # type: ignore[attr-defined]

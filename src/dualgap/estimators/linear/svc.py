"""The linear support vector classifier."""

from typing import Any, ClassVar

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.estimators.inputs import check_data
from dualgap.estimators.linear.base import LINEAR_RULES, LinearClassifier
from dualgap.estimators.parameters import CLASS_WEIGHT, FLAG, POSITIVE, check_values, one_of
from dualgap.problems.linear.losses import CRAMMER_SINGER, HINGE, Loss
from dualgap.problems.linear.penalty import Penalty
from dualgap.problems.linear.problem import LinearProblem
from dualgap.solvers.linear.threshold import l1_threshold


class LinearSVC(LinearClassifier):
    """A linear support vector classifier, with the parameters of scikit-learn's.

    It minimises `R(w) + C · Σ loss(y · (w·x + b))` for each class against the rest, or the joint
    loss of Crammer and Singer. The intercept is free unless `penalize_intercept` is set.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        `R(w)` is `½ Σ w²` or `Σ |w|`. L1 sets weights to exactly 0.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        Either goes with either penalty.
    dual : "auto" or bool, default="auto"
        Ignored: the solver is chosen from the data.
    tol : float, default=1e-4
        The relative duality gap to reach.
    C : float, default=1.0
        The weight of the loss. Smaller values regularise more.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        `"crammer_singer"` ignores `penalty` and `loss`, as in scikit-learn.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        With `penalize_intercept`, the intercept counts as a weight of `b / intercept_scaling`.
    class_weight : dict or "balanced", optional
        Factors on `C`. With three or more classes one against the rest, a class's factor counts in
        its own problem only, as in scikit-learn.
    verbose : bool or int, default=0
        Show progress.
    random_state : int or RandomState, optional
        Draws the folds of `probability`; the default is a fixed draw. The weights ignore it.
    max_iter : int, default=1000
        The most iterations, or −1 for no limit. Each is a batch of passes or of Newton steps.
    penalize_intercept : bool, default=False
        Penalise the intercept like a weight, which gives the objective of LIBLINEAR.
    probability : bool, default=False
        Offer `predict_proba`, by a softmax that is fitted to held-out scores.
    warm_start : bool, default=False
        Start from the last fit. The answer is the same, within `tol`, whatever has changed since.
    time_limit : float, optional
        Seconds after which to stop, with a warning and an honest certificate.
    n_jobs : int, optional
        Threads; by default, every core. The model does not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) with two classes
    intercept_ : ndarray of shape (n_classes,), or (1,) with two classes
    classes_ : ndarray of shape (n_classes,)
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
        "penalty": one_of("l2", "l1"),
        "loss": one_of("squared_hinge", "hinge"),
        "dual": one_of("auto") | FLAG,
        "C": POSITIVE,
        "multi_class": one_of("ovr", "crammer_singer"),
        "intercept_scaling": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "probability": FLAG,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalize_intercept: bool = False,
        probability: bool = False,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def build_problem(self, data: Data) -> tuple[LinearProblem, Floats]:
        classes, factors = len(data.classes), self._class_weights(data)
        joint, squared = self.multi_class == "crammer_singer", self.loss == "squared_hinge"
        l1, l2 = (1.0, 0.0) if self.penalty == "l1" and not joint else (0.0, 1.0)
        if classes == 2:
            # Jointly, the two classes' weights are ±w/2.
            loss = Loss.single(HINGE, 1, squared=squared and not joint)
            l2 /= 2 if joint else 1
        elif joint:
            loss = Loss.single(CRAMMER_SINGER, 1, width=classes)
        else:
            loss = Loss(HINGE, squared, 1.0, np.arange(classes, dtype=np.float64), factors)
            factors = np.ones(classes)
        penalised = self.fit_intercept and self.penalize_intercept
        penalty = Penalty(
            l1, l2, intercept_weight=1 / float(self.intercept_scaling) if penalised else 0.0
        )
        problem = LinearProblem(loss, penalty, data.X.shape[1], bool(self.fit_intercept))
        return problem, (float(self.C) * factors)[data.y] * data.weights

    def l1_threshold(self, data: Data, run: Run) -> float:
        """Return the `C` above which L1 lets a weight leave 0, or infinity if it never does."""
        slope = l1_threshold(*self.build_on_rows(data), run)
        return self.C / slope if slope > 0 else np.inf


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
    penalize_intercept: bool = False,
    sample_weight: Any = None,
) -> float:
    """Return the `C` up to which an L1-penalised classifier has no weights but 0.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    loss : {"squared_hinge", "hinge", "log"}, default="squared_hinge"
        The loss of `LinearSVC`, or `"log"` for scikit-learn's `LogisticRegression` with the
        `"liblinear"` solver, which always penalises its intercept.
    fit_intercept, intercept_scaling, penalize_intercept
        As given to the classifier. A penalised intercept counts as a weight.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    float
    """
    check_values("l1_min_c", {"loss": loss}, {"loss": one_of("squared_hinge", "hinge", "log")})
    model = LinearSVC(
        "l1",
        "squared_hinge" if loss == "log" else loss,
        fit_intercept=fit_intercept,
        intercept_scaling=intercept_scaling,
        penalize_intercept=penalize_intercept or loss == "log",
    )
    check_values("l1_min_c", vars(model), model.rules)
    data = check_data(model, X, y, sample_weight)
    with model.start_run() as run:
        least = model.l1_threshold(data, run)
    if least == np.inf:
        raise InputError("l1_min_c is ill-posed: on this data, L1 leaves every weight 0 at any C.")
    return 4 * least if loss == "log" else least  # the slopes at 0 are ½ and 2

"""SVC and NuSVC: one binary problem per pair of classes, and a vote."""

import math
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.estimators import parameters as rule
from dualgap.estimators.deferred import deferred_on_dask
from dualgap.estimators.inputs import class_weights
from dualgap.estimators.kernel.base import COST, NU, SHARED_RULES, USE_A_FINITE_C, KernelEstimator
from dualgap.estimators.kernel.docs import with_shared_docs
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel import builders
from dualgap.problems.kernel.model import class_scores
from dualgap.problems.kernel.probabilities import probabilities
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.calibration import calibrate
from dualgap.solvers.kernel.solve import Solution
from dualgap.solvers.kernel.state import Settings
from dualgap.solvers.linear.svm_start import svm_duals

_RULES = {
    **SHARED_RULES,
    "probability": rule.FLAG | rule.one_of("deprecated"),  # how scikit-learn spells its default
    "class_weight": rule.CLASS_WEIGHT,
    "decision_function_shape": rule.one_of("ovr", "ovo"),
    "break_ties": rule.FLAG,
    "random_state": rule.RANDOM_STATE,
}


class InseparableClassesError(InputError):
    """The two classes that are its arguments leave no hard margin."""

    def __str__(self) -> str:
        return (
            f"The classes {self.args[0]} and {self.args[1]} cannot be separated with this kernel "
            f"(any margin is below {builders.THINNEST_MARGIN:g} of the data's radius), "
            f"{USE_A_FINITE_C}"
        )


def _has_probabilities(classifier: "KernelClassifier") -> bool:
    if classifier.probability in (False, "deprecated"):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelEstimator):
    """What `SVC` and `NuSVC` share."""

    @deferred_on_dask
    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row of `X`."""
        X = self._rows_to_predict(X)
        return self.classes_.take(self.model_.winners(X, self.n_jobs, self.break_ties))

    @deferred_on_dask
    def decision_function(self, X: Any) -> Floats:
        """Return the float64 scores of each row of `X`.

        With two classes there is one score, positive for `classes_[1]`. With more there is one per
        class or one per pair, as `decision_function_shape` says.
        """
        X = self._rows_to_predict(X)
        if len(self.classes_) == 2:
            return self.model_.values(X, self.n_jobs)[:, 0]
        if self.decision_function_shape == "ovo":
            return self.model_.values(X, self.n_jobs)
        return self.model_.map_duels(X, self.n_jobs, class_scores)

    @available_if(_has_probabilities)
    @deferred_on_dask
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability for each row of `X`.

        The predicted class is the most probable one, unless `class_weight` tilts the prediction.
        """
        X = self._rows_to_predict(X)
        if len(self.probA_) == 0:
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        tilted = np.ptp(self.class_weight_) > 0
        return self.model_.map_duels(
            X,
            self.n_jobs,
            lambda duels: probabilities(
                duels, self.probA_, self.probB_, None if tilted else self.break_ties
            ),
        )

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _row_weights(self, data: Data) -> Floats:
        if self.class_weight is None:
            return data.weights
        by_class = class_weights(self.class_weight, data)
        if not by_class.all():
            raise InputError(
                f"class_weight is 0 for the class {data.classes[by_class.argmin()]}. To leave a "
                "class out, remove its rows or give them a sample_weight of 0."
            )
        return data.weights * by_class[data.y]

    def _further_attributes(
        self, qp: DualQP, data: Data, gram: Gram, settings: Settings, run: Run, solution: Solution
    ) -> dict[str, Any]:
        slopes: Floats = np.empty(0)
        shifts = slopes
        if hasattr(self, "predict_proba"):
            random = check_random_state(0 if self.random_state is None else self.random_state)
            margins, intercepts = self._margins(solution), self._functions(qp, solution)[1]
            slopes, shifts = calibrate(
                qp, solution.dual, margins, intercepts, data.weights, random, gram, settings, run
            )
        weights = class_weights(self.class_weight, data)
        return {
            "classes_": data.classes,
            "class_weight_": weights,
            "probA_": slopes,
            "probB_": shifts,
        }

    def _margins(self, solution: Solution) -> Floats:
        """Return the value that each part's `Kβ` plus its intercept has on the margin."""
        return np.ones(len(solution.iterations))


@with_shared_docs
class SVC(KernelClassifier):
    """The soft-margin support vector classifier.

    For each pair of classes it minimises `½‖w‖² + C Σ max(0, 1 − y·f(x))`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error. `float("inf")` asks for a hard margin, and is an error if the
        margin would be below 1e-5 of the data's radius.
    {shared parameters}
    {classifier parameters}

    Attributes
    ----------
    classes_, class_weight_ : ndarray of shape (n_classes,)
    probA_, probB_ : ndarray of shape (n_pairs,)
        Platt's sigmoids; empty without `probability=True`.
    {shared attributes}

    Examples
    --------
    >>> from dualgap import SVC
    >>> model = SVC(kernel="linear").fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> model.predict([[5]]).tolist(), model.certificate_.status
    (['high'], 'optimal')
    """

    rules: ClassVar = {**_RULES, "C": COST}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def build_qp(self, data: Data, gram: Gram) -> DualQP:
        weights = self._row_weights(data)
        qp = builders.c_classification(data.y, len(data.classes), weights, self.C)
        return builders.hard_margin(qp, gram) if math.inf == self.C else qp

    def _first_guess(self, qp: DualQP, gram: Gram, run: Run) -> Floats | None:
        """Ask a linear solver, where it is faster. The kernel QP then finishes and certifies."""
        if not gram.tiler.is_linear or math.inf == self.C or qp.sizes.min() < 2000:
            return None
        if self.max_iter >= 0 or not (sp.issparse(gram.X) or gram.X.shape[1] < 300):
            return None

        def guess(part: int) -> Floats:
            rows, signs, low, high, _ = qp.variables.take(qp.span(part))
            return signs * svm_duals(gram.X[rows], signs, high - low, run)

        return np.concatenate([guess(part) for part in range(qp.parts)])

    def _no_hard_margin(self, data: Data, part: int) -> InputError:
        return InseparableClassesError(*data.classes[builders.class_pairs(len(data.classes))[part]])


@with_shared_docs
class NuSVC(KernelClassifier):
    """The support vector classifier that is tuned by its share of margin errors.

    For each pair of classes, of total weight n, the certificate is for Schölkopf's objective times
    n²: `½‖w‖² − ν·n·ρ + Σ max(0, ρ − y·f(x))`. The model is that solution divided by ρ.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the share of margin errors, and a lower one on that of support vectors.
    {shared parameters}
    {classifier parameters}

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_
        As in `SVC`.
    {shared attributes}
    """

    rules: ClassVar = {**_RULES, "nu": NU}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def build_qp(self, data: Data, gram: Gram) -> DualQP:
        weights = self._row_weights(data)
        return builders.nu_classification(data.y, len(data.classes), weights, self.nu)

    def _functions(self, qp: DualQP, solution: Solution) -> tuple[Floats, Floats]:
        margins = self._margins(solution)
        intercepts = solution.residuals.offsets.mean(axis=1) / margins
        intercepts[abs(intercepts) < 1e-15] = 0  # rounding must not decide what symmetry ties
        return solution.dual.beta / margins[qp.owners], intercepts

    def _margins(self, solution: Solution) -> Floats:
        positive, negative = solution.residuals.offsets.T
        return np.where(solution.residuals.has_margin, (negative - positive) / 2, 1.0)

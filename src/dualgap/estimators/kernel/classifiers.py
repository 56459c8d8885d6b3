"""SVC and NuSVC: one binary problem per pair of classes, and a vote."""

from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.estimators import parameters as rule
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.inputs import class_weights
from dualgap.estimators.kernel.base import COST, NU, SHARED_RULES, USE_A_FINITE_C, KernelEstimator
from dualgap.estimators.kernel.docs import with_shared_docs
from dualgap.estimators.mixins import Classifier, has_probabilities
from dualgap.problems.kernel import builders
from dualgap.problems.kernel.model import class_scores
from dualgap.problems.kernel.probabilities import probabilities
from dualgap.problems.kernel.qp import Formulation
from dualgap.solvers.kernel.training import Trained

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


class KernelClassifier(Classifier, KernelEstimator):
    """What `SVC` and `NuSVC` share."""

    @follows_rows
    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row of `X`."""
        X = self._rows_to_predict(X)
        return self.classes_.take(self.model_.winners(X, self.n_jobs, self.break_ties))

    @follows_rows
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
        return self.model_.map_pairwise(X, self.n_jobs, class_scores)

    @available_if(has_probabilities)
    @follows_rows
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability for each row of `X`.

        The predicted class is the most probable one, unless `class_weight` tilts the prediction.
        """
        X = self._rows_to_predict(X)
        if len(self.probA_) == 0:
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        return self.model_.map_pairwise(X, self.n_jobs, self._probabilities)

    def probabilities_of(self, values: Floats) -> Floats:
        """Return `predict_proba` of two classes, given the decision `values` as a column."""
        return self._probabilities(values[:, :, None] * np.array([[0.0, -1.0], [1.0, 0.0]]))

    def _probabilities(self, pairwise: Floats) -> Floats:
        break_ties = None if np.ptp(self.class_weight_) > 0 else self.break_ties
        return probabilities(pairwise, self.probA_, self.probB_, break_ties)

    @available_if(has_probabilities)
    @follows_rows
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

    def _random(self) -> np.random.RandomState | None:
        if self.probability in (False, "deprecated"):
            return None
        return check_random_state(0 if self.random_state is None else self.random_state)

    def _further_attributes(self, data: Data, trained: Trained) -> dict[str, Any]:
        return {
            "classes_": data.classes,
            "class_weight_": class_weights(self.class_weight, data),
            "probA_": trained.sigmoids.slopes,
            "probB_": trained.sigmoids.shifts,
        }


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

    formulation: ClassVar = Formulation.C_SVC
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
        cache_size: float | str = "auto",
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

    def _no_hard_margin(self, data: Data, subproblem: int) -> InputError:
        pair = builders.class_pairs(len(data.classes))[subproblem]
        return InseparableClassesError(*data.classes[pair])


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

    formulation: ClassVar = Formulation.NU_SVC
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
        cache_size: float | str = "auto",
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

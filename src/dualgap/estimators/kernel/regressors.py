"""SVR and NuSVR: regression with a tube in which errors are free."""

from typing import Any, ClassVar, Self

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError, warn
from dualgap.estimators import parameters as rule
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.kernel.base import COST, NU, SHARED_RULES, USE_A_FINITE_C, KernelEstimator
from dualgap.estimators.kernel.docs import with_shared_docs
from dualgap.estimators.mixins import Regressor
from dualgap.problems.kernel.qp import Formulation


class KernelRegressor(Regressor, KernelEstimator):
    """What `SVR` and `NuSVR` share."""

    @follows_rows
    def predict(self, X: Any) -> Floats:
        """Return the prediction for each row of `X`."""
        X = self._rows_to_predict(X)
        return self.model_.values(X, self.n_jobs)[:, 0]


@with_shared_docs
class SVR(KernelRegressor):
    """Support vector regression: it minimises `½‖w‖² + C Σ max(0, |y − f(x)| − ε)`.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond the tube.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of `y`.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    """

    formulation: ClassVar = Formulation.EPSILON_SVR
    rules: ClassVar = {**SHARED_RULES, "C": COST, "epsilon": rule.NON_NEGATIVE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to the rows `X` and their targets `y`, and certify it."""
        super().fit(X, y, sample_weight)
        if len(self.support_) == 0 and self.certificate_.converged:
            warn(
                f"SVR has no support vectors, so it predicts the constant {self.intercept_[0]:g}: "
                f"every target is within epsilon={self.epsilon:g} of that. epsilon is in the units "
                "of y, so lower it or standardise y."
            )
        return self

    def _no_hard_margin(self, data: Data, subproblem: int) -> InputError:
        return InputError(
            f"No function of this kernel comes within epsilon={self.epsilon:g} of every target, "
            f"{USE_A_FINITE_C}"
        )


@with_shared_docs
class NuSVR(KernelRegressor):
    """Support vector regression that finds the width of its own tube.

    For total weight n it minimises `½‖w‖² + C·(ν·n·ε + Σ max(0, |y − f(x)| − ε))`, over ε too.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the share of rows outside the tube, and a lower one on that of support
        vectors.
    C : float, default=1.0
        The cost of an error beyond the tube.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    """

    formulation: ClassVar = Formulation.NU_SVR
    rules: ClassVar = {**SHARED_RULES, "C": rule.POSITIVE, "nu": NU}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

"""SVR and NuSVR: regression with a tube in which errors are free."""

import math
from typing import Any, ClassVar

from sklearn.base import RegressorMixin

from dualgap.core.arrays import Floats
from dualgap.core.data import Data
from dualgap.core.errors import InputError
from dualgap.estimators import parameters as rule
from dualgap.estimators.deferred import deferred_on_dask
from dualgap.estimators.kernel.base import COST, NU, SHARED_RULES, USE_A_FINITE_C, KernelEstimator
from dualgap.estimators.kernel.docs import with_shared_docs
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel import builders
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.solve import Solution


class KernelRegressor(RegressorMixin, KernelEstimator):
    """What `SVR` and `NuSVR` share."""

    @deferred_on_dask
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
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def build_qp(self, data: Data, gram: Gram) -> DualQP:
        qp = builders.epsilon_regression(data.y, data.weights, self.C, self.epsilon)
        return builders.hard_margin(qp, gram) if math.inf == self.C else qp

    def _no_hard_margin(self, data: Data, part: int) -> InputError:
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
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def build_qp(self, data: Data, gram: Gram) -> DualQP:
        return builders.nu_regression(data.y, data.weights, self.C, self.nu)

    def _functions(self, qp: DualQP, solution: Solution) -> tuple[Floats, Floats]:
        return solution.dual.beta, solution.residuals.offsets.mean(axis=1)  # they are b ± ε

"""OneClassSVM: a boundary around most of the data."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from dualgap.core.arrays import Floats, Indices
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.kernel.base import NU, SHARED_RULES, KernelEstimator
from dualgap.estimators.kernel.docs import with_shared_docs
from dualgap.problems.kernel.qp import Formulation


@with_shared_docs
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Novelty detection by separating the data from the origin.

    For total weight n, the certificate is for Schölkopf's objective times (ν·n)²:
    `½‖w‖² − ν·n·ρ + Σ max(0, ρ − w·φ(x))`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows are outliers, and at least this share are support
        vectors.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}
    """

    formulation: ClassVar = Formulation.ONE_CLASS
    rules: ClassVar = {**SHARED_RULES, "nu": NU}

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the boundary to the rows `X`, and certify it. `y` is ignored."""
        return super().fit(X, y, sample_weight)

    @follows_rows
    def decision_function(self, X: Any) -> Floats:
        """Return a score for each row of `X`, which is negative for an outlier."""
        X = self._rows_to_predict(X)
        return self.model_.values(X, self.n_jobs)[:, 0]

    @follows_rows
    def score_samples(self, X: Any) -> Floats:
        """Return `decision_function` without its offset."""
        return self.decision_function(X) + self.offset_

    @follows_rows
    def predict(self, X: Any) -> Indices:
        """Return −1 for each row of `X` that is an outlier, and +1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def offset_(self) -> Floats:
        """The value of `score_samples` on the boundary."""
        return -self.intercept_

"""NystroemSVR: linear support vector regression on features that approximate a kernel."""

from typing import Any, ClassVar

from dualgap.core.arrays import Floats
from dualgap.estimators.deferred import follows_rows
from dualgap.estimators.linear import LinearSVR
from dualgap.estimators.mixins import Regressor
from dualgap.estimators.nystroem.base import NYSTROEM_RULES, NystroemEstimator
from dualgap.estimators.parameters import NON_NEGATIVE


class NystroemSVR(Regressor, NystroemEstimator):
    """Kernel regression for millions of rows, whose time is linear in their number.

    It minimises `½‖f‖² + C Σ max(0, |y − f(x) − b| − epsilon)²` over the functions
    `f = Σ βⱼ k(·, landmark j)`. The landmarks are training rows. `X` may be a Dask array.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. Smaller values regularise more.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    kernel, degree, gamma, coef0, n_components, tol, max_iter, cache_size
        As in `NystroemSVC`.
    random_state, verbose, n_jobs, time_limit, warm_start
        As in `NystroemSVC`.

    Attributes
    ----------
    components_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
        The landmarks.
    dual_coef_ : ndarray of shape (1, n_landmarks)
        The coefficients `β`.
    intercept_ : ndarray of shape (1,)
    gamma_ : float
    certificate_ : Certificate
        How close the fit is to the best one on these landmarks.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only when `X` has column names.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from dualgap import NystroemSVR
    >>> X, y = make_friedman1(2000, n_features=5, random_state=0)
    >>> model = NystroemSVR(n_components=100).fit(X, y)
    >>> model.score(X, y) > 0.98, model.certificate_.status
    (True, 'optimal')
    """

    rules: ClassVar = NYSTROEM_RULES | {"epsilon": NON_NEGATIVE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_components: int = 500,
        tol: float = 1e-4,
        max_iter: int = 1000,
        cache_size: float = 500,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def on_features(self) -> LinearSVR:
        shared = {name: getattr(self, name) for name in ("C", "epsilon", "tol", "max_iter")}
        return LinearSVR(loss="squared_epsilon_insensitive", **shared)

    @follows_rows
    def predict(self, X: Any) -> Floats:
        """Return `f(x) + b` for each row of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._scores(self._rows_to_predict(X))[:, 0]

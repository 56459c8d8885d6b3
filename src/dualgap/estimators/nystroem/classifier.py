"""NystroemSVC: a linear SVM on features that approximate a kernel."""

from typing import Any, ClassVar

from dualgap.estimators.linear import LinearSVC
from dualgap.estimators.linear.scores import ScoreClassifier
from dualgap.estimators.nystroem.base import NYSTROEM_RULES, NystroemEstimator
from dualgap.estimators.parameters import CLASS_WEIGHT, FLAG


class NystroemSVC(ScoreClassifier, NystroemEstimator):
    """A kernel classifier for millions of rows, whose time is linear in their number.

    For each class against the rest it minimises `½‖f‖² + C Σ max(0, 1 − y·(f(x) + b))²`, over the
    functions `f = Σ βⱼ k(·, landmark j)`. The landmarks are training rows near the boundary. `X`
    may be a Dask array.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. Smaller values regularise more.
    kernel : str or callable, default="rbf"
        As in `SVC`, but not `"precomputed"`.
    degree, gamma, coef0
        As in `SVC`.
    n_components : int, default=500
        The most landmarks. More bring the model closer to the exact one; the time grows with their
        square. One that the others span, up to rounding, is left out.
    class_weight : dict or "balanced", optional
        As in `LinearSVC`.
    probability : bool, default=False
        Offer `predict_proba`, by a softmax that is fitted to held-out scores.
    tol : float, default=1e-4
        The relative duality gap to reach.
    max_iter : int, default=1000
        The most iterations, of up to ten Newton steps each, or −1 for no limit.
    cache_size : float, default=500
        Megabytes for kernel values; on a cluster, for each worker. The rest are recomputed.
    random_state : int or RandomState, optional
        Draws the rows from which landmarks are chosen, and the folds of `probability`. The default
        is a fixed draw.
    verbose : bool or int, default=False
        Show progress.
    n_jobs : int, optional
        Threads; by default, every core. The model does not depend on it.
    time_limit : float, optional
        Seconds after which to stop, with a warning and an honest certificate.
    warm_start : bool, default=False
        Start from the last fit. The answer is the same, within `tol`, whatever has changed since.

    Attributes
    ----------
    components_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
        The landmarks.
    dual_coef_ : ndarray of shape (n_classes, n_landmarks), or (1, n_landmarks) with two classes
        The coefficients `β`.
    intercept_ : ndarray of shape (n_classes,), or (1,) with two classes
    classes_ : ndarray of shape (n_classes,)
    gamma_ : float
    certificate_ : Certificate
        How close the fit is to the best one on these landmarks.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only when `X` has column names.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from dualgap import NystroemSVC
    >>> X, y = make_circles(2000, noise=0.05, factor=0.5, random_state=0)
    >>> model = NystroemSVC(n_components=20).fit(X, y)
    >>> model.score(X, y), model.certificate_.status
    (1.0, 'optimal')
    """

    rules: ClassVar = NYSTROEM_RULES | {"class_weight": CLASS_WEIGHT, "probability": FLAG}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_components: int = 500,
        class_weight: dict | str | None = None,
        probability: bool = False,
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

    def on_features(self) -> LinearSVC:
        shared = "C", "class_weight", "tol", "max_iter"
        return LinearSVC(**{name: getattr(self, name) for name in shared})

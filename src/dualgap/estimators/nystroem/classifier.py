"""NystroemSVC: a linear SVM on features that approximate a kernel."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags, check_random_state

from dualgap.core.arrays import Floats, Rows
from dualgap.core.blocks import Blocks, MemoryBlocks, StoredBlock
from dualgap.core.data import Data
from dualgap.core.run import Run
from dualgap.estimators import parameters as rule
from dualgap.estimators.kernel.choice import KERNEL_RULES, choose_kernel
from dualgap.estimators.linear import LinearSVC
from dualgap.estimators.linear.scores import ScoreClassifier
from dualgap.estimators.nystroem.shards import shard_features, shard_variance
from dualgap.estimators.sharded import pose_on_shards
from dualgap.kernels.functions import KERNELS, Kernel
from dualgap.problems.certificate import Certificate
from dualgap.problems.linear.problem import Problem, Solution
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.problems.nystroem.landmarks import choose_landmarks
from dualgap.problems.nystroem.model import NystroemModel
from dualgap.problems.nystroem.sample import draw

_SAMPLE = 20  # rows for each landmark
_ROUGHLY = {"tol": 0.1, "max_iter": 4}


class NystroemSVC(ScoreClassifier):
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
        The number of landmarks, or of distinct rows if those are fewer. More bring the model closer
        to the exact one; the time grows with their square.
    class_weight : dict or "balanced", optional
        As in `LinearSVC`.
    tol : float, default=1e-4
        The relative duality gap to reach.
    max_iter : int, default=1000
        The most iterations, of up to ten Newton steps each, or −1 for no limit.
    cache_size : float, default=500
        Megabytes for kernel values; on a cluster, for each worker. The rest are recomputed.
    random_state : int or RandomState, optional
        Draws the rows from which landmarks are chosen. The default is a fixed draw.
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

    rules: ClassVar = {
        **rule.RUN_RULES,
        **KERNEL_RULES,
        "kernel": rule.one_of(*(name for name in KERNELS if name != "precomputed"))
        | rule.Rule(callable, "a callable"),
        "C": rule.POSITIVE,
        "n_components": rule.integer(1),
        "class_weight": rule.CLASS_WEIGHT,
        "cache_size": rule.NON_NEGATIVE,
        "random_state": rule.RANDOM_STATE,
    }
    tol_measure = "relative gap"
    model_: NystroemModel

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
        """Return the linear classifier that this one is, on Nyström's features."""
        shared = "C", "class_weight", "tol", "max_iter"
        return LinearSVC(**{name: getattr(self, name) for name in shared})

    def fit_data(self, data: Data, run: Run) -> None:
        problem, whole = self.on_features().pose_on_rows(data)
        kernel, blocks = choose_kernel(self, data), MemoryBlocks(whole, 1, run)
        feature_map, start = self._prepare(problem, kernel, blocks, len(whole.y), run)
        features = self._features(feature_map, whole, run)
        fit = _solve(self.on_features(), problem, feature_map, features, len(whole.y), start, run)
        self._adopt_fit(*fit, data.classes)

    def fit_shards(self, data: Data, run: Run) -> None:
        """Fit to rows on a cluster: `data` is their summary from `estimators.sharded`."""
        kernel, rows = choose_kernel(self, data, shard_variance), data.X.most_on_a_worker
        problem, shards = pose_on_shards(self.on_features(), data)
        feature_map, start = self._prepare(problem, kernel, shards, shards.shape[0], run)
        shards.transform(shard_features, (feature_map, self.cache_size * 2.0**20 / rows))
        fit = _solve(self.on_features(), problem, feature_map, shards, rows, start, run)
        self._adopt_fit(*fit, data.classes)

    def _adopt_fit(self, model: NystroemModel, solution: Solution, classes: np.ndarray) -> None:
        certificate, steps = for_low_rank(solution.certificate, model), int(solution.iterations)
        self.adopt(model_=model, certificate_=certificate, n_iter_=steps, classes_=classes)

    def _prepare(
        self, problem: Problem, kernel: Kernel, blocks: Blocks, rows: int, run: Run
    ) -> tuple[FeatureMap, NystroemModel | None]:
        """Choose the landmarks, and a model to start from, on a sample of the rows."""
        random = check_random_state(0 if self.random_state is None else self.random_state)
        count, classes = int(self.n_components), max(problem.shape[0], 2)
        size, seed = _SAMPLE * count, int(random.randint(2**31 - 1))
        sample = draw(blocks, size, size // (10 * classes) + 1, seed)
        rough, quiet = self.on_features().set_params(**_ROUGHLY), replace(run, report=Run.report)

        def fit_roughly(feature_map: FeatureMap, start: NystroemModel | None) -> NystroemModel:
            features = self._features(feature_map, sample, quiet)
            return _solve(rough, problem, feature_map, features, len(sample.y), start, quiet)[0]

        landmarks, start = sample.X, None
        if len(sample.y) > count:
            start = fit_roughly(FeatureMap(kernel, sample.X[: count // 2 + 1]), None)
            landmarks = choose_landmarks(sample, start, problem.loss.labels, count, run)
        feature_map = FeatureMap(kernel, landmarks)
        if self._can_resume(problem, kernel):
            start = self.model_
        elif rows > 2 * len(sample.y):
            start = fit_roughly(feature_map, start)
        return feature_map, start

    def _features(self, feature_map: FeatureMap, whole: StoredBlock, run: Run) -> MemoryBlocks:
        return MemoryBlocks(feature_map.of_block(whole, self.cache_size * 2.0**20, run), 1, run)

    def _can_resume(self, problem: Problem, kernel: Kernel) -> bool:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return False
        last = self.model_.kernel.name, len(self.model_.coef), self.model_.landmarks.shape[1]
        return last == (kernel.name, problem.shape[0], problem.features)

    def _scores(self, X: Rows) -> Floats:
        return self.model_.scores(X, self.n_jobs)

    @property
    def components_(self) -> Rows:
        """The landmarks."""
        return self._model.landmarks

    @property
    def dual_coef_(self) -> Floats:
        """The landmarks' coefficients in each score."""
        return self._model.coef

    @property
    def intercept_(self) -> Floats:
        """The constant in each score."""
        return self._model.intercept

    @property
    def gamma_(self) -> float:
        """The number that `gamma` came to."""
        return self._model.kernel.gamma

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags


def for_low_rank(certificate: Certificate, model: NystroemModel) -> Certificate:
    """Return `certificate` with a note of the problem that it is for."""
    rank = model.landmarks.shape[0]
    note = f"This is for the low-rank problem on {rank:,} landmarks, not for the exact kernel SVM."
    if model.kernel.indefinite:
        note += " The kernel's negative eigenvalues count as positive."
    return replace(certificate, note=note)


def _solve(
    linear: LinearSVC,
    problem: Problem,
    feature_map: FeatureMap,
    features: Blocks,
    rows: int,
    start: NystroemModel | None,
    run: Run,
) -> tuple[NystroemModel, Solution]:
    """Solve `problem` on `features`, within the limits of `linear`."""
    problem = problem._replace(features=feature_map.landmarks.count)
    W = feature_map.nearest(start) if start else None
    solution = linear.solve_blocks(problem, features, rows, run, W)
    return feature_map.model(solution.weights), solution

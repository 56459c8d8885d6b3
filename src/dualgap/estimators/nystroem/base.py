"""What the low-rank estimators share: each is a linear one, on Nyström's features."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils import Tags

from dualgap.core.arrays import Floats, Rows
from dualgap.core.blocks import Blocks, MemoryBlocks, StoredBlock
from dualgap.core.data import Data
from dualgap.core.errors import warn
from dualgap.core.run import Run
from dualgap.estimators import parameters as rule
from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.choice import KERNEL_RULES, choose_kernel
from dualgap.estimators.linear.base import LinearEstimator
from dualgap.estimators.linear.calibration import FOLD_TOL, Refit
from dualgap.estimators.nystroem.shards import shard_features
from dualgap.estimators.sharded import build_on_shards, is_sharded, shard_variance
from dualgap.kernels.functions import KERNELS, Kernel
from dualgap.problems.calibration.folds import Scorer
from dualgap.problems.linear.losses import TUBE
from dualgap.problems.linear.problem import LinearProblem, LinearSolution
from dualgap.problems.nystroem.certificate import low_rank_certificate
from dualgap.problems.nystroem.features import FeatureMap
from dualgap.problems.nystroem.landmarks import choose_landmarks
from dualgap.problems.nystroem.model import NystroemModel
from dualgap.problems.nystroem.sample import draw

NYSTROEM_RULES = {
    **rule.RUN_RULES,
    **KERNEL_RULES,
    "kernel": rule.one_of(*(name for name in KERNELS if name != "precomputed"))
    | rule.Rule(callable, "a callable"),
    "C": rule.POSITIVE,
    "n_components": rule.integer(1),
    "cache_size": rule.NON_NEGATIVE,
    "random_state": rule.RANDOM_STATE,
}
_SAMPLE = 20  # rows for each landmark
_ROUGHLY = {"tol": 0.1, "max_iter": 4}
_NOTICEABLE = 0.01  # of a margin: how far one row can move its own score along a lost direction
_SOLVER_SHARE = 0.5  # of `tol`; the rest is left for the rounding of the kernel's values


class NystroemEstimator(Estimator):
    """A kernel SVM whose functions are weighted sums over a few training rows, the landmarks."""

    tol_measure = "relative gap"
    model_: NystroemModel

    def on_features(self) -> LinearEstimator:
        """Return the linear estimator that this one is, on Nyström's features."""
        raise NotImplementedError

    def fit_data(self, data: Data, run: Run) -> None:
        problem, whole = self.on_features().build_on_rows(data)
        kernel, blocks = choose_kernel(self, data), MemoryBlocks(whole, 1, run)
        feature_map, start = self._prepare(problem, kernel, blocks, len(whole.y), run)
        features = self._features(feature_map, whole, run)
        self._fit_features(data, problem, feature_map, features, len(whole.y), start, run)

    def fit_shards(self, data: Data, run: Run) -> None:
        """Fit to rows on a cluster: `data` is their summary from `estimators.sharded`."""
        kernel = choose_kernel(self, data, shard_variance)
        problem, shards = build_on_shards(self.on_features(), data)
        feature_map, start = self._prepare(problem, kernel, shards, shards.shape[0], run)
        rows = self._make_features(feature_map, shards)
        self._fit_features(data, problem, feature_map, shards, rows, start, run)

    def _fit_features(
        self,
        data: Data,
        problem: LinearProblem,
        feature_map: FeatureMap,
        features: Blocks,
        rows: int,
        start: NystroemModel | None,
        run: Run,
    ) -> None:
        linear = self.on_features().set_params(tol=_SOLVER_SHARE * self.tol)
        solution = _solve(linear, problem, feature_map, features, rows, start, run)
        model = feature_map.model(solution.weights)
        self.adopt(
            model_=model,
            certificate_=low_rank_certificate(
                solution.certificate, feature_map, model, self.C, self.tol
            ),
            n_iter_=int(solution.iterations),
            **({"classes_": data.classes} if len(data.classes) else {}),
        )

    def _refit(self, data: Data, run: Run) -> Refit:
        """Return a way to fit `data` roughly with other weights, on this model's landmarks."""
        model, linear = self.model_, self.on_features().set_params(tol=max(self.tol, FOLD_TOL))
        feature_map = FeatureMap(model.kernel, model.landmarks)
        if not is_sharded(data):
            (whole,) = self._features(feature_map, linear.build_on_rows(data)[1], run).blocks

        def refit(fold: Data) -> Scorer:
            if is_sharded(fold):
                (problem, features), threads = build_on_shards(linear, fold), 1
                rows = self._make_features(feature_map, features)
            else:
                (problem, costs), rows, threads = (
                    linear.build_problem(fold),
                    len(fold.y),
                    run.threads,
                )
                features = MemoryBlocks(whole._replace(costs=costs), 1, run)
            solution = _solve(linear, problem, feature_map, features, rows, model, run)
            return partial(feature_map.model(solution.weights).scores, n_jobs=threads)

        return refit

    def _prepare(
        self, problem: LinearProblem, kernel: Kernel, blocks: Blocks, rows: int, run: Run
    ) -> tuple[FeatureMap, NystroemModel | None]:
        """Choose the landmarks, and a model to start from, on a sample of the rows."""
        count, classes = int(self.n_components), max(problem.shape[0], 2)
        size, seed = _SAMPLE * count, rule.seed_of(self.random_state)
        quota = 0 if problem.loss.kind == TUBE else size // (10 * classes) + 1
        sample = draw(blocks, size, quota, seed)
        rough, quiet = self.on_features().set_params(**_ROUGHLY), replace(run, report=Run.report)

        def fit_roughly(feature_map: FeatureMap, start: NystroemModel | None) -> NystroemModel:
            features = self._features(feature_map, sample, quiet)
            solution = _solve(rough, problem, feature_map, features, len(sample.y), start, quiet)
            return feature_map.model(solution.weights)

        landmarks, start = sample.X, None
        if len(sample.y) > count:
            start = fit_roughly(FeatureMap(kernel, sample.X[: count // 2 + 1]), None)
            landmarks = choose_landmarks(sample, start, problem.loss, count, run)
        feature_map = FeatureMap(kernel, landmarks)
        if self.C * feature_map.resolution > _NOTICEABLE:
            warn(
                f"The kernel's values reach {feature_map.largest:.0e}, so at C={self.C:g} their "
                "rounding may hide differences between rows that matter. Standardise the features, "
                "for example with StandardScaler, or lower C."
            )
        if self._can_resume(problem, kernel):
            start = self.model_
        elif rows > 2 * len(sample.y):
            start = fit_roughly(feature_map, start)
        return feature_map, start

    def _features(self, feature_map: FeatureMap, whole: StoredBlock, run: Run) -> MemoryBlocks:
        return MemoryBlocks(feature_map.of_block(whole, self.cache_size * 2.0**20, run), 1, run)

    def _make_features(self, feature_map: FeatureMap, shards: Any) -> int:
        """Turn the rows of `shards` into features. Return the most that any worker has."""
        rows = shards.most_on_a_worker
        shards.transform(shard_features, (feature_map, self.cache_size * 2.0**20 / rows))
        return rows

    def _can_resume(self, problem: LinearProblem, kernel: Kernel) -> bool:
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


def _solve(
    linear: LinearEstimator,
    problem: LinearProblem,
    feature_map: FeatureMap,
    features: Blocks,
    rows: int,
    start: NystroemModel | None,
    run: Run,
) -> LinearSolution:
    """Solve `problem` on `features`, within the limits of `linear`."""
    problem = problem._replace(features=feature_map.landmarks.count)
    W = feature_map.nearest(start) if start else None
    return linear.solve_blocks(problem, features, rows, run, W)

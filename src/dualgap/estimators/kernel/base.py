"""What the five kernel estimators share."""

import sys
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.data import Data
from dualgap.core.devices import DeviceRows
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.estimators import parameters as rule
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import computed, is_on_device, on_host
from dualgap.estimators.inputs import check_data, check_device_rows
from dualgap.estimators.kernel.choice import KERNEL_RULES, are_objects, as_given, choose_kernel
from dualgap.kernels.backends.device import on_device
from dualgap.kernels.functions import PRODUCT_KERNELS, Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.precomputed import refuse_sparse
from dualgap.problems.kernel import warm
from dualgap.problems.kernel.builders import Objective, build_qp
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.kernel.qp import Dual, DualQP, Formulation
from dualgap.problems.kernel.starts import grown
from dualgap.solvers.kernel.direct import NotSeparableError
from dualgap.solvers.kernel.planner import make_plan
from dualgap.solvers.kernel.solve import Settings, Start
from dualgap.solvers.kernel.training import Trained, default_memory, train, training_operator

NU = rule.number(lambda value: 0 < value <= 1, "a number above 0 and at most 1")
COST = rule.number(lambda value: value > 0, "a number above 0")
USE_A_FINITE_C = "so C=inf has no solution. Use a finite C, such as C=1."
SHARED_RULES = {
    **rule.RUN_RULES,
    **KERNEL_RULES,
    "cache_size": rule.one_of("auto") | rule.POSITIVE,
    "shrinking": rule.FLAG,
}


class KernelEstimator(Estimator):
    """An SVM that is solved in its dual. A subclass says which one."""

    tol_measure: ClassVar[str] = "KKT violation"
    formulation: ClassVar[Formulation]
    model_: KernelModel

    def build_qp(self, data: Data, operator: KernelOperator) -> DualQP:
        """Return the training problem."""
        parameters = {name: vars(self)[name] for name in self.rules if name in Objective._fields}
        objective = Objective(self.formulation, **parameters)
        return build_qp(objective, data, self._row_weights(data), operator)

    def settings(self, X: Rows) -> Settings:
        """Return the parameters as the solver takes them, for the training rows `X`."""
        memory = default_memory(X) if self.cache_size == "auto" else self.cache_size * 2.0**20
        return Settings(self.tol, self.max_iter, memory)

    def _fit_input(self, X: Any, y: Any, sample_weight: Any) -> Data:
        self.__dict__.pop("objects_", None)
        if callable(self.kernel) and are_objects(X):
            # Strings, graphs, data frames: the kernel gets them whole, as from scikit-learn.
            self.adopt(objects_=X)
            X = as_dense(self.kernel(X, X))
        elif is_on_device(X):
            return self._fit_on_device(DeviceRows.of(X), y, sample_weight)
        if self.kernel == "precomputed" or callable(self.kernel):  # no cluster serves these
            X, y, sample_weight = computed(X, y, sample_weight)
        return super()._fit_input(X, y, sample_weight)

    def _is_tiny(self, data: Data) -> bool:
        is_plain = not self.verbose and self.time_limit is None and self.kernel in PRODUCT_KERNELS
        return is_plain and len(data.weights) <= 200 and data.X.size <= 8000

    def _fit_on_device(self, X: DeviceRows, y: Any, sample_weight: Any) -> Data:
        data = check_data(self, X, y, sample_weight)
        with self.start_run() as run:
            kernel = choose_kernel(self, data)
            operator = on_device(training_operator(kernel, data.X, run), X.device, X)
            self.fit_operator(data, kernel, operator, run)
        return data

    def fit_data(self, data: Data, run: Run) -> None:
        kernel = choose_kernel(self, data)
        self.fit_operator(data, kernel, training_operator(kernel, data.X, run), run)

    def fit_shards(self, summary: Data, run: Run) -> None:
        """Fit to rows on a cluster, given their `summary` from `estimators.sharded`."""
        from dualgap.cluster.kernel import ClusterOperator
        from dualgap.estimators.sharded import by_row, shard_variance

        kernel, data = choose_kernel(self, summary, shard_variance), by_row(summary)
        # Each pair of classes would take rounds of its own, and most rows are support vectors.
        if len(data.classes) > 4 and 8 * data.X.size <= self.settings(data.X).memory:
            return self.fit_data(replace(data, X=data.X[np.arange(len(data.y))]), run)
        self.fit_operator(data, kernel, ClusterOperator(kernel, data.X), run)

    def fit_operator(
        self,
        data: Data,
        kernel: Kernel,
        operator: KernelOperator,
        run: Run,
        guess: Dual | None = None,
        growth: float = 1.0,
    ) -> Dual:
        """Fit on an `operator` that other fits may share. Return the dual to start the next from.

        `guess` is such a dual, of a fit on the same data whose `C` was `growth` times smaller.
        """
        qp, settings = self.build_qp(data, operator), self.settings(data.X)
        start: Start = None if guess is None else grown(qp, guess, growth)
        keys = None
        if self.warm_start and guess is None:
            keys = None if kernel.name == "precomputed" else warm.variable_keys(qp, data.X)
            start = self._warm_start(qp, data, keys, kernel, operator, run)
        plan = make_plan(qp, operator, settings.memory, run)
        if self.verbose > 1:
            print(plan, file=sys.stderr)
        try:
            trained = train(qp, data, kernel, operator, settings, run, start, self._random(), plan)
        except NotSeparableError as error:
            raise self._no_hard_margin(data, error.args[0]) from None
        self.__dict__.pop("compression_", None)
        self.__dict__.pop("_remembered", None)
        if keys is not None:
            self._remembered = warm.Remembered.of(trained.model, qp, keys, trained.dual)
        self.adopt(
            model_=trained.model,
            certificate_=trained.certificate,
            n_iter_=trained.iterations if len(data.classes) else int(trained.iterations[0]),
            shape_fit_=data.X.shape,
            **self._further_attributes(data, trained),
        )
        return trained.dual

    def _row_weights(self, data: Data) -> Floats:
        return data.weights

    def _random(self) -> np.random.RandomState | None:
        """Return what deals the folds of a calibration, if there is to be one."""
        return None

    def _no_hard_margin(self, data: Data, subproblem: int) -> InputError:
        """Return the error for a `subproblem` that has no solution at `C=inf`."""
        raise NotImplementedError

    def _further_attributes(self, data: Data, trained: Trained) -> dict[str, Any]:
        """Return the fitted attributes that only this kind of estimator has."""
        return {}

    def _warm_start(
        self,
        qp: DualQP,
        data: Data,
        keys: Indices | None,
        kernel: Kernel,
        operator: KernelOperator,
        run: Run,
    ) -> Start:
        classes, start = len(data.classes), None
        if not self.__sklearn_is_fitted__() or len(self.model_.counts) != max(classes, 1):
            return None
        if keys is not None and (earlier := vars(self).get("_remembered")):
            start = warm.resumed(earlier, qp, keys, kernel, operator, run.unhurried())
        return start or warm.beta_of(self.model_, qp, data.X, classes)

    def _rows_to_predict(self, X: Any) -> Rows:
        if "objects_" in vars(self):
            X = as_dense(self.kernel(X.array if isinstance(X, DeviceRows) else X, self.objects_))
        elif self._model.kernel.function is not None:
            return as_given(on_host(X))
        elif isinstance(X, DeviceRows):
            return check_device_rows(self, X)
        X = super()._rows_to_predict(X)
        if self.model_.kernel.name == "precomputed":
            refuse_sparse(X)
        return X

    @property
    def support_(self) -> Indices:
        """The indices of the support vectors among the training rows."""
        return self._model.support

    @property
    def support_vectors_(self) -> Rows:
        """The support vectors; empty for a precomputed kernel."""
        return self._model.vectors

    @property
    def n_support_(self) -> Indices:
        """The number of support vectors of each class."""
        return self._model.counts

    @property
    def dual_coef_(self) -> Rows:
        """The support vectors' coefficients; sparse if the training rows were."""
        vectors, dual_coef = self._model.vectors, self._model.dual_coef
        return type(vectors)(dual_coef) if sp.issparse(vectors) else dual_coef

    @property
    def intercept_(self) -> Floats:
        """The constant in each decision function."""
        return self._model.intercept

    @property
    def coef_(self) -> Rows:
        """The features' weights in each decision function, for the linear kernel. Read-only."""
        if self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._model.coef
        coef = type(self._model.vectors)(coef) if sp.issparse(coef) else coef
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef

    @property
    def gamma_(self) -> float:
        """The number that `gamma` came to."""
        return self._model.kernel.gamma

    @property
    def fit_status_(self) -> int:
        """0 if the fit converged, and 1 if not."""
        return int(not self.certificate_.converged)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

"""What the five kernel estimators share."""

from typing import Any, ClassVar

import scipy.sparse as sp
from sklearn.utils import Tags

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.data import Data
from dualgap.core.errors import InputError, ParameterError
from dualgap.core.run import Run
from dualgap.estimators import parameters as rule
from dualgap.estimators.base import Estimator
from dualgap.estimators.kernel.choice import KERNEL_RULES, are_objects, choose_kernel
from dualgap.estimators.kernel.forecast import warn_if_long
from dualgap.kernels.functions import Kernel
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel import layout
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.residuals import certificate
from dualgap.problems.kernel.starts import grown
from dualgap.solvers.kernel.solve import Solution, solve
from dualgap.solvers.kernel.state import NotSeparableError, Settings

NU = rule.number(lambda value: 0 < value <= 1, "a number above 0 and at most 1")
COST = rule.number(lambda value: value > 0, "a number above 0")
USE_A_FINITE_C = "so C=inf has no solution. Use a finite C, such as C=1."
SHARED_RULES = {
    **rule.RUN_RULES,
    **KERNEL_RULES,
    "cache_size": rule.POSITIVE,
    "shrinking": rule.FLAG,
}


class KernelEstimator(Estimator):
    """An SVM that is solved in its dual. A subclass says which QP, and how offsets make a model."""

    tol_measure: ClassVar[str] = "KKT violation"
    model_: KernelModel

    def build_qp(self, data: Data, gram: Gram) -> DualQP:
        """Return the training problem."""
        raise NotImplementedError

    def settings(self, kernel: Kernel) -> Settings:
        """Return the parameters as the solver takes them."""
        return Settings(self.tol, self.max_iter, self.cache_size * 2.0**20, not kernel.indefinite)

    def _fit_input(self, X: Any, y: Any, sample_weight: Any) -> Data:
        self.__dict__.pop("objects_", None)
        if callable(self.kernel) and are_objects(X):
            # Strings, graphs, data frames: the kernel gets them whole, as from scikit-learn.
            self.adopt(objects_=X)
            X = as_dense(self.kernel(X, X))
        return super()._fit_input(X, y, sample_weight)

    def fit_data(self, data: Data, run: Run) -> None:
        kernel = choose_kernel(self, data)
        self.fit_gram(data, kernel, training_gram(kernel, data), run)

    def fit_gram(
        self,
        data: Data,
        kernel: Kernel,
        gram: Gram,
        run: Run,
        guess: Dual | None = None,
        growth: float = 1.0,
    ) -> Dual:
        """Fit on a `gram` that other fits may share, and return the dual to start the next from.

        `guess` is such a dual, of a fit on the same data whose `C` was `growth` times smaller.
        """
        qp, settings = self.build_qp(data, gram), self.settings(kernel)
        start = self._warm_start(qp, data) if guess is None else grown(qp, guess, growth)
        if start is None:
            start = self._first_guess(qp, gram, run)
        warn_if_long(qp, gram, settings, run)
        try:
            solution = solve(qp, gram, settings, run, None if kernel.indefinite else start)
        except NotSeparableError as error:
            raise self._no_hard_margin(data, error.args[0]) from None
        beta, intercept = self._functions(qp, solution)
        self.adopt(
            model_=layout.to_model(qp, beta, intercept, kernel, data.X, len(data.classes)),
            certificate_=certificate(solution.residuals, kernel, self.tol, solution.stops),
            n_iter_=solution.iterations if len(data.classes) else int(solution.iterations[0]),
            shape_fit_=data.X.shape,
            **self._further_attributes(qp, data, gram, settings, run, solution),
        )
        return solution.dual

    def _first_guess(self, qp: DualQP, gram: Gram, run: Run) -> Floats | None:
        """Return a β to start from, if there is a quick way to a good one."""
        return None

    def _no_hard_margin(self, data: Data, part: int) -> InputError:
        """Return the error for a `part` that has no solution at `C=inf`."""
        raise NotImplementedError

    def _functions(self, qp: DualQP, solution: Solution) -> tuple[Floats, Floats]:
        """Return the model's coefficient per variable, and its intercept per part."""
        return solution.dual.beta, solution.residuals.offsets[:, 0].copy()

    def _further_attributes(
        self, qp: DualQP, data: Data, gram: Gram, settings: Settings, run: Run, solution: Solution
    ) -> dict[str, Any]:
        """Return the fitted attributes that only this kind of estimator has."""
        return {}

    def _warm_start(self, qp: DualQP, data: Data) -> Floats | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        model, classes = self.model_, len(data.classes)
        if len(model.counts) != max(classes, 1) or model.support.max(initial=0) >= len(qp.labels):
            return None
        beta, _ = layout.from_model(qp, model.support, model.dual_coef, model.intercept, classes)
        return beta * qp.sum_factors(beta)[qp.owners]

    def _rows_to_predict(self, X: Any) -> Rows:
        X = super()._rows_to_predict(
            as_dense(self.kernel(X, self.objects_)) if "objects_" in vars(self) else X
        )
        if self.model_.kernel.name == "precomputed":
            _refuse_sparse(X)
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


def training_gram(kernel: Kernel, data: Data) -> Gram:
    """Return the kernel matrix of the training rows."""
    X = data.X
    if kernel.name == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise InputError(
                f"A precomputed kernel must be a square matrix. Got {X.shape[0]}x{X.shape[1]}."
            )
        _refuse_sparse(X)
    return Gram.of(kernel, X)


def _refuse_sparse(X: Rows) -> None:
    if sp.issparse(X):
        raise ParameterError("Sparse precomputed kernels are not supported: pass a dense array.")

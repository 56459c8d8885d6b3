"""What every estimator shares: the steps of a fit, and the way it ends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dualgap.core.arrays import Rows
from dualgap.core.data import Data
from dualgap.core.errors import warn
from dualgap.core.run import Run, start_run
from dualgap.estimators.deferred import is_dask
from dualgap.estimators.diagnosis import explain
from dualgap.estimators.display import live_progress
from dualgap.estimators.inputs import check_data, check_rows
from dualgap.estimators.parameters import Rule, check_values
from dualgap.problems.certificate import Certificate


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fit ends in a `model_` and a `certificate_`.

    `model_` is a frozen record of plain arrays that owns prediction. All fitted state is held in
    attributes that end in an underscore, and `adopt` sets them, so that a search or a model file
    can make a fitted estimator without `fit`.
    """

    rules: ClassVar[Mapping[str, Rule]]
    """What each constructor parameter accepts."""
    tol_measure: ClassVar[str]
    """The words for the quantity that `tol` bounds."""

    model_: Any
    certificate_: Certificate

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and certify it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows. They are never modified.
        y : array-like of shape (n_samples,)
            The labels or targets.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight `w` counts as `w` copies of that row.

        Returns
        -------
        self
        """
        self.check_parameters()
        before = dict(vars(self))
        try:
            data = self._fit_input(X, y, sample_weight)
        except BaseException:  # an earlier model must not be left with this call's features
            self.__dict__ = before
            raise
        if not self.certificate_.converged:
            warn(explain(self, self.certificate_, data), ConvergenceWarning)
        return self

    def _fit_input(self, X: Any, y: Any, sample_weight: Any) -> Data:
        if is_dask(X):
            from dualgap.estimators.sharded import fit_dask

            return fit_dask(self, X, y, sample_weight)
        data = check_data(self, X, y, sample_weight)
        if self._is_tiny(data):
            self.fit_data(data, Run())
            return data
        with self.start_run() as run:
            self.fit_data(data, run)
        return data

    def _is_tiny(self, data: Data) -> bool:
        """Tell whether the fit will be over before threads, ours or those of BLAS, could help."""
        return False

    def fit_data(self, data: Data, run: Run) -> None:
        """Fit to checked `data` within `run`, without warning: build, solve, certify and adopt."""
        raise NotImplementedError

    def adopt(self, **fitted: Any) -> Self:
        """Take on fitted attributes, such as `model_` and `certificate_`."""
        self.__dict__.update(fitted)
        return self

    def check_parameters(self) -> None:
        """Raise a `ParameterError` unless every parameter follows its rule."""
        check_values(type(self).__name__, vars(self), self.rules)

    @contextmanager
    def start_run(self) -> Iterator[Run]:
        """Yield the `Run` that `n_jobs`, `time_limit` and `verbose` ask for."""
        display = (
            live_progress(type(self).__name__, self.tol_measure, self.tol)
            if self.verbose
            else nullcontext(Run.report)
        )
        with display as report, start_run(self.n_jobs, self.time_limit, report) as run:
            yield run

    def _keep_parameters(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's `locals()` under their names, as scikit-learn requires."""
        self.__dict__.update({name: arguments[name] for name in self.rules})

    @property
    def _model(self) -> Any:
        """`model_`, or scikit-learn's error before a fit."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    def _rows_to_predict(self, X: Any) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return check_rows(self, X)

    if TYPE_CHECKING:  # parameters and fitted attributes are set by name

        def __getattr__(self, name: str) -> Any: ...

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

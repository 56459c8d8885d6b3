"""`RFE` and `RFECV`: scikit-learn's, with each fit started from the one before."""

from collections import Counter
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn import feature_selection
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from dualgap.core.run import start_run
from dualgap.engine.elimination import Elimination, Eliminator
from dualgap.engine.heads import only_standardises
from dualgap.engine.job import Sample, Split
from dualgap.engine.plan import Fit, final_step, is_ours, plan
from dualgap.engine.stacked.forms import has_few_rows
from dualgap.estimators.inputs import check_data
from dualgap.search.arguments import make_splits, make_splitter
from dualgap.search.progress import progress_bar
from dualgap.search.results import report_unconverged_fits
from dualgap.search.scoring import Scoring, own_score


class RFE(feature_selection.RFE):
    """scikit-learn's `RFE`, which shares work between the fits of dualgap's linear models.

    Each fit starts from the one before. On few or wide rows, removing features only updates the
    rows' inner products. The model may follow a `StandardScaler` in a Pipeline, with
    `importance_getter="named_steps.NAME.coef_"`. Anything else gets scikit-learn's loop.

    Parameters
    ----------
    verbose : int, default=0
        Show a progress bar with the time left.
    estimator, n_features_to_select, step, importance_getter
        As in scikit-learn.

    Attributes
    ----------
    estimator_, support_, ranking_, n_features_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from dualgap import RFE, SVC
    >>> RFE(SVC(kernel="linear")).fit(*load_iris(return_X_y=True)).ranking_.tolist()
    [3, 2, 1, 1]
    """

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Remove the features of least weight until few enough are left, and fit to those."""
        self._validate_params()
        reader, wanted = Scoring(None, own_score), self.n_features_to_select  # it has no test rows
        if shared := self._shared(X, y, fit_params, reader):
            fit, sample = shared
            features = sample.X.shape[1]
            if not isinstance(wanted, Integral):
                wanted = int(features * (0.5 if wanted is None else wanted))
            if 0 < wanted < features:
                sizes, found = self._eliminate(
                    fit, sample, wanted, [_all_rows(sample)], reader, None
                )
                return self._keep(found[-1], len(sizes) - 1, sample)
        return super().fit(X, y, **fit_params)

    def _shared(
        self, X: Any, y: Any, params: Mapping[str, Any], reader: Scoring
    ) -> tuple[Fit, Sample] | None:
        """Return the fit to repeat and the checked sample, or None to take scikit-learn's way."""
        prefix, final = final_step(self.estimator)
        if not is_ours(final) or getattr(final, "kernel", "linear") != "linear":
            return None
        if prefix:
            is_known = self.importance_getter == f"named_steps.{prefix[:-2]}.coef_"
            is_known &= only_standardises(self.estimator) and not sp.issparse(X)
            is_known &= reader.methods is not None and all(k.startswith(prefix) for k in params)
        else:
            is_known = self.importance_getter in ("auto", "coef_")
        if not (is_known and hasattr(type(final), "coef_")):
            return None
        checks = {"ensure_min_features": 2, "ensure_all_finite": False, "multi_output": True}
        X, y = validate_data(self, X, y, accept_sparse="csr", **checks)
        sample = Sample(X, y, params)
        settings = (
            plan(self.estimator, [{}], sample, reader.methods) if sample.y.ndim == 1 else None
        )
        return (settings[0].kernels[0][0][0], sample) if settings else None

    def _eliminate(
        self,
        fit: Fit,
        sample: Sample,
        least: int,
        splits: list[Split],
        reader: Scoring,
        n_jobs: int | None,
    ) -> tuple[list[int], list[Elimination]]:
        """Return each fit's number of features, and what became of each of `splits`."""
        prefix, final = final_step(self.estimator)
        final.check_parameters()
        data = check_data(clone(final), *sample[:2], sample.params.get(f"{prefix}sample_weight"))
        features = data.X.shape[1]
        step = int(max(1, self.step * features) if self.step < 1 else self.step)
        sizes = [*range(features, least, -step), least]
        with (
            start_run(final.n_jobs if n_jobs is None else n_jobs) as run,
            progress_bar("Eliminating", self.verbose and len(sizes) * len(splits)) as advance,
        ):
            eliminator = Eliminator(fit, data, sample.y, sizes, bool(prefix), reader, advance)
            found = eliminator.run(splits, run)
        report_unconverged_fits(Counter(status for each in found for status in each.statuses))
        return sizes, found

    def _keep(self, found: Elimination, fit: int, sample: Sample) -> Self:
        """Select the features of this `fit` to all rows."""
        self.ranking_ = found.ranking(fit)
        self.support_ = self.ranking_ == 1
        self.n_features_ = self.support_.sum()
        X, y, params = sample
        self.estimator_ = clone(self.estimator).fit(X[:, self.support_], y, **params)
        return self


class RFECV(feature_selection.RFECV, RFE):
    """scikit-learn's `RFECV`, which shares work as `RFE` does, and solves the splits together.

    Parameters
    ----------
    n_jobs : int, optional
        Threads. The default is that of `estimator`.
    verbose : int, default=0
        Show a progress bar with the time left.
    estimator, step, min_features_to_select, cv, scoring, importance_getter
        As in scikit-learn.

    Attributes
    ----------
    cv_results_, estimator_, support_, ranking_, n_features_
        As in scikit-learn.
    """

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Find the number of features that scores best, and select so many. It takes `groups`."""
        self._validate_params()
        reader = Scoring(self.scoring, self._get_scorer(), is_single=True)
        shared = self._shared(X, y, {}, reader) if params.keys() <= {"groups"} else None
        if not shared or self.min_features_to_select >= self.n_features_in_:
            return super().fit(X, y, **params)
        fit, sample = shared
        splitter = make_splitter(self.cv, self.estimator, sample.y)
        splits = list(make_splits(splitter, sample, params.get("groups")))
        # With few rows, one more split costs next to nothing. Otherwise it waits for its length.
        whole = [_all_rows(sample)] if has_few_rows(sample.X) else []
        least = self.min_features_to_select
        sizes, found = self._eliminate(fit, sample, least, splits + whole, reader, self.n_jobs)
        folds = found[: len(splits)]
        scores = np.array(
            [[value.by_kind["test"] for value in each.values[::-1]] for each in folds]
        )
        fits = np.arange(len(sizes))[::-1]
        rankings = [each.ranking(fits) for each in folds]
        self.cv_results_ = {
            "mean_test_score": scores.mean(axis=0),
            "std_test_score": scores.std(axis=0),
            **{f"split{k}_test_score": each for k, each in enumerate(scores)},
            **{f"split{k}_ranking": each for k, each in enumerate(rankings)},
            **{f"split{k}_support": each == 1 for k, each in enumerate(rankings)},
            "n_features": np.array(sizes[::-1]),
        }
        best = fits[scores.sum(axis=0).argmax()]
        if not whole:
            _, found = self._eliminate(
                fit, sample, sizes[best], [_all_rows(sample)], reader, self.n_jobs
            )
        return self._keep(found[-1], best, sample)

    def as_rfe(self) -> RFE:
        """Return the fitted `RFE` that selects and predicts alike, without the scores."""
        check_is_fitted(self)
        shared = {name: getattr(self, name) for name in ("step", "verbose", "importance_getter")}
        rfe = RFE(self.estimator, n_features_to_select=int(self.n_features_), **shared)
        own = {*self.get_params(deep=False), "cv_results_"}
        rfe.__dict__.update({name: value for name, value in vars(self).items() if name not in own})
        return rfe


def _all_rows(sample: Sample) -> Split:
    rows = np.arange(sample.size)
    return Split(0, rows, rows[:0])

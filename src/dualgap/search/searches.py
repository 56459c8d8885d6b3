"""`GridSearchCV` and `RandomizedSearchCV`, with scikit-learn's interface and our planner."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config, model_selection
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import indexable

from dualgap.core.errors import ParameterError, warn
from dualgap.estimators import parameters as rule
from dualgap.search import ranges, results
from dualgap.search.evaluation import evaluate, make_tasks
from dualgap.search.folds import Fold, Sample
from dualgap.search.plan import final_step, plan
from dualgap.search.scoring import SINGLE, Scoring
from dualgap.search.trials import Job, Outcome

Candidates = list[dict[str, Any]]
_REFINEMENTS = 4  # rounds around the best cell; each can also step past the grid's edge
_RULES = {
    "refit": rule.FLAG
    | rule.Rule(lambda v: isinstance(v, str) or callable(v), "a metric or callable"),
    "error_score": rule.one_of("raise") | rule.number(lambda _: True, "a number"),
    "return_train_score": rule.FLAG,
    "n_jobs": rule.RUN_RULES["n_jobs"],
    "verbose": rule.RUN_RULES["verbose"],
}


class EdgeWarning(UserWarning):
    """A search's best value is the lowest or highest that it tried."""


class _SharedSearch(MetaEstimatorMixin):
    """A `fit` that shares work where the estimator is ours, and is scikit-learn's elsewhere."""

    def _candidates(self, whole: Sample, params: dict[str, Any]) -> Candidates:
        raise NotImplementedError

    def _next_candidates(self, tried: Candidates, best: int) -> Candidates:
        return []

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit the best one.

        Parameters
        ----------
        X, y : array-like
            The rows and their targets.
        **params
            `groups` for the splitter, and `sample_weight` or a Pipeline's `step__sample_weight`.

        Returns
        -------
        self
        """
        rule.check_values(type(self).__name__, vars(self), _RULES)
        fit_params = {k: v for k, v in params.items() if k != "groups" and v is not None}
        X, y, groups = indexable(X, y, params.get("groups"))
        whole = Sample(X, y, fit_params.get("sample_weight"))
        candidates = self._candidates(whole, fit_params)
        settings = plan(self.estimator, candidates, X) if self._can_share(fit_params) else None
        if not settings:
            return super().fit(X, y, **params)

        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = whole.splits(splitter, groups)
        scoring = Scoring(self.estimator, self.scoring, whole.weights is not None)
        self._refit_metric(list(scoring.scorers), scoring.is_multiple)  # for its error, early
        job = Job(scoring, self.return_train_score, self.error_score)
        tried: Candidates = []
        outcomes: list[Outcome] = []
        for _ in range(_REFINEMENTS + 1):
            tasks = make_tasks(settings, len(splits))
            with _progress_bar(len(candidates) * len(splits), self.verbose) as advance:
                fresh = evaluate(tasks, whole, fit_params, splits, job, self.n_jobs, advance)
            for outcome in fresh:
                outcome.candidates = [len(tried) + k for k in outcome.candidates]
            tried, outcomes = tried + candidates, outcomes + fresh
            metrics = self._adopt_results(tried, len(splits), outcomes, scoring)
            guide = self.refit if self.refit in metrics else metrics[0]
            best = self.cv_results_[f"rank_test_{guide}"].argmin()
            candidates = self._next_candidates(tried, best)
            if not (settings := plan(self.estimator, candidates, X)):
                break
        self._finish(whole, fit_params, outcomes, metrics)
        return self

    def _can_share(self, fit_params: dict[str, Any]) -> bool:
        prefix, _ = final_step(self.estimator)
        suffix = "__sample_weight" if prefix else "sample_weight"
        only_weights = all(
            name.endswith(suffix) and np.ndim(value) == 1 for name, value in fit_params.items()
        )
        return only_weights and not get_config()["enable_metadata_routing"]

    def _adopt_results(
        self, tried: Candidates, splits: int, outcomes: list[Outcome], scoring: Scoring
    ) -> list[str]:
        named = dict.fromkeys(name for each in outcomes for name in each.scores.get("test", ()))
        metrics = [name for name in named if name != SINGLE] or list(scoring.scorers)
        metrics = list(scoring.scorers) if scoring.is_multiple else metrics
        kinds = ("test", "train") if self.return_train_score else ("test",)
        self.cv_results_ = results.assemble(
            tried, splits, outcomes, metrics, kinds, self.error_score
        )
        self.n_splits_, self.multimetric_ = splits, scoring.is_multiple or metrics != [SINGLE]
        self.scorer_ = scoring.scorers if scoring.is_multiple else scoring.scorers[SINGLE]
        return metrics

    def _refit_metric(self, metrics: list[str], is_multiple: bool) -> str:
        if is_multiple and self.refit and not callable(self.refit) and self.refit not in metrics:
            raise ParameterError(
                f"For multi-metric scoring, refit must be one of {metrics}, a callable or False. "
                f"Got {self.refit!r} instead."
            )
        return self.refit if is_multiple else SINGLE

    def _finish(
        self,
        whole: Sample,
        fit_params: dict[str, Any],
        outcomes: list[Outcome],
        metrics: list[str],
    ) -> None:
        table = self.cv_results_
        results.report_failures(outcomes, self.error_score)
        results.report_unconverged(table)
        metric, self.edge_params_ = self._refit_metric(metrics, self.multimetric_), {}
        if callable(self.refit):
            self.best_index_ = self.refit(table)
            if not isinstance(self.best_index_, Integral):
                raise TypeError("The callable refit must return an integer.")
            if not 0 <= int(self.best_index_) < len(table["params"]):
                raise IndexError("The callable refit returned an index that is out of range.")
        elif self.refit or not self.multimetric_:
            self.best_index_ = table[f"rank_test_{metric}"].argmin()
            self.best_score_ = table[f"mean_test_{metric}"][self.best_index_]
            self.edge_params_ = results.edges(
                table["params"], table[f"mean_test_{metric}"], self.best_index_
            )
        else:
            return
        self.best_params_ = table["params"][self.best_index_]
        if self.edge_params_:
            ends = (
                f"{k}={self.best_params_[k]:g} is the {end}" for k, end in self.edge_params_.items()
            )
            message = (
                f"The best {' and '.join(ends)} that was tried: a better value may lie beyond."
            )
            warn(message, EdgeWarning)
        if self.refit:
            best, began = clone(self.estimator), time.perf_counter()
            best.set_params(**clone(self.best_params_, safe=False))
            self.best_estimator_ = best.fit(whole.X, whole.y, **fit_params)
            self.refit_time_ = time.perf_counter() - began
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_


class GridSearchCV(_SharedSearch, model_selection.GridSearchCV):
    """scikit-learn's `GridSearchCV`, which shares work between the fits of dualgap's estimators.

    Candidates that differ only in parameters that their kernel ignores are fitted once. Inner
    products are shared between kernels and folds, and each `C` or `reg` starts from the one before.
    A Pipeline's earlier steps are fitted once per fold and setting. Any other estimator gets
    scikit-learn's search.

    Parameters
    ----------
    estimator : estimator
    param_grid : dict, list of dicts, or "auto"
        "auto" derives a grid from the data, and refines it around the best cell.
    n_jobs : int, optional
        Threads. The default is every core.
    verbose : int, default=0
        Show a progress bar with the time left.
    scoring, refit, cv, pre_dispatch, error_score, return_train_score
        As in scikit-learn.

    Attributes
    ----------
    cv_results_ : dict
        As in scikit-learn, and each candidate's worst status under "certificate_status".
    edge_params_ : dict
        The parameters whose best value is the "lowest" or "highest" that was tried.
    """

    def _is_automatic(self) -> bool:
        return isinstance(self.param_grid, str) and self.param_grid == "auto"

    def _candidates(self, whole: Sample, params: dict[str, Any]) -> Candidates:
        if not self._is_automatic():
            return list(ParameterGrid(self.param_grid))
        prefix, final = final_step(self.estimator)
        if not (self._can_share(params) and plan(self.estimator, [{}], whole.X)):
            raise ParameterError(
                'param_grid="auto" needs an estimator of dualgap\'s, alone or at the end of a '
                "Pipeline, with a named kernel, and no metadata but groups and sample weights."
            )
        data = Fold(self.estimator, whole, params, np.arange(whole.size)).data
        grid = ranges.first_grid(final, data)
        return list(ParameterGrid({prefix + name: values for name, values in grid.items()}))

    def _next_candidates(self, tried: Candidates, best: int) -> Candidates:
        if not self._is_automatic():
            return []
        return [
            each for each in ParameterGrid(ranges.grid_around(tried[best])) if each not in tried
        ]


class RandomizedSearchCV(_SharedSearch, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, which shares work as `GridSearchCV` does."""

    def _candidates(self, whole: Sample, params: dict[str, Any]) -> Candidates:
        return list(
            ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)
        )


@contextmanager
def _progress_bar(fits: int, verbose: int) -> Iterator[Callable[[int], None]]:
    if not verbose:
        yield lambda done: None
        return
    from rich import console, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True)) as display:
        task = display.add_task("Searching", total=fits)
        yield lambda done: display.advance(task, done)

"""`GridSearchCV` and `RandomizedSearchCV`: scikit-learn's, with the engine in place of its loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.utils import check_random_state

from dualgap.core.arrays import Floats
from dualgap.core.errors import InputError, ParameterError, warn
from dualgap.engine.evaluation import evaluate
from dualgap.engine.job import Job, Outcome, Sample
from dualgap.engine.plan import Setting, has_callbacks, plan
from dualgap.estimators.deferred import computed
from dualgap.search import results
from dualgap.search.arguments import make_sample, make_splits, make_splitter
from dualgap.search.progress import progress_bar
from dualgap.search.ranges import Candidates, Grid, automatic_grid, explore
from dualgap.search.scoring import Scoring, metrics_of


class EdgeWarning(UserWarning):
    """A search's best value is the lowest or highest that it tried."""


class _SharedSearch(MetaEstimatorMixin):
    """A `fit` that shares work where that is known to be safe, and is scikit-learn's elsewhere.

    Either way the base class checks the parameters, makes the scorers, lays out `cv_results_` and
    chooses the best candidate.
    """

    edge_params_: dict[str, str]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit the best one.

        Parameters
        ----------
        X, y : array-like
            The rows and their targets. A Dask collection is brought into memory.
        **params
            `groups` for the splitter, and `sample_weight` or a Pipeline's `step__sample_weight`.

        Returns
        -------
        self
        """
        self._validate_params()
        X, y, *values = computed(X, y, *params.values())  # splits take rows by position
        params = dict(zip(params, values, strict=True))
        self._search(make_sample(X, y, {k: v for k, v in params.items() if k != "groups"}), params)
        return self

    def _search(self, sample: Sample, params: dict[str, Any]) -> None:
        raise NotImplementedError

    def _plan(self, candidates: Candidates, sample: Sample) -> list[Setting] | None:
        """Return the engine's plan, or None to take scikit-learn's way."""
        is_standard = self._run_search.__module__.startswith(("sklearn.", "dualgap."))
        if has_callbacks(self) or not is_standard:
            return None
        methods = Scoring(self.scoring, self._get_scorers()[0]).methods
        return plan(self.estimator, candidates, sample, methods)

    def _search_unshared(self, sample: Sample, params: dict[str, Any]) -> None:
        self.__dict__.pop("edge_params_", None)
        super().fit(sample.X, sample.y, **params)

    def _search_shared(
        self, sample: Sample, params: dict[str, Any], propose: Callable[[Callable], Any]
    ) -> None:
        """Let `propose` evaluate candidates, in one round or several, and then refit the best."""
        scorer, _ = self._get_scorers()
        weights = self._get_routed_params_for_fit(params).scorer.score.get("sample_weight")
        scoring = Scoring(self.scoring, scorer, weights, self.error_score, self.return_train_score)
        splitter = make_splitter(self.cv, self.estimator, sample.y)
        splits = list(make_splits(splitter, sample, params.get("groups")))
        tried: Candidates = []
        outcomes: list[Outcome] = []
        records: list[dict[str, Any]] = []
        table: dict[str, Any] = {}

        def evaluate_candidates(candidates: Candidates, settings: list[Setting]) -> dict[str, Any]:
            nonlocal records, table
            with progress_bar(
                "Searching", self.verbose and len(candidates) * len(splits)
            ) as advance:
                job = Job(sample, scoring, self.error_score == "raise", advance)
                for outcome in evaluate(settings, splits, job, self.n_jobs):
                    outcome.candidates = [len(tried) + k for k in outcome.candidates]
                    outcomes.append(outcome)
            tried.extend(candidates)
            if all(outcome.error for outcome in outcomes):
                results.report_failures(outcomes, self.error_score)
            records = results.tabulate(outcomes, len(tried), len(splits), scoring)
            table = self._format_results(tried, len(splits), records)
            return table

        propose(evaluate_candidates)
        table[results.STATUS] = results.worst_statuses(records, len(splits))
        results.report_failures(outcomes, self.error_score)
        results.report_unconverged(table)
        self.multimetric_ = isinstance(records[0]["test_scores"], dict)
        if self.multimetric_:
            self._check_refit_for_multimetric(records[0]["test_scores"])
        self.cv_results_, self.n_splits_, self.edge_params_ = table, len(splits), {}
        self.scorer_ = metrics_of(scorer) or scorer
        if self.refit or not self.multimetric_:
            self._choose(table, self.refit if self.multimetric_ else "score")
        if self.refit:
            self._refit(sample)

    def _search_among(self, candidates: Candidates, sample: Sample, params: dict[str, Any]) -> bool:
        """Search in one round, unless the work cannot be shared. Tell which."""
        if settings := self._plan(candidates, sample):
            self._search_shared(sample, params, lambda evaluate: evaluate(candidates, settings))
        return bool(settings)

    def _choose(self, table: dict[str, Any], metric: str) -> None:
        self.best_index_ = self._select_best_index(self.refit, metric, table)
        self.best_params_ = table["params"][self.best_index_]
        if callable(self.refit):
            return
        scores = table[f"mean_test_{metric}"]
        self.best_score_ = scores[self.best_index_]
        self.edge_params_ = results.edges(table["params"], scores, self.best_index_)
        if self.edge_params_:
            ends = " and ".join(
                f"{name}={self.best_params_[name]:g} is the {end}"
                for name, end in self.edge_params_.items()
            )
            warn(f"The best {ends} that was tried: a better value may lie beyond.", EdgeWarning)

    def _refit(self, sample: Sample) -> None:
        best, began = clone(self.estimator), time.perf_counter()
        best.set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_ = best.fit(sample.X, sample.y, **sample.params)
        self.refit_time_ = time.perf_counter() - began
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_

    def _select_best_index(self, refit: Any, metric: str, table: dict[str, Any]) -> int:
        if not callable(refit) and not np.isfinite(table[f"mean_test_{metric}"]).any():
            raise InputError(
                "No candidate has a finite score on every split, so none is the best. If a fit or "
                'the scorer failed, error_score="raise" shows why.'
            )
        return super()._select_best_index(refit, metric, table)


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

    _parameter_constraints: ClassVar = model_selection.GridSearchCV._parameter_constraints | {
        "param_grid": [dict, list, str]
    }

    def _search(self, sample: Sample, params: dict[str, Any]) -> None:
        if isinstance(self.param_grid, str):
            self._search_automatically(sample, params)
        elif not self._search_among(list(ParameterGrid(self.param_grid)), sample, params):
            self._search_unshared(sample, params)

    def _search_automatically(self, sample: Sample, params: dict[str, Any]) -> None:
        if self.param_grid != "auto":
            raise ParameterError(
                f'param_grid must be a dict, a list of dicts or "auto". Got {self.param_grid!r}.'
            )
        grid = automatic_grid(self.estimator, sample)
        if self._plan([{}], sample):

            def propose(evaluate: Callable) -> None:
                self._explore(grid, lambda new: evaluate(new, self._plan(new, sample)))

            self._search_shared(sample, params, propose)
            return
        self._exploration = grid, (sample.X, sample.y, params.get("groups"))
        try:
            self._search_unshared(sample, params)
        finally:
            del self._exploration

    def _run_search(self, evaluate_candidates: Callable, *, callback_ctx: Any = None) -> None:
        callbacks = {"callback_ctx": callback_ctx} if callback_ctx is not None else {}
        if not isinstance(self.param_grid, str):
            super()._run_search(evaluate_candidates, **callbacks)
            return
        grid, arguments = self._exploration
        # A splitter may shuffle anew at each call, and every round needs the same splits.
        splits = check_cv(list(self.cv.split(*arguments))) if hasattr(self.cv, "split") else None

        def evaluate(candidates: Candidates) -> dict[str, Any]:
            fits = len(candidates) * self.n_splits_ if callbacks else None
            with self._task("round", max_subtasks=fits, sequential_subtasks=False, **whole) as step:
                return evaluate_candidates(candidates, splits, **step)

        with self._task("search", max_subtasks=None, **callbacks) as whole:
            self._explore(grid, evaluate)

    @contextmanager
    def _task(self, name: str, callback_ctx: Any = None, **options: Any) -> Iterator[dict]:
        """Tell any callbacks of a task, and yield the keywords that pass its context on."""
        if callback_ctx is None:
            yield {}
            return
        context = callback_ctx.subcontext(name, **options)
        context.call_on_fit_task_begin(estimator=self)
        yield {"callback_ctx": context}
        context.call_on_fit_task_end(estimator=self)

    def _explore(self, grid: Grid, evaluate: Callable[[Candidates], dict[str, Any]]) -> None:
        def mean_scores(candidates: Candidates) -> Floats:
            table = evaluate(candidates)
            first = next(key for key in table if key.startswith("mean_test_"))
            return table.get(f"mean_test_{self.refit}", table[first])

        explore(grid, mean_scores)


class RandomizedSearchCV(_SharedSearch, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`, which shares work as `GridSearchCV` does."""

    def _search(self, sample: Sample, params: dict[str, Any]) -> None:
        random = check_random_state(self.random_state)
        state = random.get_state()
        sampler = ParameterSampler(self.param_distributions, self.n_iter, random_state=random)
        if not self._search_among(list(sampler), sample, params):
            random.set_state(state)  # scikit-learn draws the same candidates again
            self._search_unshared(sample, params)

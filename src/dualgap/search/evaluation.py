"""Fit and score the planned candidates on every split: on our threads, or on a Dask cluster."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn import config_context, get_config

from dualgap.core.arrays import Indices
from dualgap.core.run import Run, start_run
from dualgap.estimators.inputs import check_rows
from dualgap.kernels.shared import SharedProducts
from dualgap.search.folds import Fold, Sample
from dualgap.search.plan import Fit, Setting
from dualgap.search.scoring import Scoring
from dualgap.search.walks import Walker, in_walking_order, share_products

_FEW_VALUES = 4000  # with fewer rows × features, fits are mostly Python: threads would queue


@dataclass
class Outcome:
    """What came of one fit on one split. A fit that failed has no `status` and no scores."""

    candidates: list[int]
    split: int
    status: int | None = None
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # "test", "train"
    fit_time: float = 0.0
    score_time: float = 0.0
    errors: list[str] = field(default_factory=list)


class Job(NamedTuple):
    """What is the same for every fit, apart from the data."""

    scoring: Scoring
    with_train_scores: bool
    error_score: float | str


class Task(NamedTuple):
    """The walks of one kernel on one split, for one setting of the earlier steps."""

    setting: int
    template: Any
    split: int
    walks: list[list[Fit]]


def make_tasks(settings: Sequence[Setting], splits: int) -> list[Task]:
    """Return the tasks, with those that share a fold next to each other."""
    tasks = []
    for index, setting in enumerate(settings):
        groups = [
            [in_walking_order(w.values()) for w in g.values()] for g in setting.groups.values()
        ]
        tasks += [
            Task(index, setting.template, s, walks) for s in range(splits) for walks in groups
        ]
    return tasks


def evaluate(
    tasks: Sequence[Task],
    whole: Sample,
    fit_params: Mapping[str, Any],
    splits: Sequence[tuple[Indices, Indices]],
    job: Job,
    n_jobs: int | None,
    advance: Callable[[int], None],
) -> list[Outcome]:
    """Run `tasks`, and tell `advance` how many candidates each finished fit stood for."""
    backend = joblib.parallel.get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend":
        from dualgap.cluster.tasks import upload

        # What the backend would scatter by itself is lost with the worker that holds it.
        rows = upload(backend.client, (whole, fit_params))
        folds = [upload(backend.client, split) for split in splits]
        results = joblib.Parallel(n_jobs or -1, batch_size=1)(
            joblib.delayed(_run_remotely)(task, job, rows, folds[task.split]) for task in tasks
        )
        advance(sum(len(outcome.candidates) for result in results for outcome in result))
    else:
        with start_run(n_jobs) as run:
            results = _run_here(tasks, whole, fit_params, splits, job, run, advance)
    return [outcome for result in results for outcome in result]


def _run_remotely(task: Task, job: Job, rows: tuple, split: tuple) -> list[Outcome]:
    (whole, fit_params), (train, test) = rows, split
    with start_run(1) as run:  # the cluster has a task for each of its threads
        return list(_Split(task.template, whole, fit_params, train, test, job, {}).run(task, run))


def _run_here(
    tasks: Sequence[Task],
    whole: Sample,
    fit_params: Mapping[str, Any],
    splits: Sequence[tuple[Indices, Indices]],
    job: Job,
    run: Run,
    advance: Callable[[int], None],
) -> list[list[Outcome]]:
    templates, config, lock = {t.setting: t.template for t in tasks}, get_config(), threading.Lock()
    products: dict[str, SharedProducts] = {}

    @lru_cache(run.threads + 1)
    def split_for(setting: int, split: int) -> _Split:
        return _Split(templates[setting], whole, fit_params, *splits[split], job, products)

    def run_task(task: Task) -> list[Outcome]:
        outcomes = []
        with lock:
            split = split_for(task.setting, task.split)
        with config_context(**config):
            for outcome in split.run(task, run):
                outcomes.append(outcome)
                advance(len(outcome.candidates))
        return outcomes

    is_small = np.prod(getattr(whole.X, "shape", np.inf)) < _FEW_VALUES and len(splits[0][0]) < 500
    return (replace(run, threads=1) if is_small else run).map(run_task, tasks)


class _Split:
    """A fold with its samples for scoring. The first task to need them makes them."""

    def __init__(
        self,
        template: Any,
        whole: Sample,
        fit_params: Mapping[str, Any],
        train: Indices,
        test: Indices,
        job: Job,
        products: dict[str, SharedProducts],
    ) -> None:
        self.arguments = template, whole, fit_params, train
        self.rows = {"test": test, "train": train} if job.with_train_scores else {"test": test}
        self.job, self.products, self.lock = job, products, threading.Lock()
        self.ready: tuple[Fold, SharedProducts, Indices] | None = None
        self.samples: dict[str, Sample] = {}

    def run(self, task: Task, run: Run) -> Iterator[Outcome]:
        walker, last = None, Outcome([], task.split)
        for walk in task.walks:
            if walker is not None:
                walker.restart()
            for fit in walk:
                outcome, began = Outcome(fit.candidates, task.split), time.perf_counter()
                try:
                    fold, products, rows = self._prepare()
                    walker = walker or Walker(fold.data, products, rows, run)
                    estimator = fit.estimator(fold.data.X.shape[1])
                    walker.fit(estimator)
                except Exception:
                    self._record_error(outcome)
                else:
                    outcome.status = int(estimator.certificate_.codes.max())
                    outcome.fit_time = time.perf_counter() - began
                    if walker.is_repeat and self.job.scoring.is_standard:
                        outcome.scores, outcome.errors = last.scores, last.errors
                    else:
                        self._score(estimator, fold, outcome)
                    last = outcome
                    outcome.score_time = time.perf_counter() - began - outcome.fit_time
                yield outcome

    def _prepare(self) -> tuple[Fold, SharedProducts, Indices]:
        with self.lock:
            if self.ready is None:
                fold = Fold(*self.arguments)
                self.ready = fold, *self._products(fold)
            return self.ready

    def _products(self, fold: Fold) -> tuple[SharedProducts, Indices]:
        """Return the inner products of all rows, unless the fold has transformed its own."""
        data, checker = fold.data, fold.checker
        if fold.steps or fold.is_masked or fold.is_pairwise:
            return share_products(data.X, data.y, checker), np.arange(data.X.shape[0])
        if "whole" not in self.products:
            X, y, _ = fold.whole
            self.products.setdefault("whole", share_products(check_rows(checker, X), y, checker))
        return self.products["whole"], fold.train

    def _score(self, estimator: Any, fold: Fold, outcome: Outcome) -> None:
        scoring = self.job.scoring
        estimator = estimator if scoring.is_standard else fold.dressed(estimator)
        for kind, rows in self.rows.items():
            try:
                with self.lock:
                    if kind not in self.samples:
                        sample = fold.sample(rows)
                        self.samples[kind] = (
                            fold.transformed(sample) if scoring.is_standard else sample
                        )
            except Exception:
                self._record_error(outcome)
            else:
                outcome.scores[kind] = scoring.score(
                    estimator, self.samples[kind], lambda: self._record_error(outcome)
                )

    def _record_error(self, outcome: Outcome) -> float:
        """Deal with the exception that is being handled, as `error_score` asks."""
        if isinstance(self.job.error_score, str):
            raise
        outcome.errors.append(traceback.format_exc(limit=0).strip())
        return self.job.error_score

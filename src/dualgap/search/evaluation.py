"""Spread the planned fits over our threads, or over a Dask cluster."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn import config_context, get_config

from dualgap.core.arrays import Indices
from dualgap.core.run import Run, start_run
from dualgap.kernels.shared import SharedProducts
from dualgap.search.folds import Sample
from dualgap.search.plan import Fit, Setting
from dualgap.search.trials import Job, Outcome, Trials
from dualgap.search.walks import in_walking_order

_FEW_VALUES = 4000  # with fewer rows × features, fits are mostly Python: threads would queue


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
        trials = Trials(task.template, whole, fit_params, train, test, job)
        return list(trials.run(task.walks, task.split, run))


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
    def trials_for(setting: int, split: int) -> Trials:
        return Trials(templates[setting], whole, fit_params, *splits[split], job, products)

    def run_task(task: Task) -> list[Outcome]:
        outcomes = []
        with lock:
            trials = trials_for(task.setting, task.split)
        with config_context(**config):
            for outcome in trials.run(task.walks, task.split, run):
                outcomes.append(outcome)
                advance(len(outcome.candidates))
        return outcomes

    is_small = np.prod(getattr(whole.X, "shape", np.inf)) < _FEW_VALUES and len(splits[0][0]) < 500
    return (replace(run, threads=1) if is_small else run).map(run_task, tasks)

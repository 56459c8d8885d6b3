"""Spread the planned fits over our threads, or over a Dask cluster.

A user's own code, in a Pipeline's head or in a scorer, runs on the calling thread in a fixed order.
So it need not be thread-safe, and `np.random.seed` makes it repeatable.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, groupby
from typing import Any

import joblib
from sklearn import config_context, get_config

from dualgap.core.run import Run, start_run
from dualgap.engine.folds import FailedFold, Fold, make_folds, splits_at_once
from dualgap.engine.job import Job, Outcome, Split
from dualgap.engine.plan import Setting, Walk, is_pairwise
from dualgap.engine.stacked.batches import run_batches
from dualgap.engine.stacked.forms import KernelForm, SquaredHingeForm, form_of
from dualgap.engine.trials import describe, run_walks

_FEW_VALUES = 4000  # with fewer rows × features, fits are mostly Python: threads would queue
_FEW_ROWS = 600  # more make a long fit, however few their features
_WAVE_VALUES = 2**23  # rows × features of the folds that are prepared before any is fitted

Task = Callable[[Run], list[Outcome]]


def evaluate(
    settings: Sequence[Setting], splits: Iterable[Split], job: Job, n_jobs: int | None
) -> Iterator[Outcome]:
    """Yield an outcome for each planned fit on each split, in no set order.

    `splits` is read once per setting, and only a little ahead of the outcomes.
    """
    backend = joblib.parallel.get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend":
        return _evaluate_on_cluster(backend.client, settings, list(splits), job, n_jobs)
    return _evaluate_here(settings, splits, job, n_jobs)


def _evaluate_here(
    settings: Sequence[Setting], splits: Iterable[Split], job: Job, n_jobs: int | None
) -> Iterator[Outcome]:
    wave: list[Fold] = []
    values = count = 0
    for fold in chain.from_iterable(make_folds(setting, job, splits) for setting in settings):
        if isinstance(fold, FailedFold):
            yield from _failures(fold, job)
            continue
        wave.append(fold)
        values, count = values + fold.X.size, count + len(fold.splits)
        if values > _WAVE_VALUES or count >= splits_at_once(job.sample):
            yield from _run_wave(wave, job, n_jobs)
            wave, values, count = [], 0, 0
    if wave:
        yield from _run_wave(wave, job, n_jobs)


def _run_wave(folds: list[Fold], job: Job, n_jobs: int | None) -> Iterator[Outcome]:
    together: list[Task] = []  # each has many fits
    apart: list[Task] = []
    for _, group in groupby(folds, lambda fold: (id(fold.setting), fold.can_skip_head)):
        alike = list(group)
        for walks in alike[0].setting.kernels:
            form = _common_form(alike[0], walks)
            if form is SquaredHingeForm:  # each `C` has a matrix of its own
                together += [partial(run_batches, form, alike, [[fit]]) for fit in chain(*walks)]
            elif form:
                together.append(partial(run_batches, form, alike, walks))
            else:
                apart += [partial(run_walks, f, split, walks) for f in alike for split in f.splits]
    rows, features = folds[0].X.shape
    is_small = rows * features < _FEW_VALUES and rows < _FEW_ROWS
    in_turn = is_small or not all(fold.can_skip_head for fold in folds)
    config = get_config()
    with start_run(n_jobs) as run:

        def run_task(task: Task) -> list[Outcome]:
            with config_context(**config) if run.threads > 1 else nullcontext():
                return task(run)

        if in_turn:  # each fit can still use every thread
            results = run.map(run_task, together) + [task(run) for task in apart]
        else:
            results = run.map(run_task, together + apart)
    return chain.from_iterable(results)


def _common_form(fold: Fold, walks: list[Walk]) -> type[KernelForm] | None:
    if not fold.can_skip_head or (is_pairwise(fold.checker) and fold.places is not None):
        return None
    forms = {form_of(fit, fold.X, fold.job.reader.methods) for fit in chain(*walks)}
    return forms.pop() if len(forms) == 1 else None


def _failures(fold: FailedFold, job: Job) -> Iterator[Outcome]:
    for fit in chain.from_iterable(chain.from_iterable(fold.setting.kernels)):
        for split in fold.splits:
            job.advance(len(fit.candidates))
            yield Outcome(fit.candidates, split.number, error=describe(fold.error))


def _evaluate_on_cluster(
    client: Any, settings: Sequence[Setting], splits: list[Split], job: Job, n_jobs: int | None
) -> Iterator[Outcome]:
    from dualgap.cluster.tasks import upload

    # What the backend would scatter by itself is lost with the worker that holds it.
    remote_job = upload(client, Job(job.sample, job.reader, job.raises))
    remote_splits = [upload(client, split) for split in splits]
    results = joblib.Parallel(n_jobs or -1, batch_size=1)(
        joblib.delayed(_run_remotely)(Setting(template, [walks]), split, remote_job, get_config())
        for template, kernels in settings
        for split in remote_splits
        for walks in kernels
    )
    for outcome in chain.from_iterable(results):
        job.advance(len(outcome.candidates))
        yield outcome


def _run_remotely(setting: Setting, split: Split, job: Job, config: dict) -> list[Outcome]:
    with config_context(**config):  # the cluster has a task for each of its threads
        return list(_evaluate_here([setting], [split], job, n_jobs=1))

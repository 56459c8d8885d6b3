"""The fits of one kernel on many splits, solved together and read with no estimator built."""

import operator
from dataclasses import replace
from functools import partial
from itertools import chain

from dualgap.core.run import Run
from dualgap.engine.folds import Fold
from dualgap.engine.job import Outcome, Split
from dualgap.engine.plan import Walk
from dualgap.engine.stacked.batch import Batch
from dualgap.engine.stacked.designs import Design, Targets
from dualgap.engine.stacked.forms import KernelForm, SquaredHingeForm
from dualgap.engine.trials import run_walks
from dualgap.estimators.kernel.choice import USED_PARAMETERS
from dualgap.kernels.functions import Kernel

_NEARLY_ALL = 0.95  # the share of the rows in a fit, from which the fit to all is a good start
_MOST_CLASSES = 128  # with more, a model finds the values of all pairs much sooner
_TINY = 800  # rows × fits in a batch; with fewer it is mostly Python, and threads would queue


def run_batches(
    kind: type[KernelForm], folds: list[Fold], walks: list[Walk], run: Run
) -> list[Outcome]:
    """Fit and read `walks`, which have one kernel matrix, on every split of `folds`.

    What is out of the ordinary is left to `run_walks`, which gives any error to the fit at fault.
    """
    forms, batches, tasks = [kind(walk[0], folds[0].X) for walk in walks], [], []
    try:
        targets = Targets.of(folds[0])
        for fold in folds:
            design = Design.of(fold, targets)
            is_suited = design.has_every_class() & (len(targets.classes) <= _MOST_CLASSES)
            if kind is SquaredHingeForm:  # a bootstrap's repeated rows need diagonals of their own
                weights = design.weights
                is_suited &= ((weights == 0) | (weights == weights.max(axis=0))).all(axis=1)
            others = [fold.splits[k] for k in (~is_suited).nonzero()[0]]
            tasks += [partial(run_walks, fold, split, walks, run) for split in others]
            for kernel, alike in _by_kernel(design.take(is_suited.nonzero()[0]), forms[0]):
                batches.append(Batch(alike, kernel, walks, forms, run))
        splits = [split for batch in batches for split in batch.design.splits]
        is_anchored = _leave_few_out(splits, folds[0]) and batches[0].is_convex
        anchors = batches[0].anchors(targets) if is_anchored else {}
        tasks += [partial(batch.outcomes, anchors) for batch in batches]
        size = len(splits) * len(targets.y) * sum(map(len, walks))
        results = (run if size >= _TINY * len(tasks) else replace(run, threads=1)).map(
            operator.call, tasks
        )
    except ValueError:
        cells = [(fold, split) for fold in folds for split in fold.splits]
        results = run.map(lambda cell: run_walks(*cell, walks, run), cells)
    return list(chain.from_iterable(results))


def _by_kernel(design: Design, form: KernelForm) -> list[tuple[Kernel, Design]]:
    """Group the splits by their kernel, which `gamma="scale"` takes from the training rows."""
    splits, parameters = design.splits, vars(form.estimator)
    varies = parameters.get("kernel") in USED_PARAMETERS and parameters["gamma"] == "scale"
    groups: dict[Kernel, list[int]] = {}
    for k, split in enumerate(splits):
        if k == 0 or (varies and split.train is not splits[k - 1].train):
            group = groups.setdefault(form.kernel(design.data(k)), [])
        group.append(k)
    return [(kernel, design.take(group)) for kernel, group in groups.items()]


def _leave_few_out(splits: list[Split], fold: Fold) -> bool:
    """Tell whether the fit to all rows is a good start for every split."""
    if len(splits) < 3 or fold.places is not None:  # a head lays its rows out in its own order
        return False
    least = _NEARLY_ALL * fold.X.shape[0]
    return all(split.order is None and len(split.train) >= least for split in splits)

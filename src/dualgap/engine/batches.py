"""The fits of one kernel on many splits, solved together and read with no estimator built."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from dualgap.core.arrays import spans
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.engine.anchors import Anchor
from dualgap.engine.designs import Design, Targets
from dualgap.engine.folds import Fold
from dualgap.engine.forms import KernelForm, SquaredHingeForm
from dualgap.engine.job import Outcome
from dualgap.engine.plan import Fit, Walk
from dualgap.engine.responses import Cells
from dualgap.engine.stacks import Functions
from dualgap.engine.trials import run_walks
from dualgap.engine.walks import tabulated_for
from dualgap.estimators.kernel.choice import USED_PARAMETERS
from dualgap.kernels.backends.table import TableOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.starts import grown
from dualgap.solvers.kernel.plan import LARGEST_BLOCK
from dualgap.solvers.kernel.training import linear_start, training_operator

_VARIABLES = 2**14  # in one solve; its arrays then stay in the processor's cache
_FEW_VARIABLES = 2000  # below which a solve is mostly Python, so a walk's fits start cold, together
_NEARLY_ALL = 0.95  # the share of the rows in a fit, from which the fit to all is a good start

Anchors = dict[int, Anchor]
"""By the `id` of their `Fit`."""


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
            is_suited = design.has_every_class()
            if kind is SquaredHingeForm:  # a bootstrap's repeated rows need diagonals of their own
                weights = design.weights
                is_suited &= ((weights == 0) | (weights == weights.max(axis=0))).all(axis=1)
            others = [fold.splits[k] for k in (~is_suited).nonzero()[0]]
            tasks += [partial(run_walks, fold, split, walks, run) for split in others]
            for kernel, alike in _by_kernel(design.take(is_suited.nonzero()[0]), forms[0]):
                batches.append(_Batch(alike, kernel, walks, forms, run))
        anchors = batches[0].anchors(targets) if _leave_few_out(batches, targets) else {}
        tasks += [partial(batch.outcomes, anchors) for batch in batches]
        results = run.map(lambda task: task(), tasks)
    except ValueError:
        cells = [(fold, split) for fold in folds for split in fold.splits]
        results = run.map(lambda cell: run_walks(*cell, walks, run), cells)
    return list(chain.from_iterable(results))


@dataclass
class _Batch:
    """The `walks`, each with its form, on splits that have one kernel matrix."""

    design: Design
    kernel: Kernel
    walks: list[Walk]
    forms: list[KernelForm]
    run: Run

    @lazy
    def operator(self) -> KernelOperator:
        design, form, fold = self.design, self.forms[0], self.design.fold
        if isinstance(form, SquaredHingeForm):
            ridge = form.ridge(design.weights.max(axis=0))
            return TableOperator.given(fold.centred_products + np.diag(ridge))
        operator, memory = training_operator(self.kernel, fold.X, self.run), form.settings.memory
        is_only_kernel = len(fold.setting.kernels) == 1 and len(design.splits) == len(fold.splits)
        if not is_only_kernel and fold.products is not None:
            operator = fold.products.serve(operator, np.arange(operator.size), memory, self.run)
        fits = len(design.splits) * sum(map(len, self.walks))
        return tabulated_for(fits, operator, design.data(0), memory, self.run)

    @lazy
    def is_convex(self) -> bool:
        """Whether each fit ends at the same model from any start."""
        if self.kernel.name == "precomputed":
            return self.design.fold.is_semidefinite
        return not self.kernel.indefinite

    def anchors(self, targets: Targets) -> Anchors:
        """Solve each fit on all rows."""
        anchors, arrays = {}, (targets.y[None], targets.weights[None], targets.classes)
        for walk, form in zip(self.walks, self.forms, strict=True):
            unit, costs = form.stack(*arrays), form.costs(*arrays)[0]
            for fit in walk:
                stack = unit.scaled(np.array([[fit.parameters["C"]]]))
                functions = form.solve(stack, self.kernel, self.operator, self.run)
                anchors[id(fit)] = Anchor(stack, costs, functions)
        return anchors

    def outcomes(self, anchors: Anchors) -> list[Outcome]:
        """Solve and read every fit on every split."""
        _, tasks = self.operator, []
        for walk, form in zip(self.walks, self.forms, strict=True):
            if anchors:
                tasks += [task for fit in walk for task in self._near(anchors[id(fit)], fit, form)]
            else:
                tasks += [partial(self._walk, part, walk, form) for part in _parts(self.design)]
        results = self.run.map(lambda task: list(task()), tasks)
        del self.operator  # its table may be large
        return list(chain.from_iterable(results))

    def _walk(self, design: Design, walk: Walk, form: KernelForm) -> Iterator[Outcome]:
        """Solve each `C` from the solutions of the one before."""
        unit, last, last_C = form.stack(design.y, design.weights, design.classes), None, 1.0
        is_tiny = len(unit.qp.start) < _FEW_VARIABLES
        for fits in [walk] if is_tiny else [[fit] for fit in walk]:
            began, C = time.perf_counter(), fits[0].parameters["C"]
            stack, start = unit.scaled(np.array([[fit.parameters["C"]] for fit in fits])), None
            if last is not None and not last.statuses.any() and self.is_convex:
                start = grown(stack.qp, last.dual, C / last_C)
            elif self.operator.is_linear:
                start = linear_start(stack.qp, design.fold.X, form.settings, self.run)
            last, last_C = form.solve(stack, self.kernel, self.operator, self.run, start), C
            yield from self._read(design, fits, form, last, began)

    def _near(self, anchor: Anchor, fit: Fit, form: KernelForm) -> Iterator[partial]:
        """Yield the tasks that find `fit` on each split from its `anchor`."""
        design, is_known = self.design, np.zeros(len(self.design.splits), bool)
        if has_same_kernel := anchor.functions.operator is self.operator:
            costs = form.costs(design.y, design.weights, design.classes)
            is_known = anchor.answers_for(costs, design.asks_only_own_class())

        def recall(part: Design) -> Iterator[Outcome]:
            return self._read(part, [fit], form, anchor.functions, time.perf_counter())

        def solve(part: Design) -> Iterator[Outcome]:
            began, costs = time.perf_counter(), form.costs(part.y, part.weights, part.classes)
            stack, start = anchor.nearby(costs, has_same_kernel)
            functions = form.solve(stack, self.kernel, self.operator, self.run, start)
            return self._read(part, [fit], form, functions, began)

        if is_known.any():
            yield partial(recall, design.take(is_known.nonzero()[0]))
        yield from (partial(solve, part) for part in _parts(design.take((~is_known).nonzero()[0])))

    def _read(
        self, design: Design, fits: list[Fit], form: KernelForm, solved: Functions, began: float
    ) -> Iterator[Outcome]:
        """Read `fits` on each split. `solved` has each of those, or one that stands for all."""
        fold, reader, count = design.fold, design.fold.job.reader, len(design.splits)
        if isinstance(form, SquaredHingeForm):  # the ridge is no part of a prediction
            solved = solved._replace(operator=TableOperator.given(fold.centred_products))
        responses = form.responses(solved, design.classes, form.estimator, self.run)
        codes = solved.statuses.reshape(-1, responses.per_fit(len(design.classes))).max(axis=1)
        (own, rows), subsets = design.questions
        solving = (time.perf_counter() - began) / (count * len(fits))
        for k, fit in enumerate(fits):
            began, first = time.perf_counter(), k * count
            model = responses.recorded(reader.methods, Cells((first + own) % len(codes), rows))
            values = [reader.read(model, each) for each in subsets]
            scoring = (time.perf_counter() - began) / count
            statuses = codes.take(np.arange(first, first + count), mode="wrap").tolist()
            for split, status, value in zip(design.splits, statuses, values, strict=True):
                if status and isinstance(form, SquaredHingeForm):  # its own solver may do better
                    yield from run_walks(fold, split, [[fit]], self.run)
                else:
                    yield Outcome(fit.candidates, split.number, status, value, solving, scoring)
            fold.job.advance(count * len(fit.candidates))


def _parts(design: Design) -> list[Design]:
    """Cut `design` into the splits that are solved at once."""
    rows, indices = design.y.shape[1], np.arange(len(design.splits))
    variables = rows * (max(len(design.classes) - 1, 0) or 2)
    step = 1 if rows > LARGEST_BLOCK else _VARIABLES // variables
    return [design.take(indices[span]) for span in spans(len(indices), step)]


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


def _leave_few_out(batches: list[_Batch], targets: Targets) -> bool:
    """Tell whether the fit to all rows is worth making, as a start for every split."""
    splits = [split for batch in batches for split in batch.design.splits]
    least = _NEARLY_ALL * len(targets.y)
    if len(splits) < 3 or any(each.order is not None or len(each.train) < least for each in splits):
        return False
    # A head lays its rows out in an order of its own.
    return batches[0].design.fold.places is None and batches[0].is_convex

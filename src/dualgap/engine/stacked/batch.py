"""The fits on splits that have one kernel matrix."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, product

import numpy as np

from dualgap.core.arrays import Indices, spans
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.engine.job import Outcome
from dualgap.engine.plan import Fit, Walk
from dualgap.engine.stacked.anchors import Anchor
from dualgap.engine.stacked.designs import Design, Targets
from dualgap.engine.stacked.forms import KernelForm, SquaredHingeForm, has_few_rows
from dualgap.engine.stacked.stacks import Cells, Functions
from dualgap.engine.trials import run_walks
from dualgap.engine.walks import tabulated_for
from dualgap.kernels.backends.table import TableOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.operator import KernelOperator
from dualgap.problems.kernel.starts import grown
from dualgap.solvers.kernel.plan import LARGEST_BLOCK
from dualgap.solvers.kernel.solve import Start
from dualgap.solvers.kernel.training import linear_start, training_operator

_VARIABLES = 2**14  # in one solve; its arrays then stay in the processor's cache
_FEW_VARIABLES = 2000  # below which a solve is mostly Python, so a walk's fits start cold, together
_EXPENSIVE = 4.0  # nanoseconds of an entry, from which kernels share one table of inner products
_MANY_SINGLES = 30  # rows that are left out one by one; fewer do not repay a tableau

Anchors = dict[int, Anchor]
"""By the `id` of their `Fit`."""


@dataclass
class Batch:
    """The `walks`, each with its form, on splits that have one kernel matrix."""

    design: Design
    kernel: Kernel
    walks: list[Walk]
    forms: list[KernelForm]
    run: Run

    @lazy
    def operator(self) -> KernelOperator:
        """The kernel matrix on all the rows of the fold, as a table if that pays."""
        design, form, fold = self.design, self.forms[0], self.design.fold
        if isinstance(form, SquaredHingeForm):
            ridge = form.ridge(design.weights.max(axis=0))
            return TableOperator.given(fold.centred_products + np.diag(ridge))
        if self.kernel.name == "linear" and has_few_rows(fold.X):
            return TableOperator.given(fold.centred_products)
        operator, memory = training_operator(self.kernel, fold.X, self.run), form.settings.memory
        fits = len(design.splits) * sum(map(len, self.walks))
        is_only_kernel = len(fold.setting.kernels) == 1 and len(design.splits) == len(fold.splits)
        if is_only_kernel or operator.cost < _EXPENSIVE:
            operator = tabulated_for(fits, operator, design.data(0), memory, self.run)
        if is_only_kernel or operator.is_stored or fold.products is None:
            return operator
        return fold.products.serve(operator, np.arange(operator.size), memory, self.run)

    @lazy
    def is_convex(self) -> bool:
        """Whether each fit ends at the same model from any start."""
        if self.kernel.name == "precomputed":
            return self.design.fold.is_semidefinite
        return not self.kernel.indefinite

    def anchors(self, targets: Targets) -> Anchors:
        """Solve each fit on all rows."""
        splits, fits = self.design.splits, sum(map(len, self.walks))
        singles = sum(len(split.train) == len(targets.y) - 1 for split in splits)
        has_tableaus = singles == len(splits) >= _MANY_SINGLES
        anchors, arrays = {}, (targets.y[None], targets.weights[None], targets.classes)
        for walk, form in zip(self.walks, self.forms, strict=True):
            unit, costs = form.stack(*arrays), form.costs(*arrays)[0]
            for fit in walk:
                stack = unit.scaled(np.array([[fit.parameters["C"]]]))
                functions = form.solve(stack, self.kernel, self.operator, self.run)
                memory = has_tableaus * form.settings.memory / 2 / fits
                anchors[id(fit)] = Anchor(stack, costs, functions).with_tableaus(memory, self.run)
        return anchors

    def outcomes(self, anchors: Anchors) -> list[Outcome]:
        """Solve and read every fit on every split."""
        design, operator = self.design, self.operator
        tasks: list[Callable[[], Iterable[Outcome]]] = []
        # Without a table, a model computes each entry once for all the pairs that need it.
        needs_models = len(design.classes) > 2 and not operator.is_stored
        for walk, form in zip(self.walks, self.forms, strict=True):
            if needs_models:
                alone = partial(run_walks, design.fold, walks=[walk], run=self.run)
                tasks += [partial(alone, split) for split in design.splits]
            elif anchors:
                tasks += [task for fit in walk for task in self._near(anchors[id(fit)], fit, form)]
            else:
                parts = _parts(design, np.arange(len(design.splits)))
                tasks += [partial(self._walk, part, walk, form) for part in parts]
        results = self.run.map(lambda task: list(task()), tasks)
        del self.operator  # its table may be large
        return list(chain.from_iterable(results))

    def _walk(self, design: Design, walk: Walk, form: KernelForm) -> Iterator[Outcome]:
        """Solve each `C` from the solutions of the one before, and then read them all."""
        began = time.perf_counter()
        strengths = np.array([[fit.parameters["C"]] for fit in walk], float)
        unit = form.stack(design.y, design.weights, design.classes)
        solved: list[Functions] = []
        step = len(walk) if len(unit.qp.start) < _FEW_VARIABLES else 1
        for k in range(0, len(walk), step):
            stack = unit.scaled(strengths[k : k + step])
            start: Start = None
            if solved and not solved[-1].statuses.any() and self.is_convex:
                start = grown(stack.qp, solved[-1].dual, strengths[k, 0] / strengths[k - 1, 0])
            elif self.operator.is_linear:
                start = linear_start(stack.qp, design.fold.X, form.settings, self.run)
            solved.append(form.solve(stack, self.kernel, self.operator, self.run, start))
            _advance(design, walk[k : k + step])
        return self._read(design, walk, form, Functions.join(unit.qp, solved), began)

    def _near(self, anchor: Anchor, fit: Fit, form: KernelForm) -> Iterator[partial]:
        """Yield the tasks that find `fit` on each split from its `anchor`."""
        design, is_known = self.design, np.zeros(len(self.design.splits), bool)
        if anchor.functions.operator is self.operator:
            costs = form.costs(design.y, design.weights, design.classes)
            is_known = anchor.answers_for(costs, design.only_asked())

        def recall(part: Design) -> Iterator[Outcome]:
            _advance(part, [fit])
            return self._read(part, [fit], form, anchor.functions, time.perf_counter())

        def solve(part: Design) -> Iterator[Outcome]:
            began, costs = time.perf_counter(), form.costs(part.y, part.weights, part.classes)
            stack, start = anchor.nearby(costs, self.operator, self.run)
            functions = form.solve(stack, self.kernel, self.operator, self.run, start)
            _advance(part, [fit])
            return self._read(part, [fit], form, functions, began)

        if is_known.any():
            yield partial(recall, design.take(is_known.nonzero()[0]))
        yield from (partial(solve, part) for part in _parts(design, (~is_known).nonzero()[0]))

    def _read(
        self, design: Design, fits: list[Fit], form: KernelForm, solved: Functions, began: float
    ) -> Iterator[Outcome]:
        """Read `fits` on each split. `solved` has each of those, or one that stands for all."""
        fold, reader = design.fold, design.fold.job.reader
        if isinstance(form, SquaredHingeForm):  # the ridge is no part of a prediction
            solved = solved._replace(operator=TableOperator.given(fold.centred_products))
        responses = form.responses(solved, design.classes, form.estimator, self.run)
        codes = solved.statuses.reshape(-1, responses.per_fit(len(design.classes))).max(axis=1)
        (own, rows), subsets = design.questions
        solved_at, cells = time.perf_counter(), Cells(own % (len(codes) // len(fits)), rows)
        models = responses.recorded(reader.methods, cells)
        values = [reader.read(model, each) for model in models for each in subsets]
        times = (solved_at - began) / len(values), (time.perf_counter() - solved_at) / len(values)
        statuses = codes.tolist() * (len(values) // len(codes))
        pairs = product(fits, design.splits)
        for (fit, split), status, value in zip(pairs, statuses, values, strict=True):
            if status and self.kernel.name == "linear":  # the estimator has other ways to try
                yield from run_walks(fold, split, [[fit]], self.run)
            else:
                yield Outcome(fit.candidates, split.number, status, value, *times)


def _advance(design: Design, fits: list[Fit]) -> None:
    design.fold.job.advance(len(design.splits) * sum(len(fit.candidates) for fit in fits))


def _parts(design: Design, splits: Indices) -> list[Design]:
    """Cut some `splits` of `design` into those that are solved at once."""
    rows = design.y.shape[1]
    variables = rows * (len(design.classes) - 1 if len(design.classes) else 2)
    step = 1 if rows > LARGEST_BLOCK else _VARIABLES // variables
    return [design.take(splits[span]) for span in spans(len(splits), step)]

"""The parts of a `DualQP` while they are being solved, and the choice of a method for each.

Small parts go to compiled code in batches. Large ones go to the working-set method, in float32
where that is safe, and with a cache where kernel entries are dear.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.errors import InputError
from dualgap.core.lazy import lazy
from dualgap.core.run import Progress, Run
from dualgap.kernels.cache import ColumnCache
from dualgap.kernels.gram import Gram
from dualgap.kernels.rough import UNIT_ROUNDING, RoughGram
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.starts import feasible_near
from dualgap.solvers.kernel import ledger
from dualgap.solvers.kernel.blocks import solve_blocks, try_plain_steps, update_gradients
from dualgap.solvers.kernel.iterate import Iterate, Survey
from dualgap.solvers.kernel.sources import SmallSource, batches, small_source
from dualgap.solvers.kernel.store import LANES
from dualgap.solvers.kernel.sweep import sweep
from dualgap.solvers.kernel.working_set import EVERYONE, WorkingSet

_DEAR = 8.0  # nanoseconds for a float64 entry, from which a cache pays
_AT_ONCE = 4  # large parts that share the memory budget


class Settings(NamedTuple):
    """When to stop, and the bytes that kernel values may take."""

    tol: float
    max_iter: int
    memory: float
    convex: bool


class NotSeparableError(InputError):
    """A hard margin's `Σ|β|` passed its ceiling, in the part that is the error's argument."""


class Parts:
    """The state of all parts, and the choice of a method for each."""

    def __init__(
        self, qp: DualQP, gram: Gram, settings: Settings, run: Run, guess: Dual | Floats | None
    ) -> None:
        self.qp, self.gram, self.settings, self.run = qp, gram, settings, run
        self.variables, size = qp.variables, len(qp.start)
        if qp.ceiling < np.inf:  # steps need a finite box, and this one is never reached
            low, high = np.clip(qp.variables[2:4], -2 * qp.ceiling, 2 * qp.ceiling)
            self.variables, guess = qp.variables._replace(low=low, high=high), None
        known = guess if isinstance(guess, Dual) else Dual(*np.zeros((3, size)))
        guess = known.beta if isinstance(guess, Dual) else guess
        self.beta = qp.start.copy() if guess is None else feasible_near(qp, guess)
        self.gradient, self.errors = qp.variables.linear - known.outputs, known.errors.copy()
        self.unaccounted = self.beta - known.beta  # what the gradient does not know of yet
        self.is_cold, self.parts_done = guess is None, 0
        self.ledgers = ledger.open_ledgers(qp.sizes, settings.max_iter)
        self.tols = np.full(qp.parts, 0.99 * settings.tol)
        self.small = small_source(qp, gram, settings.memory, run)

    def improve(self, chosen: Mask, exactly: bool) -> Dual:
        """Bring the `chosen` parts to their `tols`; if `exactly`, by fresh float64 gradients."""
        self.parts_done = len(chosen) - int(np.count_nonzero(chosen))
        if self.small is not None:
            if len(parts := (chosen & self.small.parts).nonzero()[0]):
                self._improve_small(self.small, parts, exactly)
            chosen = chosen & ~self.small.parts
        if len(parts := chosen.nonzero()[0]):
            self._improve_large(parts, exactly)
        self.is_cold, self.unaccounted[:] = False, 0
        return Dual(self.beta, self.variables.linear - self.gradient, self.errors)

    def _watch(self, part: int, beta: Floats, violation: float) -> None:
        if self.qp.ceiling < np.inf and abs(beta).sum() > self.qp.ceiling:
            raise NotSeparableError(part)
        iteration = int(ledger.iterations(self.ledgers[part]))
        self.run.report(Progress(iteration, violation, self.parts_done, self.qp.parts))

    def _iterate(self, part: int) -> Iterate:
        span = self.qp.span(part)
        return Iterate(
            self.variables.take(span), self.beta[span], self.gradient[span], self.errors[span]
        )

    def _improve_small(self, small: SmallSource, parts: Indices, exactly: bool) -> None:
        variables, largest = (
            self.variables._replace(rows=small.rows),
            int(self.qp.sizes[parts].max()),
        )
        problem = small.source, variables, self.qp.bounds
        state = self.beta, self.gradient, self.tols, self.ledgers
        kept_rows = min(max(self.settings.memory / _AT_ONCE / 8 / largest, 4), largest + 2)
        has_changes, unfinished = self.unaccounted.any(), np.ones(self.qp.parts, bool)

        def improve_batch(batch: Indices) -> None:
            if has_changes:
                update_gradients(*problem, batch, *state, self.unaccounted)
            left, memory = batch, np.empty(int(kept_rows) * (largest + LANES))
            if self.is_cold and not self.run.out_of_time():
                try_plain_steps(*problem, batch, *state, memory, unfinished)
                left = batch[unfinished[batch]]
            while len(left) and not self.run.out_of_time():
                if len(left := left[solve_blocks(*problem, left, *state, memory) :]):
                    paused = self._iterate(left[0])
                    self._watch(left[0], paused.beta, Survey(paused).violation)
            if exactly:
                update_gradients(*problem, batch, *state, self.beta[:0])
            self.parts_done += len(batch)
            self.run.report(Progress(0, self.settings.tol, self.parts_done, self.qp.parts))

        self.run.map(improve_batch, batches(self.qp, parts))
        if self.qp.ceiling < np.inf:
            widest = int(np.add.reduceat(abs(self.beta), self.qp.bounds[:-1]).argmax())
            self._watch(widest, self.beta[self.qp.span(widest)], self.tols[widest])

    @lazy
    def _members(self) -> list[Indices]:
        """The rows in use, class by class."""
        rows = np.flatnonzero(np.bincount(self.variables.rows))
        labels = self.qp.labels[rows]
        return np.split(rows[labels.argsort(kind="stable")], np.bincount(labels).cumsum()[:-1])

    @lazy
    def _fast_gram(self) -> Gram:
        """The matrix in float32, unless the box is so wide that rounding would swamp the steps."""
        _, _, low, high, _ = self.variables
        if UNIT_ROUNDING * (high - low).max() * np.sqrt(self.qp.sizes.max()) > 0.01:
            return self.gram
        return RoughGram.where_possible(self.gram, np.concatenate(self._members), self.run)

    def _improve_large(self, parts: Indices, exactly: bool) -> None:
        qp, gram, cache = self.qp, self._fast_gram, None
        labels = qp.labels[qp.variables.rows]
        classes = {p: np.flatnonzero(np.bincount(labels[qp.span(p)])) for p in parts.tolist()}
        waves = _waves(classes)
        at_once, budget = max(map(len, waves)), self.settings.memory
        if self.gram.tiler.cost > _DEAR and not self.gram.tiler.is_linear:
            cache = ColumnCache(gram, self._members, qp.labels, 0.8 * budget, at_once)
            budget *= 0.2

        def improve_part(part: int) -> None:
            iterate, tol = self._iterate(part), self.tols[part]
            entries = min(max(budget / at_once / 24, 2**17), (len(iterate.beta) + LANES) ** 2)
            view = cache.view(classes[part]) if cache else gram
            watch = partial(self._watch, part)
            solver = WorkingSet(view, self.ledgers[part], np.empty(int(entries)), self.run, watch)
            if self.is_cold and not cache:
                sweep(solver, iterate)
            else:
                changes = self.unaccounted[qp.span(part)]
                solver.account(iterate, EVERYONE, iterate.variables.rows, changes)
            noise = 4 * UNIT_ROUNDING * float(np.linalg.norm(iterate.beta))
            solver.descend(iterate, tol if gram is self.gram else max(0.8 * tol, noise, 1e-5))
            if exactly:
                solver.refine(iterate, self.gram, tol)
            self.parts_done += 1

        for wave in waves:
            self.run.map(improve_part, wave)


def _waves(classes: Mapping[int, Indices]) -> list[list[int]]:
    """Group the parts so that those in a group share no class."""
    waves: list[tuple[list[int], set[int]]] = []
    for part, own in classes.items():
        for parts, taken in waves[-64:]:
            if len(parts) < _AT_ONCE and taken.isdisjoint(own):
                break
        else:
            parts, taken = [], set()
            waves.append((parts, taken))
        parts.append(part)
        taken.update(own)
    return [parts for parts, _ in waves]

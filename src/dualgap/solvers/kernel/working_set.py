"""The kernel QP on any number of variables, by solving one block of them at a time.

Steps are nearly free and kernel entries are the cost. So a block is solved first, and the other
gradients are then updated once, for the net change of only the variables that moved.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.run import Run
from dualgap.kernels.cache import CachedGram
from dualgap.kernels.gram import Gram
from dualgap.solvers.kernel.bits import INDEX
from dualgap.solvers.kernel.blocks import CALL_WORK, MOST_FREE, Workload, solve_blocks
from dualgap.solvers.kernel.iterate import EVERYONE, Iterate, Survey
from dualgap.solvers.kernel.ledger import STEP_LIMIT, STEPS, WORK, is_spent
from dualgap.solvers.kernel.newton import newton_cost
from dualgap.solvers.kernel.smo import Block, take_table_steps


@dataclass(frozen=True)
class WorkingSet:
    """The solver of one part, and what it may spend.

    Attributes
    ----------
    memory : scratch space for a block's kernel values; a float64 table takes up to twice as much
    watch : is shown some of β and the violation, as the work goes on
    """

    gram: Gram
    ledger: Floats
    memory: Floats
    run: Run
    watch: Callable[[Floats, float], None]

    @property
    def largest_block(self) -> int:
        """The most variables to choose for a block, which the worst pair may then join."""
        return min(math.isqrt(2 * len(self.memory)), INDEX) - 2

    def is_stopped(self) -> bool:
        """Tell whether the time, the iterations or the work have run out."""
        return self.run.out_of_time() or bool(is_spent(self.ledger))

    def account(
        self, iterate: Iterate, chosen: Indices | slice, rows: Indices, changes: Floats
    ) -> None:
        """Update the `chosen` gradients of `iterate` for `changes` of β at `rows`."""
        self.ledger[WORK] += iterate.account_for(chosen, rows, changes, self.gram, self.run)

    def descend(self, iterate: Iterate, tol: float, may_shrink: bool = True) -> None:
        """Bring the violation of `iterate` down to `tol`, unless a limit comes first."""
        size = len(iterate.beta)
        while (survey := Survey(iterate)).violation > tol and not self.is_stopped():
            self.watch(iterate.beta, survey.violation)
            block_size, wanted = self._block_size(survey), int(1.3 * survey.contested) + 128
            if may_shrink and size > max(2000, 7.5 * survey.contested):
                chosen = survey.nearest(max(3 * survey.contested, size // 10))
                self.descend(part := iterate.take(chosen), 0.9 * tol, may_shrink=False)
            elif min(wanted, size) <= block_size:
                chosen = survey.nearest(wanted)
                self.solve_block(
                    part := iterate.take(chosen), max(0.8 * tol, 0.03 * survey.violation)
                )
            else:
                chosen = survey.most_urgent(block_size)
                self.solve_block(
                    part := iterate.take(chosen), max(0.8 * tol, 0.1 * survey.violation)
                )
            changes = part.beta - iterate.beta[chosen]
            if not changes.any():
                return
            iterate.beta[chosen] = part.beta
            self.account(iterate, EVERYONE, part.variables.rows, changes)

    def refine(self, iterate: Iterate, exact: Gram, tol: float) -> None:
        """Finish in float64, with fresh gradients for the support vectors and near the margin.

        The others lie farther from the margin than their error could carry them, so they add
        nothing to the violation or to the objectives.
        """
        rows, linear, *_ = iterate.variables
        in_float64, is_stale = replace(self, gram=exact), np.ones(len(rows), bool)
        while not self.run.out_of_time():
            survey = Survey(iterate)
            is_near = survey.slack <= 2 * iterate.error + max(survey.violation, tol)
            is_vector = iterate.beta != 0
            if (stale := is_stale & (is_near | is_vector)).any():
                iterate.gradient[stale], iterate.error[stale] = linear[stale], 0
                for kind in (is_vector, ~is_vector):  # among the former, the matrix is symmetric
                    in_float64.account(iterate, np.flatnonzero(stale & kind), rows, iterate.beta)
                is_stale &= ~stale
                continue
            if survey.violation <= tol or self.is_stopped() or self.gram.roughness is None:
                return
            near = np.flatnonzero(is_near)
            in_float64.descend(part := iterate.take(near), 0.9 * tol)
            changes = part.beta - iterate.beta[near]
            if not changes.any():
                return
            iterate.beta[near], iterate.gradient[near] = part.beta, part.gradient
            is_stale = ~is_near & ~is_vector
            in_float64.account(iterate, np.flatnonzero(~is_near & is_vector), rows[near], changes)
            self.account(iterate, np.flatnonzero(is_stale), rows[near], changes)

    def solve_block(self, block: Iterate, tol: float) -> None:
        """Solve for the variables of `block`, with the others held."""
        rows, size = block.variables.rows, len(block.beta)
        if self.gram.roughness is not None and self._step_in_float32(block, tol):
            return
        places, source = np.arange(size), self.gram.source(rows, self.run)
        problem = source, places, block.variables._replace(rows=places), np.array([0, size])
        work = Workload(*problem, block.beta, block.gradient, np.array([tol]), self.ledger[None])
        while not (self.run.out_of_time() or solve_blocks(work, places[:1], self.memory)):
            self.watch(block.beta, Survey(block).violation)

    def _block_size(self, survey: Survey) -> int:
        """Return room for the free variables and some newcomers: few, if their entries are dear."""
        least = survey.free + 200 if isinstance(self.gram, CachedGram) else 1024
        return min(max(least, int(1.5 * survey.free)), self.largest_block)

    def _step_in_float32(self, block: Iterate, tol: float) -> bool:
        """Take SMO steps for as long as Newton's would cost more. Tell whether that was enough."""
        (rows, _, low, high, group), ledger = block.variables, self.ledger
        table = self.gram.table(rows, self.run, self.memory.view(np.float32))
        diagonal, size, work = table.diagonal().copy(), len(rows), 0.0
        is_free = (low < block.beta) & (block.beta < high)
        offset = (
            np.bincount(group, block.gradient * (is_free + 1e-6))
            / np.bincount(group, is_free + 1e-6).clip(1e-6)
        )[group]
        rough = Block(low, high, group, block.beta, (block.gradient - offset).astype(np.float32))
        while True:
            limit = int(min(4 * size, CALL_WORK / size, ledger[STEP_LIMIT] - ledger[STEPS]))
            steps = take_table_steps(rough, table, diagonal, tol, limit)
            ledger[STEPS] += steps
            ledger[WORK] += steps * size / 2
            work += steps * size / 2
            free = int(np.count_nonzero((low < block.beta) & (block.beta < high)))
            is_done = steps < limit or self.is_stopped()
            if is_done or (free <= MOST_FREE and work > newton_cost(free, size) + 1e7):
                block.gradient[:] = rough.gradient + offset
                return is_done

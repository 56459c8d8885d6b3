"""The step of every method: solve some variables in compiled code, and propose the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.errors import InputError
from dualgap.core.run import Run
from dualgap.problems.kernel.iterate import Iterate
from dualgap.problems.kernel.kkt import kkt_status
from dualgap.problems.kernel.qp import DualQP
from dualgap.solvers.kernel.subproblem.blocks import Blocks, Scratch, solve_blocks
from dualgap.solvers.kernel.work import Work

EVERYONE = slice(None)


class NotSeparableError(InputError):
    """A hard margin's `Σ|β|` passed its ceiling, in the subproblem that is the error's argument."""


@dataclass(frozen=True)
class DirectSolver:
    """What the solving of one batch of subproblems may spend.

    Attributes
    ----------
    row_memory : for the kernel rows of one block, and its Newton steps
    report : is told the violation, as the work goes on
    """

    work: Work
    row_memory: Floats
    run: Run
    report: Callable[[float], None]

    def is_stopped(self) -> bool:
        """Tell whether the time, or the work of every subproblem, has run out."""
        return self.run.out_of_time() or bool(self.work.is_exhausted().all())

    def solve(self, iterate: Iterate, chosen: Indices | slice, tols: Floats) -> bool:
        """Solve for the up-to-date `chosen` variables alone. Tell whether any moved."""
        qp, operator = iterate.qp, iterate.operator
        qp = qp if isinstance(chosen, slice) else qp.restricted(chosen, iterate.beta)
        rows, linear, low, high, group = qp.variables
        if qp.ceiling < np.inf:  # steps need a finite box, and this one is never reached
            low, high = np.clip([low, high], -2 * qp.ceiling, 2 * qp.ceiling)
        source, places = operator.block(rows, self.run)
        before, gradient = iterate.beta[chosen], linear - iterate.outputs[chosen]
        beta, diagonal = before.copy(), operator.diagonal[rows]
        blocks = Blocks(low, high, group, beta, gradient, diagonal, places, qp.bounds, tols)
        scratch = Scratch.of(int(np.maximum.reduce(qp.sizes)), source, self.row_memory)
        done = 0
        while done < len(tols) and not self.run.out_of_time():
            done = solve_blocks(source, blocks, self.work, done, scratch)
            check_separable(qp, beta)
            if done < len(tols):
                self.report(kkt_status(qp, beta, linear - gradient).violations[done])
        if has_moved := bool(np.count_nonzero(beta != before)):
            iterate.move(chosen, beta)
        return has_moved


def check_separable(qp: DualQP, beta: Floats) -> None:
    """End a hard margin whose `beta` has passed its ceiling."""
    if qp.ceiling < np.inf:
        totals = np.add.reduceat(abs(beta), qp.bounds[:-1])
        if totals.max() > qp.ceiling:
            raise NotSeparableError(int(totals.argmax()))

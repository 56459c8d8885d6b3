"""Where the solving of a `DualQP` stands: β, its gradient, and each part's tolerance and work."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, order_of
from dualgap.core.errors import InputError
from dualgap.core.run import Progress, Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Dual, DualQP
from dualgap.problems.kernel.starts import feasible_near
from dualgap.solvers.kernel import ledger
from dualgap.solvers.kernel.iterate import Iterate

AT_ONCE = 4  # parts that share the memory budget


class Settings(NamedTuple):
    """When to stop, and the bytes that kernel values may take."""

    tol: float
    max_iter: int
    memory: float
    convex: bool


class NotSeparableError(InputError):
    """A hard margin's `Σ|β|` passed its ceiling, in the part that is the error's argument."""


class State:
    """All parts of `qp`, starting from the feasible point next to `guess`.

    Attributes
    ----------
    unaccounted : the change of β that the gradient does not know of yet
    is_cold : whether β is still the start of `qp`
    tols : the violation to which each part is to be brought
    """

    def __init__(
        self, qp: DualQP, gram: Gram, settings: Settings, run: Run, guess: Dual | Floats | None
    ) -> None:
        self.qp, self.gram, self.settings, self.run = qp, gram, settings, run
        self.variables = qp.variables
        if qp.ceiling < np.inf:  # steps need a finite box, and this one is never reached
            low, high = np.clip(qp.variables[2:4], -2 * qp.ceiling, 2 * qp.ceiling)
            self.variables, guess = qp.variables._replace(low=low, high=high), None
        known = guess if isinstance(guess, Dual) else Dual(*np.zeros((3, len(qp.start))))
        guess = known.beta if isinstance(guess, Dual) else guess
        self.beta = qp.start.copy() if guess is None else feasible_near(qp, guess)
        self.gradient, self.errors = qp.variables.linear - known.outputs, known.errors.copy()
        self.unaccounted = self.beta - known.beta
        self.is_cold, self.parts_done = guess is None, 0
        self.ledgers = ledger.open_ledgers(qp.sizes, settings.max_iter)
        self.tols = np.full(qp.parts, 0.99 * settings.tol)

    @property
    def dual(self) -> Dual:
        """The present β, with what the gradient says of its `Kβ`."""
        return Dual(self.beta, self.variables.linear - self.gradient, self.errors)

    def rows_by_class(self) -> Indices:
        """Return the data rows that have a variable, class by class."""
        rows = np.flatnonzero(np.bincount(self.variables.rows))
        return rows[order_of(self.qp.labels[rows])]

    def iterate(self, part: int) -> Iterate:
        """Return a view of one part."""
        span = self.qp.span(part)
        return Iterate(
            self.variables.take(span), self.beta[span], self.gradient[span], self.errors[span]
        )

    def watch(self, part: int, beta: Floats, violation: float) -> None:
        """Report progress on `part`, and end a hard margin whose `beta` has passed its ceiling."""
        if self.qp.ceiling < np.inf and abs(beta).sum() > self.qp.ceiling:
            raise NotSeparableError(part)
        iteration = int(ledger.iterations(self.ledgers[part]))
        self.run.report(Progress(iteration, violation, self.parts_done, self.qp.parts))

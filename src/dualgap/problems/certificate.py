"""The proof of how close a fit is to its optimum."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask


class Status(IntEnum):
    """The outcome of one problem, from best to worst. Model files store these numbers."""

    OPTIMAL = 0
    STATIONARY = 1  # an indefinite kernel: no step improves the fit, but a gap proves nothing
    UNCONVERGED = 2  # the residuals are too large, and what stopped the solver is not known
    STALLED = 3  # rounding, or the default bound on work
    MAX_ITER = 4
    TIME_LIMIT = 5


_MEANINGS = {
    Status.OPTIMAL: "the objective is within {gap} of the best possible",
    Status.STATIONARY: "no small change improves the fit, but a better one may exist elsewhere",
    Status.UNCONVERGED: "the fit is short of its tolerance",
    Status.STALLED: "the solver stopped making progress, short of its tolerance",
    Status.MAX_ITER: "the solver ran out of iterations, short of its tolerance",
    Status.TIME_LIMIT: "the solver ran out of time, short of its tolerance",
}


def relative_gaps(primals: Floats, duals: Floats) -> Floats:
    """Return `(primal − dual) / max(|primal|, |dual|)`: 0 for 0/0, and 1 for an infinite primal."""
    size = np.maximum(np.maximum(abs(primals), abs(duals)), 1e-300)
    return np.divide(primals - duals, size, out=np.sign(size), where=size < np.inf)


def earned_codes(met: Mask, stops: Indices | Status, success: Status = Status.OPTIMAL) -> Indices:
    """Return `success` where the residuals `met` the tolerance, and elsewhere what stopped it.

    A solver that claims success without the residuals to show for it has stalled.
    """
    failures = np.where(stops <= Status.STATIONARY.value, Status.STALLED.value, stops)
    return np.where(met, success.value, failures).astype(np.int8)


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """How far a fitted model is from the optimum of its training problem.

    The optimum lies between `dual` and `primal`. A model made of several problems, such as one per
    pair of classes, keeps each in the arrays below and reports the worst.

    Attributes
    ----------
    primals, duals, kkt_violations : ndarray of shape (n_problems,)
        Each problem's objective, its lower bound, and its largest error in the KKT conditions.
    codes : ndarray of shape (n_problems,)
        Each problem's status as a number; `statuses` gives the names.
    note : str
        What the proof assumes or is limited to, if anything.
    """

    primals: Floats
    duals: Floats
    kkt_violations: Floats
    codes: Indices
    note: str = ""

    @classmethod
    def join(cls, parts: Sequence["Certificate"]) -> "Certificate":
        """Return one certificate that holds the problems of all `parts`, in order."""
        arrays = zip(*((p.primals, p.duals, p.kkt_violations, p.codes) for p in parts), strict=True)
        primals, duals, violations, codes = map(np.concatenate, arrays)
        return cls(primals, duals, violations, codes, parts[0].note)

    @property
    def statuses(self) -> np.ndarray:
        """Each problem's status."""
        return np.array([status.name.lower() for status in Status])[self.codes]

    @property
    def gaps(self) -> Floats:
        """Each problem's duality gap."""
        return self.primals - self.duals

    @property
    def relative_gaps(self) -> Floats:
        """Each problem's gap, as a share of its objective."""
        return relative_gaps(self.primals, self.duals)

    @property
    def status(self) -> str:
        """The worst status.

        It is `"optimal"`; `"stationary"` for an indefinite kernel; what stopped the solver
        (`"max_iter"`, `"time_limit"`, `"stalled"`); or `"unconverged"` where that is not known.
        """
        return Status(self.codes.max()).name.lower()

    @property
    def converged(self) -> bool:
        """Whether every problem is optimal or stationary."""
        return bool(self.codes.max() <= Status.STATIONARY.value)

    @property
    def primal(self) -> float:
        """The objective that the model reaches: an upper bound on the optimum."""
        return float(self.primals[self._worst])

    @property
    def dual(self) -> float:
        """A lower bound on the optimum."""
        return float(self.duals[self._worst])

    @property
    def gap(self) -> float:
        """`primal − dual`."""
        return self.primal - self.dual

    @property
    def relative_gap(self) -> float:
        """`(primal − dual) / max(|primal|, |dual|)`."""
        return float(self.relative_gaps[self._worst])

    @property
    def kkt_violation(self) -> float:
        """The largest error in the KKT conditions, over all problems."""
        return float(self.kkt_violations.max())

    @property
    def _worst(self) -> int:
        return int(np.lexsort((self.relative_gaps, self.codes))[-1])

    def __repr__(self) -> str:
        share = f"{100 * max(self.relative_gap, 0):.2g}%"
        lines = [
            f"Certificate: {self.status} ({_MEANINGS[Status(self.codes.max())].format(gap=share)})",
            f"  primal         {self.primal:<14.9g} the objective that this model reaches",
            f"  dual           {self.dual:<14.9g} "
            + ("its dual value" if self.status == "stationary" else "no model can go below this"),
            f"  relative gap   {self.relative_gap:<14.2g} their difference, as a share",
            f"  KKT violation  {self.kkt_violation:<14.2g} the worst error in the optimality "
            "conditions",
        ]
        if len(self.codes) > 1:
            lines.append(f"  These figures are the worst of {len(self.codes):,} problems.")
        return "\n".join([*lines, f"  {self.note}"] if self.note else lines)

"""The choice of the variables of a large subproblem to work on next."""

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.problems.kernel.iterate import Iterate
from dualgap.problems.kernel.qp import scattered


class Selection:
    """Working sets for an up-to-date `iterate` of one subproblem. Each includes the worst pair.

    Attributes
    ----------
    violation : the largest KKT violation
    active, free : how many variables are free or violating, and how many are free
    """

    def __init__(self, iterate: Iterate) -> None:
        (self.violation,), self.slack = iterate.status()
        _, _, low, high, _ = iterate.qp.variables
        self.iterate, self.rises, self.falls = iterate, iterate.beta < high, iterate.beta > low
        self.is_free = self.rises & self.falls
        self.active = int(np.count_nonzero(self.slack <= 0))
        self.free = int(np.count_nonzero(self.is_free))

    def nearest(self, count: int) -> Indices:
        """Return the `count` variables of least slack, which should be at least the active ones."""
        return np.sort(_least(self.slack, count))

    def free_and_worst(self, newcomers: int) -> Indices:
        """Return the free variables, and up to so many of the worst violators among the others."""
        is_chosen = self.is_free.copy()
        is_chosen[self._worst(max(newcomers - 4, 1), ~self.is_free)] = True
        return np.flatnonzero(is_chosen)

    def neighbourhood(self, count: int, worst: int) -> Indices:
        """Return `count` variables: the `worst` violators, and those like the worst free one.

        Similar rows are what makes the QP ill-conditioned, so they have to be solved together.
        The violators from elsewhere let the offset move, and bring in new support vectors.
        """
        rows, is_chosen = self.iterate.qp.variables.rows, np.zeros(len(self.slack), bool)
        is_chosen[self._worst(worst, True)] = True
        is_candidate = self.is_free
        if (
            self.active < self.free + count
        ):  # else violators abound, and only the worst should enter
            is_candidate = self.slack <= 0.2 * self.violation
        candidates = np.flatnonzero(is_candidate & ~is_chosen)
        pivot = rows[[np.where(self.is_free, self.slack, np.inf).argmin()]]
        operator, own = self.iterate.operator, rows[candidates]
        similarity = operator.entries(pivot, own)[0].astype(np.float64)
        distances = operator.diagonal[own] - operator.diagonal[pivot] - 2 * similarity
        ties = 1e-30 * self.slack[candidates]  # a sharp kernel is 0 beyond the neighbourhood
        is_chosen[candidates[_least(distances + ties, count - worst)]] = True
        return np.flatnonzero(is_chosen)

    def _worst(self, count: int, is_eligible: np.ndarray | bool) -> Indices:
        """Return about `count` variables, from the worst end of each way to move in each group."""
        rows, linear, _, _, group = self.iterate.qp.variables
        members = (group == 0, group == 1) if group.any() else (True,)
        sides = [
            (sign, np.flatnonzero(moves & is_eligible & member))
            for member in members
            for sign, moves in ((-1, self.rises), (1, self.falls))
        ]
        violators = np.array([np.count_nonzero(self.slack[side] < 0) + 1 for _, side in sides])
        shares = (violators / violators.sum() + 1 / len(sides)) / 2 * count
        gradient, chosen = linear - self.iterate.outputs, []
        for (sign, side), share in zip(sides, shares, strict=True):
            keys = sign * gradient[side]
            if (
                self.free == 0
            ):  # at the start they tie, and sorted data would give a lopsided sample
                keys += scattered(rows[side]) * 1e-29
            chosen.append(side[_least(keys, int(share) + 1)])
        return np.concatenate(chosen)


def _least(values: Floats, count: int) -> Indices:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))

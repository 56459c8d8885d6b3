"""The state of a large QP while it is being solved, and the choice of variables to work on."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, Mask
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Variables, scattered


class Iterate(NamedTuple):
    """Variables with their β, their gradient, and a bound on what float32 added to the gradient."""

    variables: Variables
    beta: Floats
    gradient: Floats
    error: Floats

    def take(self, chosen: Indices) -> "Iterate":
        """Return a copy of the `chosen` variables."""
        return Iterate(self.variables.take(chosen), *(array[chosen] for array in self[1:]))

    def account_for(
        self, chosen: Indices | slice, rows: Indices, changes: Floats, gram: Gram, run: Run
    ) -> int:
        """Update the `chosen` gradients for `changes` of β at `rows`. Count the entries."""
        moved = changes != 0
        columns, owners = _distinct(rows[moved])
        weights = np.bincount(owners, changes[moved], len(columns)).astype(float)[None]
        targets, owners = _distinct(self.variables.rows[chosen])
        if gram.roughness is not None:
            weights = np.vstack([weights, abs(weights) * gram.roughness[columns]])
        sums = gram.multiply(targets, columns, weights, run)
        self.gradient[chosen] -= sums[owners, 0]
        if gram.roughness is not None:
            self.error[chosen] += (gram.roughness[targets] * sums[:, 1])[owners]
        return len(targets) * len(columns)


def _distinct(rows: Indices) -> tuple[Indices, Indices]:
    """Merge neighbours that are the same row: return the rows, and each variable's among them."""
    is_new = np.ones(len(rows), bool)
    is_new[1:] = rows[1:] != rows[:-1]
    return rows[is_new], np.cumsum(is_new) - 1


class Survey:
    """Where the variables stand against the KKT conditions.

    Attributes
    ----------
    violation : float
        The largest KKT violation.
    slack : ndarray
        How far each gradient is from the offset, on the side where the variable is content to stay
        at its bound. It is at most 0 for the contested variables: the free and the violating ones.
    """

    def __init__(self, iterate: Iterate) -> None:
        (self.rows, _, low, high, group), beta, gradient, _ = iterate
        rises, falls = beta < high, beta > low
        self.free = rises & falls
        self.slack = np.empty(len(beta))
        self.sides: list[Mask] = []
        self.violation, self.worst_pair = 0.0, np.empty(0, np.intp)
        for member in (group == 0, group == 1) if group.any() else (np.True_,):
            up = np.where(rises & member, gradient, -np.inf)
            down = np.where(falls & member, gradient, np.inf)
            i, j = up.argmax(), down.argmin()
            if up[i] - down[j] > self.violation:
                self.violation, self.worst_pair = float(up[i] - down[j]), np.array([i, j])
            free = self.free & member
            offset = gradient[free].mean() if free.any() else (gradient[i] + gradient[j]) / 2
            np.copyto(self.slack, np.minimum(offset - up, down - offset), where=member)
            self.sides += [rises & member, falls & member]
        self.contested = int(np.count_nonzero(self.slack <= 0))

    def nearest(self, count: int) -> Indices:
        """Return the `count` variables of least slack, and the worst pair."""
        return self._with_worst_pair(_least(self.slack, count))

    def most_urgent(self, count: int) -> Indices:
        """Return about `count` variables: the free ones if they fit, and each side's worst."""
        keep_free = np.count_nonzero(self.free) <= 0.75 * count
        chosen = [np.flatnonzero(self.free & keep_free)]
        sides = [np.flatnonzero(side & ~self.free if keep_free else side) for side in self.sides]
        violators = np.array([np.count_nonzero(self.slack[side] < 0) + 1 for side in sides])
        shares = (violators / violators.sum() + 1 / len(sides)) / 2
        for side, share in zip(sides, shares, strict=True):
            ties = scattered(self.rows[side]) * 1e-29  # sorted data would give a lopsided sample
            chosen.append(
                side[_least(self.slack[side] + ties, int(share * (count - len(chosen[0]))))]
            )
        return self._with_worst_pair(np.concatenate(chosen))

    def _with_worst_pair(self, chosen: Indices) -> Indices:
        mask = np.zeros(len(self.slack), bool)
        mask[chosen] = mask[self.worst_pair] = True
        return np.flatnonzero(mask)


def _least(values: Floats, count: int) -> Indices:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))

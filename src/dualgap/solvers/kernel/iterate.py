"""The state of a large QP while it is being solved, and the choice of variables to work on."""

from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices
from dualgap.core.compiled import compiled
from dualgap.core.run import Run
from dualgap.kernels.gram import Gram
from dualgap.problems.kernel.qp import Variables, scattered
from dualgap.problems.kernel.residuals import middle
from dualgap.solvers.kernel.smo import Block, extremes

EVERYONE = slice(None)
_RISES, _FALLS, _FREE = 1, 2, 3  # the ways in which a variable can move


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
        if not len(moved := (changes != 0).nonzero()[0]):
            return 0
        columns, owners = _distinct(rows[moved])
        weights = changes[None, moved]
        if not isinstance(owners, slice):
            weights = np.bincount(owners, weights[0]).astype(float)[None]
        targets, owners = _distinct(self.variables.rows[chosen])
        if gram.roughness is not None:
            weights = np.vstack([weights, abs(weights) * gram.roughness[columns]])
        sums = gram.multiply(targets, columns, weights, run)
        self.gradient[chosen] -= sums[owners, 0]
        if gram.roughness is not None:
            self.error[chosen] += (gram.roughness[targets] * sums[:, 1])[owners]
        return len(targets) * len(columns)


def _distinct(rows: Indices) -> tuple[Indices, Indices | slice]:
    """Merge neighbours that are the same row: return the rows, and each variable's among them."""
    is_new = np.ones(len(rows), bool)
    is_new[1:] = rows[1:] != rows[:-1]
    return (rows, EVERYONE) if is_new.all() else (rows[is_new], np.cumsum(is_new) - 1)


class Survey:
    """Where the variables stand against the KKT conditions.

    Attributes
    ----------
    violation : float
        The largest KKT violation.
    slack : ndarray
        How far each gradient is from the offset, on the side where the variable is content to stay
        at its bound. It is at most 0 for the free variables and the violating ones.
    contested, free : int
        How many have a slack of at most 0, and how many lie between their bounds.
    """

    def __init__(self, iterate: Iterate) -> None:
        (self.rows, _, low, high, self.group), beta, self.gradient, _ = iterate
        self.slack, self.moves = np.empty(len(beta)), np.empty(len(beta), np.uint8)
        block = Block(low, high, self.group, beta, self.gradient)
        self.violation, self.worst_pair, self.contested, self.free = _survey(
            block, self.slack, self.moves
        )

    def nearest(self, count: int) -> Indices:
        """Return the `count` variables of least slack, and the worst pair."""
        return self._with_worst_pair(_least(self.slack, count))

    def most_urgent(self, count: int) -> Indices:
        """Return about `count` variables: the free ones if they fit, and each side's worst."""
        keep_free = self.free <= 0.75 * count
        chosen = [np.flatnonzero((self.moves == _FREE) & keep_free)]
        members = (self.group == 0, self.group == 1) if self.group.any() else (True,)
        moves = np.where(self.moves == _FREE, 0, self.moves) if keep_free else self.moves
        sides = [
            (sign, np.flatnonzero(member & (moves & way > 0)))
            for member in members
            for sign, way in ((-1, _RISES), (1, _FALLS))
        ]
        violators = np.array([np.count_nonzero(self.slack[side] < 0) + 1 for _, side in sides])
        shares = (violators / violators.sum() + 1 / len(sides)) / 2 * (count - len(chosen[0]))
        for (sign, side), share in zip(sides, shares, strict=True):
            ties = scattered(self.rows[side]) * 1e-29  # sorted data would give a lopsided sample
            chosen.append(side[_least(sign * self.gradient[side] + ties, int(share))])
        return self._with_worst_pair(np.concatenate(chosen))

    def _with_worst_pair(self, chosen: Indices) -> Indices:
        mask, (i, j) = np.zeros(len(self.slack), bool), self.worst_pair
        mask[chosen] = mask[i] = mask[j] = True
        return np.flatnonzero(mask)


@compiled
def _survey(block: Block, slack: Floats, moves: Indices) -> tuple[float, tuple[int, int], int, int]:
    """Fill in `slack` and `moves`. Return the violation, its pair, and the two counts."""
    low, high, group, beta, gradient = block
    free = other_free = contested = i = j = 0
    total = other_total = 0.0
    for k in range(len(beta)):
        moves[k] = _RISES * (beta[k] < high[k]) + _FALLS * (beta[k] > low[k])
        is_free, is_other = moves[k] == _FREE, group[k] != 0
        free += is_free & (not is_other)
        total += gradient[k] if is_free & (not is_other) else 0.0
        other_free += is_free & is_other
        other_total += gradient[k] if is_free & is_other else 0.0
    (top, bottom), (other_top, other_bottom) = extremes(block)
    offset = total / free if free else middle(top, bottom)
    other_offset = other_total / other_free if other_free else middle(other_top, other_bottom)
    worse = other_top - other_bottom > top - bottom
    top, bottom = (other_top, other_bottom) if worse else (top, bottom)
    for k in range(len(beta)):
        up = gradient[k] if beta[k] < high[k] else -np.inf
        down = gradient[k] if beta[k] > low[k] else np.inf
        own = other_offset if group[k] else offset
        slack[k] = min(own - up, down - own)
        contested += slack[k] <= 0
        i = max(i, k if (up == top) & (group[k] == worse) else 0)
        j = max(j, k if (down == bottom) & (group[k] == worse) else 0)
    return top - bottom if top > bottom else 0.0, (i, j), contested, free + other_free


def _least(values: Floats, count: int) -> Indices:
    return values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))

"""Newton's direction for one part: the minimum of a quadratic model plus the L1 penalty."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from dualgap.core.arrays import Floats, Mask

_SOLVES = 6  # for one direction, while weights keep arriving at 0
_CG_STEPS = 300


class Curvature(Protocol):
    """A positive definite matrix."""

    def times(self, vector: Floats) -> Floats:
        """Return its product with `vector`."""

    def solve(self, target: Floats, free: Mask | None) -> Floats:
        """Solve on the `free` entries, or on all of them. The others are 0."""


class Formed(NamedTuple):
    """A matrix that is small enough to factorise."""

    matrix: Floats

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def solve(self, target: Floats, free: Mask | None) -> Floats:
        if free is not None:
            solution = np.zeros(len(target))
            solution[free] = Formed(self.matrix[free][:, free]).solve(target[free], None)
            return solution
        if len(target) == 0:
            return target
        _, solution, failed = dposv(self.matrix.T, target, lower=True)
        for exponent in range(-14, 2, 2) if failed else ():  # rounding has left it indefinite
            lifted = self.matrix + np.diag(10.0**exponent * abs(self.matrix.diagonal()))
            _, solution, failed = dposv(lifted.T, target, lower=True, overwrite_a=True)
            if not failed:
                break
        return 0 * target if failed else solution


class Implicit(NamedTuple):
    """A matrix known by its products, solved by conjugate gradients scaled by its diagonal."""

    multiply: Callable[[Floats], Floats]
    diagonal: Floats
    accuracy: float

    def times(self, vector: Floats) -> Floats:
        return self.multiply(vector)

    def solve(self, target: Floats, free: Mask | None) -> Floats:
        scale = (1 if free is None else free) / self.diagonal
        solution, residual = np.zeros(len(target)), target.copy()
        search = scale * residual
        size = first = residual @ search
        for _ in range(_CG_STEPS):
            if size <= self.accuracy**2 * first:
                break
            image = self.multiply(search)
            if not (bend := search @ image) > 0:
                break
            solution += size / bend * search
            residual -= size / bend * image
            scaled = scale * residual
            size, last = residual @ scaled, size
            search = scaled + size / last * search
        return solution


def working_set(W: Floats, gradient: Floats, l1: Floats, spreads: Floats) -> Mask:
    """Return the weights that are not 0, and those that most want to leave 0."""
    held = (W != 0) | ((l1 == 0) & (spreads > 0))
    pull = np.where(held, 0, (abs(gradient) - l1 * (1 + 1e-12)) / np.sqrt(spreads + 1e-300))
    pulls = pull[pull > 0]
    room = max(np.count_nonzero(held) // 2, 16 * len(W))
    least = np.partition(pulls, -room)[-room] if len(pulls) > room else 1e-300
    return held | (pull >= least)


def within_orthant(curvature: Curvature, gradient: Floats, w: Floats, signs: Floats) -> Floats:
    """Return a step that lowers the model and lets no weight cross 0 against its sign.

    `gradient` includes the L1 term, which is linear on this orthant. Each pass solves for the free
    weights, goes as far as pays, and holds those that have reached 0.
    """
    step, free = np.zeros(len(w)), np.ones(len(w), bool)
    for _ in range(_SOLVES):
        change = curvature.solve(-gradient, free)
        crossing = signs * (w + step + change) < 0
        if not crossing.any():
            return step + change
        reach = np.full(len(w), np.inf)
        reach[crossing] = abs((w + step)[crossing] / change[crossing])
        best = None
        for length in sorted({max(t, reach.min()) for t in (1, 0.5, 0.2, 0.05, 0)}, reverse=True):
            trial = np.where(reach <= length, -w, step + length * change)
            image = curvature.times(trial - step)
            value = (trial - step) @ (gradient + 0.5 * image)
            if best is not None and best[0] < min(value, 0):
                break
            best = value, trial, image, length
        _, step, image, length = best
        gradient = gradient + image
        free &= reach > length
    return step

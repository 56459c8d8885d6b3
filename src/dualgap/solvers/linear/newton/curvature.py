"""The Hessians of Newton's method: formed where they are small, and otherwise only multiplied."""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Blocks, Call, Sums, together
from dualgap.core.run import Run
from dualgap.solvers.linear.newton import rounds

LARGEST_FORMED = 3000  # unknowns
_CG_STEPS = 300
_CG_ACCURACY = 0.03
_REFRESH = 12  # updates of a Hessian, after which it is summed afresh lest rounding pile up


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
            matrix = self.matrix.compress(free, axis=0).compress(free, axis=1)
            solution[free] = Formed(matrix).solve(target[free], None)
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
    run: Run

    def times(self, vector: Floats) -> Floats:
        return self.multiply(vector)

    def solve(self, target: Floats, free: Mask | None) -> Floats:
        scale = (1 if free is None else free) / self.diagonal
        solution, residual = np.zeros(len(target)), target.copy()
        search = scale * residual
        size = first = residual @ search
        for _ in range(_CG_STEPS):
            if size <= _CG_ACCURACY**2 * first or self.run.out_of_time():
                break
            product = self.multiply(search)
            if not (curvature := search @ product) > 0:
                break
            solution += size / curvature * search
            residual -= size / curvature * product
            scaled = scale * residual
            size, last = residual @ scaled, size
            search = scaled + size / last * search
        return solution


class Hessians:
    """The smoothed loss's Hessian for each subproblem.

    Few rows enter or leave a separate loss at each step, so its Hessian can be `incremental`.
    """

    def __init__(self, blocks: Blocks, run: Run, incremental: bool) -> None:
        self.blocks, self.run, self.incremental = blocks, run, incremental
        self.formed: dict[int, Floats] = {}
        self.updates, self.are_current = 0, False

    def reduce(
        self, calls: list[Call], smoothed: rounds.SmoothedLoss, chosen: dict[int, Mask] | None
    ) -> Sums:
        """Return the sums of `calls`. In the same round, update the Hessians that are `chosen`."""
        self.are_current = chosen is not None
        if chosen is None:
            return self.blocks.reduce(together, calls)
        small = {p: mask for p, mask in chosen.items() if np.count_nonzero(mask) <= LARGEST_FORMED}
        known = self.is_next_update_cheap() and small.keys() <= self.formed.keys()
        deadline = time.time() + (self.run.deadline - time.perf_counter())
        request = rounds.HessianRequest(smoothed, small, known, deadline)
        sums = self.blocks.reduce(together, [*calls, (rounds.hessians, request)])
        others = len(sums) - len(small)
        pairs = zip(small, sums[others:], strict=True)
        self.formed = {
            p: np.add(self.formed[p], new, out=self.formed[p]) if known else new for p, new in pairs
        }
        self.all_formed = len(small) == len(chosen)
        self.frame, self.updates = smoothed.frame, self.updates + 1
        return sums[:others]

    def require(self, smoothed: rounds.SmoothedLoss, chosen: dict[int, Mask]) -> None:
        """Bring the Hessians of some subproblems up to date, unless the last round did."""
        if not self.are_current:
            self.reduce([], smoothed, chosen)

    def is_next_update_cheap(self) -> bool:
        """Tell whether an update is worth making before it is sure to be needed."""
        return self.incremental and self.updates % _REFRESH != 0

    def are_worth_threads(self) -> bool:
        """Tell whether all are formed, and large enough to factorise side by side."""
        return self.all_formed and max(map(len, self.formed.values())) > 200

    def curvature(
        self, subproblem: int, chosen: Mask, factor: float, diagonal: Floats, normals: Floats | None
    ) -> Curvature:
        """Return `factor · Hessian + diagonal + normalsᵀ normals`."""
        if subproblem in self.formed:
            matrix = factor * self.formed[subproblem]
            matrix.ravel()[:: len(matrix) + 1] += diagonal
            return Formed(matrix if normals is None else matrix + normals.T @ normals)

        def multiply(vector: Floats) -> Floats:
            V = np.zeros(chosen.shape)
            V[chosen] = vector
            product = self.blocks.reduce(rounds.product, (self.frame, subproblem, V))[0][chosen]
            product = factor * product + diagonal * vector
            return product if normals is None else product + (normals @ vector) @ normals

        squares = self.blocks.reduce(rounds.diagonal, (self.frame, subproblem))[0][chosen]
        # Full scaling would spread the many eigenvalues that wide rows leave equal to the penalty.
        return Implicit(multiply, 0.01 * factor * squares + diagonal, self.run)

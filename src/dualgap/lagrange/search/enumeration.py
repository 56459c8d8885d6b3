"""Every point at which a polynomial problem can have a minimum, one active set at a time.

At a minimum, the gradients of the cost and of the active constraints are linearly dependent
(Fritz John's condition). That covers the KKT points, and those where the constraint qualification
fails. On a continuum of such points one sample is enough: if the continuum is only partly
feasible, it reaches a larger active set with the same cost.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb, prod

import sympy as sp

from dualgap.lagrange.exact.building import degree
from dualgap.lagrange.exact.linear import echelon, null_space
from dualgap.lagrange.exact.numbers import evaluate, sign
from dualgap.lagrange.exact.polynomials import Solutions, minors, real_solutions
from dualgap.lagrange.problem import Problem


class Enumeration:
    """The active sets of a polynomial problem, as `lift` returns it, and their critical points."""

    def __init__(self, lifted: Problem, original: Problem) -> None:
        self.problem, self._original = lifted, original
        self._ring = sp.ring(lifted.variables, sp.QQ, order="grevlex")[0]
        self._cost = self._ring(lifted.cost)
        self._functions = [self._ring(function) for function in lifted.functions]
        self._rows = {
            i: lifted.affine_row(c.function)
            for i, c in enumerate(lifted.constraints)
            if c.is_affine
        }

    def active_sets(self) -> Iterator[tuple[int, ...]]:
        """Yield the sets of inequalities to try, smallest first. Larger ones add no new point."""
        for size in range(_largest_set(self.problem) + 1):
            yield from combinations(self.problem.inequalities, size)

    def solve(self, inequalities: Sequence[int]) -> Solutions | str:
        """Return the critical points with these inequalities active, or why there is no need."""
        problem, size = self.problem, len(self.problem.variables)
        active = [*problem.equalities, *inequalities]
        affine = echelon([self._rows[i] for i in active if i in self._rows])
        if size in affine:
            return "these constraints cannot all hold with equality"
        if len(affine) < len(problem.elimination) + sum(i in self._rows for i in inequalities):
            return "one of these constraints follows from the others"
        tangents = null_space([row[:-1] for row in affine.values()], size)
        curved = [self._cost, *(self._functions[i] for i in active if i not in self._rows)]
        slopes = [[function.diff(x) for x in self._ring.gens] for function in curved]
        rows = [
            [
                sum(s * self._ring(t) for s, t in zip(slope, tangent, strict=True))
                for tangent in tangents
            ]
            for slope in slopes
        ]
        found = real_solutions([self._functions[i] for i in active] + minors(rows), self._cost)
        if found.continuum and len(inequalities) == _largest_set(problem) < len(
            problem.inequalities
        ):
            found.complete = False  # the larger set that this continuum may reach is not tried
        signs = [i for i in problem.inequalities if i >= len(self._original.constraints)]
        found.points = [
            {x: point[x] for x in self._original.variables}
            for point in found.points
            if all(sign(evaluate(problem.functions[i], point)) <= 0 for i in signs)
        ]
        return found


def is_within(lifted: Problem, most_sets: int, most_points: int) -> bool:
    """Return whether there are at most so many active sets, with so many points each."""
    sizes = range(_largest_set(lifted) + 1)
    curved = [i for i in lifted.inequalities if not lifted.constraints[i].is_affine]
    return (
        sum(comb(len(lifted.inequalities), size) for size in sizes) <= most_sets
        and max(count_points(lifted, curved[:size]) for size in sizes) <= most_points
    )


def count_points(lifted: Problem, inequalities: Sequence[int]) -> float:
    """Return about how many complex critical points an active set has: its algebraic degree."""
    degrees = [degree(lifted.functions[i]) for i in (*lifted.equalities, *inequalities)]
    sums = [1.0] + [0.0] * max(len(lifted.variables) - len(degrees), 0)
    for each in (max(degree(lifted.cost), 1), *degrees):
        for k in range(1, len(sums)):
            sums[k] += max(each - 1, 0) * sums[k - 1]
    return prod(max(each, 1) for each in degrees) * max(sums[-1], 1)


def _largest_set(lifted: Problem) -> int:
    """One more than the dimension is enough to make curved constraints' gradients dependent."""
    curved = not all(constraint.is_affine for constraint in lifted.constraints)
    return min(len(lifted.inequalities), len(lifted.variables) - len(lifted.elimination) + curved)

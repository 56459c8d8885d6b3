"""The KKT conditions at one point, and what the second derivatives say about it."""

from dataclasses import dataclass

import sympy as sp

from dualgap.lagrange.curves import nearby_changes
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.linear import combination, curvatures, echelon, null_space
from dualgap.lagrange.exact.numbers import (
    Point,
    Vector,
    approximate,
    dot,
    evaluate,
    gradient,
    hessian,
    is_exact,
    sign,
)
from dualgap.lagrange.problem import Problem


@dataclass(eq=False)
class Candidate:
    """A point, and what has been established about it. Everything is in terms of the cost."""

    point: Point
    cost: sp.Expr = None  # None outside the domain
    values: tuple[sp.Expr, ...] = ()  # of `Problem.functions`
    violated: tuple[int, ...] = ()
    multipliers: Vector | None = None  # they give stationarity, but may be negative
    is_kkt: bool = False
    is_smooth: bool = True
    kind: str = "undecided"

    @property
    def is_feasible(self) -> bool:
        """Whether the point is in the domain and meets every constraint."""
        return self.cost is not None and not self.violated

    @property
    def is_exact(self) -> bool:
        """Whether no number is rounded."""
        return is_exact([*self.point.values(), self.cost or sp.S.Zero, *(self.multipliers or ())])

    @property
    def active(self) -> list[int]:
        """The constraints that hold with equality."""
        return [i for i, value in enumerate(self.values) if value == 0]


def examine(problem: Problem, point: Point) -> Candidate:
    """Return the point with its feasibility and, if it is feasible, its multipliers."""
    try:
        if not all(r.allows(sign(evaluate(r.argument, point))) for r in problem.domain):
            return Candidate(point)
        values = tuple(evaluate(function, point) for function in problem.functions)
        cost = evaluate(problem.cost, point)
    except UndefinedError:
        return Candidate(point)
    violated = tuple(
        i
        for i, value in enumerate(values)
        if sign(value) > 0 or (value != 0 and i in problem.equalities)
    )
    candidate = Candidate(point, cost, values, violated)
    if not violated:
        find_multipliers(problem, candidate)
    return candidate


def find_multipliers(problem: Problem, candidate: Candidate) -> None:
    """Solve stationarity with the active constraints: with the right signs, if that is possible."""
    signed = [i for i in candidate.active if i in problem.inequalities]
    order = signed + problem.equalities
    try:
        target = [-entry for entry in gradient(problem.cost, candidate.point)]
        columns = [gradient(problem.functions[i], candidate.point) for i in order]
    except UndefinedError:
        candidate.is_smooth = False
        return
    weights = combination(target, columns[: len(signed)], columns[len(signed) :])
    candidate.is_kkt = weights is not None and candidate.is_feasible
    if weights is None:
        weights = combination(target, [], columns)
    if weights is not None:
        found = dict(zip(order, weights, strict=True))
        candidate.multipliers = [found.get(i, sp.S.Zero) for i in range(len(problem.functions))]


def is_qualified(problem: Problem, candidate: Candidate) -> bool:
    """Return whether a constraint qualification holds, so that a minimum here has multipliers.

    This is Mangasarian and Fromovitz's condition, of which affine constraints are excused.
    """
    if not candidate.is_smooth or _on_edge(problem, candidate.point):
        return False
    curved = [i for i in problem.equalities if not problem.constraints[i].is_affine]
    rows = _gradients(problem, candidate, problem.equalities)
    flat = [row for i, row in zip(problem.equalities, rows, strict=True) if i not in curved]
    if len(echelon(rows)) < len(echelon(flat)) + len(curved):
        return False
    return has_inward_direction(problem, candidate, excuse_affine=not curved)


def has_inward_direction(problem: Problem, candidate: Candidate, excuse_affine: bool) -> bool:
    """Return whether some tangent direction makes every active inequality strict.

    By Motzkin's theorem one does, unless a combination of their gradients vanishes. For a convex
    problem, with affine inequalities excused, this is Slater's condition.
    """
    signed = [i for i in candidate.active if i in problem.inequalities]
    counted = [sp.Integer(not (excuse_affine and problem.constraints[i].is_affine)) for i in signed]
    rows = _gradients(problem, candidate, signed)
    columns = [[*row, weight] for row, weight in zip(rows, counted, strict=True)]
    free = [[*row, sp.S.Zero] for row in _gradients(problem, candidate, problem.equalities)]
    return combination([*problem.origin.values(), sp.S.One], columns, free) is None


def classify(problem: Problem, candidate: Candidate) -> str:
    """Return "minimum", "maximum", "saddle", "no minimum" or "undecided", locally, for the cost."""
    if not candidate.is_kkt and is_qualified(problem, candidate):
        return "no minimum"
    kind = _second_order(problem, candidate) if candidate.is_kkt else None
    if kind is None and is_exact(candidate.point.values()):
        changes = nearby_changes(problem, candidate.point)
        kind = None if -1 not in changes else "saddle" if 1 in changes else "no minimum"
    return kind or "undecided"


def _second_order(problem: Problem, candidate: Candidate) -> str | None:
    """Classify a KKT point by the Lagrangian's curvature along the constraints."""
    size, active = len(problem.variables), candidate.active
    weights = [sp.S.One, *map(approximate, candidate.multipliers or ())]
    used = [
        (w, f) for w, f in zip(weights, [problem.cost, *problem.functions], strict=True) if w != 0
    ]
    point = {variable: approximate(value) for variable, value in candidate.point.items()}
    try:
        parts = [hessian(function, point) for _, function in used]
    except UndefinedError:
        return None
    curvature = [
        [dot((w for w, _ in used), (part[i][j] for part in parts)) for j in range(size)]
        for i in range(size)
    ]
    binding = [i for i in active if i in problem.equalities or weights[i + 1] != 0]
    wide = curvatures(curvature, null_space(_gradients(problem, candidate, binding), size))
    if wide <= {1}:
        return "minimum"
    if wide == {-1} and binding == problem.equalities:
        return "maximum"
    tangents = null_space(_gradients(problem, candidate, active), size)
    regular = len(tangents) + len(active) == size or all(
        problem.constraints[i].is_affine for i in active
    )
    narrow = curvatures(curvature, tangents)
    if regular and -1 in narrow and not _on_edge(problem, candidate.point):
        return "saddle" if 1 in narrow or binding != problem.equalities else "no minimum"
    return None


def _gradients(problem: Problem, candidate: Candidate, indices: list[int]) -> list[Vector]:
    point = {variable: approximate(value) for variable, value in candidate.point.items()}
    return [gradient(problem.functions[i], point) for i in indices]


def _on_edge(problem: Problem, point: Point) -> bool:
    return any(evaluate(restriction.argument, point) == 0 for restriction in problem.domain)

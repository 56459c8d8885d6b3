"""Exact forms for points that were found numerically."""

import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.building import derivative
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.numbers import Point, sign, subtract, tidy
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.search.enumeration import Enumeration, count_points

_MAX_POINTS = 16


def closed_form(problem: Problem, lifted: Problem | None, candidate: Candidate) -> Point | None:
    """Return the KKT point in exact numbers, if its equations can be solved for it."""
    multipliers = candidate.multipliers or []
    binding = [i for i in problem.inequalities if multipliers[i] != 0]
    if lifted is None:
        points = _by_sympy(problem, candidate.point, problem.equalities + binding)
    elif count_points(lifted, binding) <= _MAX_POINTS:
        found = Enumeration(lifted, problem).solve(binding)
        points = [] if isinstance(found, str) else found.points
    else:
        return None
    for point in points:
        try:
            if all(v.is_number and subtract(v, candidate.point[x]) == 0 for x, v in point.items()):
                return {x: tidy(value) for x, value in point.items()}
        except UndefinedError:
            continue
    return None


def _by_sympy(problem: Problem, point: Point, active: list[int]) -> list[Point]:
    """Solve the Lagrange equations, helped by the known signs and rational coordinates."""
    weights = {i: sp.Dummy(real=True) for i in active}
    lagrangian = problem.cost + sum(weight * problem.functions[i] for i, weight in weights.items())
    equations = [derivative(lagrangian, x) for x in point] + [problem.functions[i] for i in active]
    sizes = {x: sp.Dummy(positive=True) for x, value in point.items() if value.is_Float}
    forms = {x: sign(value) * sizes[x] if x in sizes else value for x, value in point.items()}
    system = [equation.xreplace(forms) for equation in equations]
    try:
        solutions = sp.solve(
            system, [*sizes.values(), *weights.values()], dict=True, simplify=False, check=False
        )
    except Exception:  # SymPy gives up with errors of many kinds
        return []
    return [{x: form.xreplace(solution) for x, form in forms.items()} for solution in solutions]

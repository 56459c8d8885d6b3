"""Exact forms for points that were found numerically."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.building import derivative, substitute
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.isolation import isolate
from dualgap.lagrange.exact.numbers import Point, sign, subtract, tidy
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.search.enumeration import Enumeration, count_points

_MAX_POINTS = 16
_MAX_OPERATIONS = 60


def closed_form(problem: Problem, lifted: Problem | None, candidate: Candidate) -> Point | None:
    """Return the KKT point in exact numbers, if its equations can be solved for it."""
    multipliers = candidate.multipliers or []
    binding = [i for i in problem.inequalities if multipliers[i] != 0]
    points: Iterable[Point]
    if lifted is None:
        points = _by_isolation(problem, candidate, problem.equalities + binding)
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


def _by_isolation(problem: Problem, candidate: Candidate, active: list[int]) -> Iterator[Point]:
    """Eliminate the unknowns one by one, helped by their signs and by the rational ones."""
    weights = {problem.constraints[i].multiplier: (candidate.multipliers or [])[i] for i in active}
    numbers = {**weights, **candidate.point}
    forms = {x: _simple_form(value) for x, value in numbers.items()}
    unknowns = [u for form in forms.values() for u in form.free_symbols]
    multipliers = [c.multiplier * int(i in active) for i, c in enumerate(problem.constraints)]
    lagrangian = problem.penalised_cost(multipliers)
    equations = [derivative(lagrangian, x) for x in problem.variables]
    equations = [
        substitute(e, forms) for e in (*equations, *(problem.functions[i] for i in active))
    ]
    # The textbook's order takes the variables from stationarity first. Another takes the shortest.
    for order in (unknowns[::-1], None):
        with suppress(UndefinedError):
            if (solved := _eliminate(equations, unknowns, order)) is not None:
                yield {x: substitute(forms[x], solved) for x in problem.variables}


def _eliminate(
    equations: list[sp.Expr], unknowns: list[sp.Symbol], order: list[sp.Symbol] | None
) -> dict[sp.Symbol, sp.Expr] | None:
    solved: dict[sp.Symbol, sp.Expr] = {}
    while len(solved) < len(unknowns):
        equations = [sp.expand(e) for e in equations if sp.count_ops(e) <= _MAX_OPERATIONS]
        ranked = equations if order else sorted(equations, key=sp.count_ops)
        pairs = ((x, e) for e in ranked for x in order or unknowns if e.has(x))
        found = next(((x, e, root) for x, e in pairs if (root := isolate(e, x))), None)
        if found is None:
            return None
        x, used, (root, _) = found
        equations = [substitute(e, {x: root}) for e in equations if e is not used]
        solved = {y: substitute(value, {x: root}) for y, value in solved.items()} | {x: root}
    return solved


def _simple_form(value: sp.Expr) -> sp.Expr:
    """Return a rational or a rational multiple of π, or else an unknown with the value's sign."""
    for unit in (sp.S.One, sp.pi):
        guess = sp.Rational(float(value / unit)).limit_denominator(1000) * unit
        if subtract(guess, value) == 0:
            return guess
    return value if value.is_Rational else sign(value) * sp.Dummy(positive=True)

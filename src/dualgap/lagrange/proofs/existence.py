"""Proofs that a polynomial problem has a minimum.

By Weierstrass's theorem it has one if the feasible points that are as good as a known one form a
bounded set. Each rule below bounds some variables, which may let another bound more.
"""

from collections.abc import Sequence

import sympy as sp

from dualgap.lagrange.exact.building import degree, substitute
from dualgap.lagrange.exact.intervals import (
    IV,
    POSITIVE,
    WHOLE,
    Box,
    enclose,
    is_finite,
    propagate,
)
from dualgap.lagrange.exact.linear import combination, curvatures, null_space
from dualgap.lagrange.exact.numbers import Vector, hessian
from dualgap.lagrange.problem import Problem

_SOME_BOUND = IV.mpf("1e100000")  # stands for a bound that exists: only its sign is ever used


def has_minimum(problem: Problem, known_cost: sp.Expr) -> bool:
    """Return True only if the feasible points with at most `known_cost` are bounded."""
    level = known_cost if known_cost.is_Rational else sp.ceiling(known_cost) + 1
    nonpositive = [problem.cost - level, *problem.nonpositive]
    forms = [*nonpositive, *(substitute(f, problem.elimination) for f in nonpositive)]
    forms = list(dict.fromkeys([*forms, *map(sp.expand, forms)]))
    box = propagate((form, -POSITIVE) for form in forms)
    bounded = {x for x in problem.variables if is_finite(box.get(x, WHOLE))}
    while len(bounded) < len(problem.variables):
        more = {x for x, value in problem.elimination.items() if value.free_symbols <= bounded}
        more = more.union(*(_outgrown(form, box, bounded) for form in forms)) - bounded
        more = more or _pinned_by_monomials(problem, box, bounded)
        if not more:
            return _has_no_escape(problem, nonpositive, bounded)
        bounded |= more
    return True


def recession_rows(problem: Problem, functions: Sequence[sp.Expr]) -> list[Vector]:
    """Return rows with `row·d <= 0` just when none of the convex quadratics grows along `d`."""
    rows = []
    for function in functions:
        matrix = hessian(function, problem.origin) if degree(function) == 2 else []
        if degree(function) <= 2 and -1 not in curvatures(matrix):
            rows += [problem.affine_row(function)[:-1], *matrix]
            rows += [[-entry for entry in row] for row in matrix]
    return [row for row in rows if any(entry != 0 for entry in row)]


def _outgrown(form: sp.Expr, box: Box, bounded: set[sp.Symbol]) -> set[sp.Symbol]:
    """Return the variables that `form <= 0` bounds, as a power of each outgrows the other terms."""
    ranges = {x: box.get(x, WHOLE) for x in form.free_symbols}
    for x in bounded & set(ranges):
        ranges[x] = IV.mpf([max(ranges[x].a, -_SOME_BOUND), min(ranges[x].b, _SOME_BOUND)])
    growth: dict[sp.Symbol, int] = {}
    falling = []
    for term in sp.Add.make_args(form):
        powers = {x: n for x, n in term.as_powers_dict().items() if not x.is_number}
        if not all(x.is_Symbol for x in powers):
            return set()  # its expanded form is tried too
        free = {x: n for x, n in powers.items() if x not in bounded}
        if not enclose(term, ranges).a > WHOLE.a:
            falling.append(free)
        elif len(powers) == len(free) == 1:
            growth |= {x: max(n, growth.get(x, 0)) for x, n in free.items()}
    slower = (
        set(free) <= set(growth) and sum(n / growth[x] for x, n in free.items()) < 1
        for free in falling
    )
    return set(growth) if all(slower) else set()


def _pinned_by_monomials(problem: Problem, box: Box, bounded: set[sp.Symbol]) -> set[sp.Symbol]:
    """Return the variables that are products of powers of monomials with known bounds."""
    units = {x: [sp.Integer(x == y) for y in problem.variables] for x in problem.variables}
    rows = [units[x] for x in bounded]
    for expr, size in box.items():
        powers = {x: n for x, n in expr.as_powers_dict().items() if not x.is_number}
        if all(x.is_Symbol for x in powers):
            row = [sp.Integer(powers.get(x, 0)) for x in problem.variables]
            rows += [row] * is_finite(size) + [[-n for n in row]] * (0 not in size)
    # Dividing by a monomial is safe, since one that is bounded away from 0 has no zero factor.
    return {x for x in set(units) - bounded if combination(units[x], rows, []) is not None}


def _has_no_escape(problem: Problem, functions: list[sp.Expr], bounded: set[sp.Symbol]) -> bool:
    """Return whether the convex quadratics among `functions` leave no direction to escape in."""
    reduced = [substitute(function, problem.elimination) for function in functions]
    rows = recession_rows(problem, [*functions, *reduced, *bounded, *(-x for x in bounded)])
    total = [-sum(column) for column in zip(*rows, strict=True)]
    return not null_space(rows, len(problem.variables)) and combination(total, rows, []) is not None

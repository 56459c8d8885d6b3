"""Proofs along a curve x(t), from how each function behaves as t grows without limit."""

from collections.abc import Iterator
from itertools import combinations, product

import sympy as sp

from dualgap.lagrange.exact.building import substitute
from dualgap.lagrange.exact.intervals import IV, UndefinedError, enclose, is_finite
from dualgap.lagrange.exact.numbers import Point, evaluate, sign, tidy
from dualgap.lagrange.problem import Problem

T = sp.Dummy("t", positive=True)
_LARGE = {T: IV.mpf([10**6, "inf"])}


def is_eventually_feasible(problem: Problem, curve: Point) -> bool:
    """Return True only if the curve is real, in the domain and feasible for all large `T`."""
    try:
        return (
            all(map(_is_eventually_real, curve.values()))
            and all(r.allows(eventual_sign(substitute(r.argument, curve))) for r in problem.domain)
            and all(
                eventual_sign(substitute(c.function, curve)) in ((0,) if c.is_equality else (0, -1))
                for c in problem.constraints
            )
        )
    except UndefinedError:
        return False


def falls_without_limit(expr: sp.Expr) -> bool:
    """Return True only if `expr` tends to −∞."""
    expr = sp.Add(*(t for t in sp.Add.make_args(expr) if not is_finite(enclose(t, _LARGE))))
    if expr.is_rational_function(T):
        leading_sign, order = _leading_term(expr)
        return leading_sign < 0 and order > 0
    return _limit(expr) is -sp.oo


def eventual_sign(expr: sp.Expr) -> int | None:
    """Return the sign that `expr` has for all large `T`, or None if that is not established."""
    if expr.is_rational_function(T):
        return _leading_term(expr)[0]
    if expr.func is sp.exp:
        return 1
    size = enclose(expr, _LARGE)
    if 0 not in size:
        return 1 if size.a > 0 else -1
    if sp.expand(expr) == 0:
        return 0
    limit = None if is_finite(size) else _limit(expr)
    return None if limit is None or limit == 0 else 1 if limit > 0 else -1


def nearby_changes(problem: Problem, point: Point) -> set[int | None]:
    """Return the signs by which the cost changes on some feasible curves that end at `point`."""
    cost, changes = evaluate(problem.cost, point), set()
    for free, determined in parametrisations(problem):
        steps = [{x: way} for x in free for way in (1, -1)]
        steps += [{x: a, y: b} for x, y in combinations(free, 2) for a in (1, -1) for b in (1, -1)]
        for step in steps:
            moved = {x: point[x] + step.get(x, 0) / T for x in free}
            try:
                if any(evaluate(value - x, point) != 0 for x, value in determined.items()):
                    break
                curve = moved | {x: substitute(value, moved) for x, value in determined.items()}
                if is_eventually_feasible(problem, curve):
                    changes.add(eventual_sign(substitute(problem.cost, curve) - cost))
            except UndefinedError:
                continue
            if changes >= {-1, 1}:
                return changes
    return changes


def parametrisations(
    problem: Problem,
) -> Iterator[tuple[list[sp.Symbol], dict[sp.Symbol, sp.Expr]]]:
    """Yield ways to meet the equalities: the free variables, and the others in terms of those."""
    curved = [c.function for c in problem.constraints if c.is_equality and not c.is_affine]
    for _, determined in zip(range(6), _solved(curved, problem.elimination), strict=False):
        yield [x for x in problem.variables if x not in determined], determined


def _solved(equations: list[sp.Expr], known: dict[sp.Symbol, sp.Expr]) -> Iterator[dict]:
    if not equations:
        yield known
        return
    try:
        equation = substitute(equations[0], known).as_numer_denom()[0]
        for order, x in product((1, 2), sorted(equation.free_symbols, key=str, reverse=True)):
            if (polynomial := equation.as_poly(x)) is not None and polynomial.degree() == order:
                for root in sp.roots(polynomial, multiple=True):
                    updated = {y: substitute(value, {x: root}) for y, value in known.items()}
                    yield from _solved(equations[1:], updated | {x: root})
    except UndefinedError:
        return


def _is_eventually_real(path: sp.Expr) -> bool:
    """Rule out the negative roots and zero divisors that solving an equality can bring in."""
    enclose(path, _LARGE)  # refuses the imaginary unit
    return all(
        eventual_sign(p.base) in ((-1, 1) if p.exp.is_Integer else (1,))
        for p in path.atoms(sp.Pow)
        if not (p.exp.is_Integer and p.exp > 0)
    )


def _leading_term(expr: sp.Expr) -> tuple[int, int]:
    """Return the sign and the degree of a rational function's leading term."""
    leads = []
    for part in expr.as_numer_denom():
        terms = ((sign(tidy(c)), k) for (k,), c in sp.Poly(part, T).terms())
        leads.append(next((term for term in terms if term[0]), (0, 0)))
    if not leads[1][0]:
        raise UndefinedError
    return leads[0][0] * leads[1][0], leads[0][1] - leads[1][1]


def _limit(expr: sp.Expr) -> sp.Expr | None:
    if expr.has(sp.sin, sp.cos):  # Gruntz's algorithm assumes that nothing oscillates
        return None
    try:
        limit = sp.gruntz(expr, T, sp.oo)
    except (NotImplementedError, ValueError, sp.PoleError, RecursionError):
        return None
    return limit if limit.is_number and limit.is_extended_real else None

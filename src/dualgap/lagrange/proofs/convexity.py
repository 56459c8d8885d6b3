"""Proofs of convexity: by the composition rules, and failing those by the Hessian's minors."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

import sympy as sp

from dualgap.lagrange.exact.building import degree, derivative, substitute
from dualgap.lagrange.exact.intervals import (
    WHOLE,
    Box,
    UndefinedError,
    enclose,
    float_ends,
    propagate,
    rational_ends,
)
from dualgap.lagrange.exact.linear import curvatures
from dualgap.lagrange.exact.numbers import evaluate, gradient, hessian, sign
from dualgap.lagrange.problem import Problem

_MAX_HESSIAN = 4  # variables, for symbolic minors
_MAX_OPERATIONS = 40


def is_convex_on_domain(problem: Problem, functions: Iterable[sp.Expr]) -> bool:
    """Return whether all `functions` are shown to be convex wherever they are defined."""
    box = _convex_region(problem.ranges(()))
    return all(is_convex(function, box) for function in functions)


def is_convex_on_affine_set(problem: Problem, functions: Iterable[sp.Expr]) -> bool:
    """Return whether all are shown to be convex where the affine constraints hold."""
    ranges = problem.ranges(c for c in problem.constraints if c.is_affine)
    box = _convex_region(ranges)
    others = [function for function in functions if not is_convex(function, box)]
    if not others or not problem.elimination:
        return not others
    box = _convex_region([(substitute(e, problem.elimination), size) for e, size in ranges])
    return all(is_convex(substitute(function, problem.elimination), box) for function in others)


def is_convex(expr: sp.Expr, box: Box) -> bool:
    """Return True only if `expr` is convex on the part of `box` where it is defined."""
    if degree(expr) <= 1:
        return True
    if degree(expr) == 2:
        return -1 not in curvatures(hessian(expr, _origin(expr)))
    return _by_composition(expr, box) or _by_hessian(expr, box)


def is_nonnegative(expr: sp.Expr, box: Box) -> bool:
    """Return True only if `expr >= 0` throughout `box`."""
    if enclose(expr, box).a >= 0:
        return True
    if degree(expr) <= 2 and _is_sum_of_squares(expr):
        return True
    if len(expr.free_symbols) == 1 and degree(expr) <= 20:
        return _is_nonnegative_polynomial(expr, box)
    return sp.count_ops(expr) < 10 * _MAX_OPERATIONS and enclose(_factored(expr), box).a >= 0


def _factored(expr: sp.Expr) -> sp.Expr:
    """Factor, without letting SymPy see `exp(n·x)` as a polynomial of degree n."""
    parts = (
        p
        for p in expr.atoms(sp.exp, sp.Pow)
        if not (p.is_Pow and p.exp.is_Rational and p.exp.q <= 12)
    )
    hidden = {part: sp.Dummy() for part in sorted(parts, key=sp.default_sort_key)}
    return sp.factor(expr.xreplace(hidden)).xreplace({name: part for part, name in hidden.items()})


def _convex_region(ranges: list) -> Box:
    """Return a box from the affine ranges alone, whose intersection is convex."""
    affine = [(expr, size) for expr, size in ranges if degree(expr) <= 1]
    return propagate(affine + [(-expr, -size) for expr, size in affine])


def _by_composition(expr: sp.Expr, box: Box) -> bool:
    if expr.is_Add:
        quadratic = sp.Add(*(term for term in expr.args if degree(term) <= 2))
        return all(is_convex(t, box) for t in (quadratic, *(t for t in expr.args if degree(t) > 2)))
    factor, core = expr.as_independent(*expr.free_symbols, as_Add=False)
    way = sign(factor)
    if core.is_Add:
        return is_convex(way * core, box)
    if core.func is sp.exp:
        return way > 0 and is_convex(core.args[0], box)
    if core.func is sp.log:
        inner = core.args[0]
        return is_convex(-inner, box) if way < 0 else _is_log_convex(inner, box)
    if not (core.is_Pow and core.exp.is_number):
        return way > 0 and _is_log_convex(core, box)
    base, power = core.args
    if way < 0:
        return bool(0 < power < 1) and is_convex(-base, box)
    if power < 0:
        return (not power.is_Integer or enclose(base, box).a >= 0) and is_convex(-base, box)
    if power >= sp.S.Half and degree(base) == 2 and _is_sum_of_squares(base):
        return True  # a power of a norm
    if degree(base) <= 1 and (power.is_even or not power.is_Integer):
        return bool(power >= 1)
    return bool(power >= 1) and is_convex(base, box) and is_nonnegative(base, box)


def _is_log_convex(expr: sp.Expr, box: Box) -> bool:
    """Recognise sums and products of exponentials of convex functions."""
    if expr.is_number:
        return sign(expr) > 0
    if expr.is_Add or expr.is_Mul:
        return all(_is_log_convex(part, box) for part in expr.args)
    if expr.is_Pow and expr.base.is_number:
        return is_convex(sp.log(expr.base) * expr.exp, box)
    return expr.func is sp.exp and is_convex(expr.args[0], box)


def _by_hessian(expr: sp.Expr, box: Box) -> bool:
    variables = sorted(expr.free_symbols, key=str)
    if len(variables) > _MAX_HESSIAN or sp.count_ops(expr) > _MAX_OPERATIONS:
        return False
    if not all(_is_smooth_inside(part, box) for part in expr.atoms(sp.Pow, sp.log)):
        return False
    matrix = _symbolic_hessian(expr, tuple(variables))
    if _fails_at_a_sample(matrix, variables, box):
        return False
    return all(
        is_nonnegative(matrix.extract(rows, rows).det(method="laplace"), box)
        for size in range(1, len(variables) + 1)
        for rows in combinations(range(len(variables)), size)
    )


@lru_cache(maxsize=64)
def _symbolic_hessian(expr: sp.Expr, variables: tuple[sp.Symbol, ...]) -> sp.Matrix:
    return sp.Matrix([[derivative(derivative(expr, a), b) for a in variables] for b in variables])


def _is_smooth_inside(part: sp.Expr, box: Box) -> bool:
    """Return whether a power or logarithm has no kink, pole or gap inside the region."""
    if part.is_Pow and part.exp.is_Integer and part.exp > 0:
        return True
    factors = (
        f.base if f.is_Pow and f.exp.is_number else f for f in sp.Mul.make_args(part.args[0])
    )
    sizes = ((factor, enclose(factor, box)) for factor in factors)
    return all(0 not in size or (degree(f) <= 1 and 0 in (size.a, size.b)) for f, size in sizes)


def _fails_at_a_sample(matrix: sp.Matrix, variables: list[sp.Symbol], box: Box) -> bool:
    """Spare the symbolic work on a function that is plainly not convex."""
    for share in (0.13, 0.52, 0.91):
        point = {}
        for i, variable in enumerate(variables):
            low, high = float_ends(box.get(variable, WHOLE))
            low = max(low, min(high, 0) - 3)
            point[variable] = sp.Float(low + (min(high, low + 6) - low) * ((share + 0.37 * i) % 1))
        try:
            if -1 in curvatures([[evaluate(e, point) for e in row] for row in matrix.tolist()]):
                return True
        except UndefinedError:
            continue
    return False


def _is_sum_of_squares(quadratic: sp.Expr) -> bool:
    origin = _origin(quadratic)
    slope = gradient(quadratic, origin)
    rows = [[*row, entry] for row, entry in zip(hessian(quadratic, origin), slope, strict=True)]
    return -1 not in curvatures([*rows, [*slope, 2 * evaluate(quadratic, origin)]])


def _is_nonnegative_polynomial(expr: sp.Expr, box: Box) -> bool:
    """Decide for one variable: the sign changes only at roots of odd multiplicity."""
    (variable,) = expr.free_symbols
    polynomial = sp.Poly(expr, variable)
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return False
    lead, factors = polynomial.sqf_list()
    odd = sp.prod((f for f, count in factors if count % 2), start=sp.Poly(lead, variable))
    low, high = rational_ends(box.get(variable, WHOLE))
    ends = [end for end in (low, high) if end is not None]
    if odd.degree() > 0 and odd.count_roots(low, high) > sum(odd.eval(end) == 0 for end in ends):
        return False
    inside = sum(ends) / 2 if len(ends) == 2 else sum(ends) + (1 if high is None else -1)
    return bool(odd.is_zero or odd.eval(inside) > 0)


def _origin(expr: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
    return dict.fromkeys(sorted(expr.free_symbols, key=str), sp.S.Zero)

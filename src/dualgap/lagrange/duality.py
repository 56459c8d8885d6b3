"""The dual function in closed form: the least value of the Lagrangian over the variables."""

from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from dualgap.lagrange.curves import T
from dualgap.lagrange.exact.building import degree, derivative, substitute
from dualgap.lagrange.exact.intervals import POSITIVE, UndefinedError, enclose
from dualgap.lagrange.exact.isolation import isolate
from dualgap.lagrange.exact.linear import curvatures, echelon
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.proofs.convexity import is_convex_on_domain

_MAX_SYMBOLIC = 4  # variables whose curvature depends on the multipliers


@dataclass(frozen=True)
class Dual:
    """`inf (cost + Σ multiplier·function)`, which equals `function` where the `conditions` hold."""

    function: sp.Expr
    conditions: tuple[sp.Rel, ...] = ()


def closed_dual(problem: Problem) -> Dual | None:
    """Return the dual function of the cost, or None if no closed form is found."""
    lagrangian = problem.penalised_cost([c.multiplier for c in problem.constraints])
    order = max(map(degree, (problem.cost, *problem.functions)))
    try:
        if order < float("inf") and not problem.domain:
            is_simple = order <= 2 and all(c.is_affine for c in problem.constraints)
            if not is_simple and _always_falls(problem, lagrangian):
                return Dual(-sp.oo)
            if order <= 2:
                return _quadratic(problem, lagrangian)
        return _separable(problem, lagrangian)
    except UndefinedError:
        return None


def _always_falls(problem: Problem, lagrangian: sp.Expr) -> bool:
    """Return whether, whatever the multipliers, the Lagrangian falls without limit on some line."""
    lines = [{x: T} for x in problem.variables]
    lines += [
        {x: T, y: way * T} for x, y in combinations(problem.variables[:6], 2) for way in (1, -1)
    ]
    for line in lines:
        polynomial = sp.Poly(substitute(lagrangian, {**problem.origin, **line}), T)
        if polynomial.degree() > 0:
            lead = enclose(polynomial.LC(), _signs(problem))
            if lead.b < 0 or (lead.a > 0 and polynomial.degree() % 2):
                return True
    return False


def _quadratic(problem: Problem, lagrangian: sp.Expr) -> Dual | None:
    """Minimise `½xᵀHx + gᵀx + c`: it is `c − ½gᵀH⁻¹g`, if `g` vanishes where `H` is flat."""
    slopes = [derivative(lagrangian, x) for x in problem.variables]
    slope = sp.Matrix([sp.expand(substitute(entry, problem.origin)) for entry in slopes])
    matrix = sp.Matrix([[sp.expand(derivative(s, x)) for x in problem.variables] for s in slopes])
    if not matrix.free_symbols:
        if -1 in curvatures(matrix.tolist()):
            return Dual(-sp.oo)
        curved, flat = sorted(echelon(matrix.tolist())), matrix.nullspace()
    else:
        curved = [i for i in range(matrix.rows) if any(matrix.row(i))]
        flat = [sp.eye(matrix.rows).col(i) for i in range(matrix.rows) if i not in curved]
    equations = [sp.expand(direction.dot(slope)) for direction in flat]
    if any(0 not in enclose(equation, _signs(problem)) for equation in equations):
        return Dual(-sp.oo)
    conditions = [sp.Eq(equation, 0) for equation in equations if equation != 0]
    block, slope = matrix.extract(curved, curved), slope.extract(curved, [0])
    if block.is_diagonal():
        positive = [block[i, i] for i in range(block.rows)]
        drop = sp.Add(
            *(g**2 / sp.factor_terms(2 * h) for g, h in zip(slope, positive, strict=True))
        )
    elif not block.free_symbols:
        positive, drop = [], sp.expand(slope.dot(block.inv() * slope) / 2)
    elif block.rows <= _MAX_SYMBOLIC:
        positive = [
            sp.factor(block[:k, :k].det(method="laplace")) for k in range(1, block.rows + 1)
        ]
        if 0 in positive:
            return None
        drop = sp.expand(slope.dot(block.adjugate(method="laplace") * slope)) / (2 * positive[-1])
    else:
        return None
    if any(enclose(minor, _signs(problem)).b <= 0 for minor in positive):
        return None
    conditions += [_positive(m) for m in positive if not enclose(m, _signs(problem)).a > 0]
    constant = sp.expand(substitute(lagrangian, problem.origin))
    return Dual(constant - drop, tuple(dict.fromkeys(conditions)))


def _separable(problem: Problem, lagrangian: sp.Expr) -> Dual | None:
    """Minimise a convex Lagrangian one variable at a time, where its derivative vanishes."""
    slopes = {x: derivative(lagrangian, x) for x in problem.variables}
    if any(slope.free_symbols & set(slopes) != {x} for x, slope in slopes.items()):
        return None
    if not is_convex_on_domain(problem, [problem.cost, *problem.nonpositive]):
        return None
    real = {c.multiplier: sp.Dummy(real=True) for c in problem.constraints}
    signed = [real[multiplier] for multiplier in _signs(problem)]
    minimiser, conditions = {}, []
    for x, slope in slopes.items():
        inverse = isolate(slope.xreplace(real), x)
        if inverse is None:
            return None
        minimiser[x] = inverse[0]
        conditions += inverse[1]
    conditions += [substitute(r.argument, minimiser) for r in problem.domain]
    divisors = (p.base for p in sp.Tuple(*minimiser.values()).atoms(sp.Pow) if p.exp.is_negative)
    conditions += sorted((d for d in divisors if d in signed), key=str)
    # A multiplier that must be positive anyway lets SymPy simplify the rest.
    primitives = [condition.as_content_primitive()[1] for condition in conditions]
    positive = {m: sp.Dummy(positive=True) for m in real.values() if m in primitives}
    plain = {positive.get(dummy, dummy): multiplier for multiplier, dummy in real.items()}
    value = substitute(lagrangian.xreplace(real), minimiser).xreplace(positive)
    others = (condition.xreplace(positive) for condition in conditions)
    needed = [
        c.xreplace(plain) for c in (*positive.values(), *(c for c in others if not c.is_positive))
    ]
    if any(enclose(condition, _signs(problem)).b <= 0 for condition in needed):
        return None
    needed = [_positive(c) for c in needed if not enclose(c, _signs(problem)).a > 0]
    terms = sp.Add.make_args(sp.expand(value, power_exp=False).xreplace(plain))
    rational = sp.Add(
        *(term for term in terms if term.is_rational_function() and not term.atoms(sp.exp))
    )
    shortest = min(rational, sp.cancel(rational), key=sp.count_ops)
    return Dual(sp.Add(*terms) - rational + shortest, tuple(dict.fromkeys(needed)))


def _positive(expr: sp.Expr) -> sp.Rel:
    top, bottom = expr.as_numer_denom()
    expr = top * bottom if top.is_Rational else expr
    return sp.Gt(expr.as_content_primitive()[1], 0)


def _signs(problem: Problem) -> dict:
    return {problem.constraints[i].multiplier: POSITIVE for i in problem.inequalities}

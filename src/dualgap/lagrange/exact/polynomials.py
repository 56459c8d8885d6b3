"""All real solutions of polynomial equations with rational coefficients.

`sympy.solve` drops the roots that it cannot write down, so it cannot support a proof by
enumeration. Here a Gröbner basis gives each coordinate's minimal polynomial, whose real roots are
isolated, and the combinations that satisfy the equations are kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, product
from math import prod

import sympy as sp
from sympy.polys.groebnertools import groebner
from sympy.polys.rings import PolyElement, PolyRing

from dualgap.lagrange.exact.intervals import UndefinedError, enclose
from dualgap.lagrange.exact.numbers import DIGITS, MP, Point

_ROOT = sp.Dummy("root")
_MAX_LEVELS = 8  # values that the objective may take on a curve of solutions
_MAX_COEFFICIENT = 10**15  # past this, a closed form in radicals helps nobody


@dataclass
class Solutions:
    """Solutions of a system: all the isolated ones, and one from each connected continuum."""

    points: list[Point] = field(default_factory=list)
    continuum: bool = False
    complete: bool = True


def real_solutions(equations: Sequence[PolyElement], objective: PolyElement) -> Solutions:
    """Solve `equations = 0`. A continuum is sampled only if `objective` is constant along it."""
    found = Solutions()
    _solve(list(equations), objective, found, set())
    return found


def minors(rows: Sequence[Sequence[PolyElement]]) -> list[PolyElement]:
    """Return the determinants that all vanish exactly where the rows are linearly dependent."""
    known: dict[tuple[int, ...], PolyElement] = {(j,): entry for j, entry in enumerate(rows[0])}
    for size, row in enumerate(rows[1:], 2):
        known = {
            columns: sum(
                (-1) ** k * row[j] * known[columns[:k] + columns[k + 1 :]]
                for k, j in enumerate(columns)
            )
            for columns in combinations(range(len(row)), size)
        }
    return list(known.values())


def _solve(
    equations: list[PolyElement], objective: PolyElement, found: Solutions, path: set
) -> None:
    ring = objective.ring
    basis = groebner([equation for equation in equations if equation], ring)
    if basis == [ring.one]:
        return
    pure_powers = {p.LM.index(sum(p.LM)) for p in basis if max(p.LM) == sum(p.LM)}
    if len(pure_powers) == ring.ngens:
        found.points += _isolated_points(basis, ring)
        return
    if frozenset(basis) in path:
        found.complete = False
        return
    path = path | {frozenset(basis)}
    for element in basis:
        factors = element.factor_list()[1] if sum(element.LM) > 1 else []
        if sum(multiplicity for _, multiplicity in factors) > 1:
            for factor, _ in factors:
                _solve([*basis, factor], objective, found, path)
            return
    if _minimal_polynomial(objective, basis, _MAX_LEVELS) is None:
        found.complete = False
        return
    # Each connected piece has a point nearest to a given centre, where these rows are dependent.
    curved = any(sum(element.LM) > 1 for element in basis)
    offset = [x - (i + 1 if curved else 0) for i, x in enumerate(ring.gens)]
    rows = [offset, *([element.diff(x) for x in ring.gens] for element in basis)]
    before = len(found.points)
    _solve(basis + minors(rows), objective, found, path)
    found.continuum |= len(found.points) > before


def _isolated_points(basis: list[PolyElement], ring: PolyRing) -> list[Point]:
    most = prod(sum(element.LM) for element in basis)
    choices = []
    for x in ring.gens:
        choices.append(_real_roots(_minimal_polynomial(x, basis, most)))
        if not choices[-1]:
            return []
    points: list[Point] = [
        dict(zip(ring.symbols, values, strict=True)) for values in product(*choices)
    ]
    if most == 1:
        return points
    ranges = {root: enclose(root, {}) for roots in choices for root in roots}
    equations = [element.as_expr() for element in sorted(basis, key=len)]
    boxes = ((point, {x: ranges[value] for x, value in point.items()}) for point in points)
    return [point for point, box in boxes if all(0 in enclose(e, box) for e in equations)]


def _minimal_polynomial(
    element: PolyElement, basis: list[PolyElement], most: int
) -> sp.Poly | None:
    """Return the least polynomial that `element` satisfies modulo `basis`, up to degree `most`."""
    line, t = sp.ring([_ROOT], sp.QQ)
    rows: list[tuple[PolyElement, PolyElement]] = []
    power = element.ring.one
    for exponent in range(most + 1):
        rest, recipe = power, t**exponent
        for row, row_recipe in rows:
            if weight := rest.get(row.LM):
                rest, recipe = rest - row * weight, recipe - row_recipe * weight
        if not rest:
            return sp.Poly.from_dict(dict(recipe), _ROOT, domain=line.domain)
        rows.append((rest.monic(), recipe.quo_ground(rest.LC)))
        power = (power * element).rem(basis)
    return None


def _real_roots(polynomial: sp.Poly) -> list[sp.Expr]:
    if polynomial.degree() == 1:
        return [-polynomial.monic().TC()]
    factors = polynomial.clear_denoms(convert=True)[1].factor_list()[1]
    return [root for factor, _ in factors for root in _irreducible_roots(factor)]


@lru_cache(maxsize=256)
def _irreducible_roots(factor: sp.Poly) -> list[sp.Expr]:
    """Return the real roots: in radicals where those are short, and otherwise as `Float`s."""
    if factor.degree() == 1:
        return [-factor.TC() / factor.LC()]
    roots = [_refine(factor, *ends) for ends, _ in factor.intervals()]
    simple = factor.degree() in (2, 4) or factor.length() <= 3
    if roots and simple and factor.max_norm() < _MAX_COEFFICIENT:
        for form in sp.roots(factor, cubics=False, quartics=False):
            try:
                size = enclose(form, {})
            except UndefinedError:
                continue
            roots = [form if 0 in size - enclose(root, {}) else root for root in roots]
    return roots


def _refine(factor: sp.Poly, low: sp.Rational, high: sp.Rational) -> sp.Float:
    """Return the one root in an interval, by bisection: several times faster than `CRootOf`."""
    coefficients = [int(c) for c in factor.all_coeffs()]

    def is_positive(numerator: int, denominator: int) -> bool:
        total, scale = 0, 1
        for coefficient in coefficients:
            total, scale = total * numerator + coefficient * scale, scale * denominator
        return total > 0

    left, right, denominator = low.p * high.q, high.p * low.q, low.q * high.q
    starts_positive = is_positive(left, denominator)
    while (right - left) * 10**DIGITS > abs(left):
        middle, left, right, denominator = left + right, 2 * left, 2 * right, 2 * denominator
        if is_positive(middle, denominator) == starts_positive:
            left = middle
        else:
            right = middle
    return sp.Float(MP.mpf(left) / denominator, DIGITS)

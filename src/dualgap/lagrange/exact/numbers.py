"""Numbers whose signs can be decided.

A number is rational, and then everything about it is exact; or a closed form such as `sqrt(2)`,
which is compared at 120 digits; or a `Float` of 100 digits, of which 60 are trusted.
"""

from collections.abc import Iterable, Mapping

import sympy as sp
from mpmath.ctx_mp import MPContext

from dualgap.lagrange.exact.building import derivative, substitute
from dualgap.lagrange.exact.intervals import Interval, UndefinedError, enclose, is_finite

DIGITS = 100
_MAX_NODES = 48
_LONGEST = 10**1000
MP = MPContext()
MP.dps = DIGITS

Point = Mapping[sp.Symbol, sp.Expr]
Vector = list[sp.Expr]


def evaluate(expr: sp.Expr, point: Point) -> sp.Expr:
    """Return the value of `expr`, or raise `UndefinedError`. Zero comes back as exactly 0."""
    if is_exact(point[variable] for variable in expr.free_symbols):
        return tidy(substitute(expr, point))
    return _middle(enclose(expr, {v: enclose(point[v], {}) for v in expr.free_symbols}))


def gradient(expr: sp.Expr, point: Point) -> Vector:
    """Return the gradient of `expr` at `point`, in the point's order."""
    return [evaluate(derivative(expr, variable), point) for variable in point]


def hessian(expr: sp.Expr, point: Point) -> list[Vector]:
    """Return the Hessian of `expr` at `point`."""
    return [gradient(derivative(expr, variable), point) for variable in point]


def tidy(number: sp.Expr) -> sp.Expr:
    """Return `number` in a normal form, in which zero is 0. An unwieldy one is rounded."""
    if number.is_Rational:
        return number
    middle = _middle(enclose(number, {}))
    if middle == 0 or number.has(sp.Float):
        return middle
    if number.has(sp.exp, sp.log, sp.sin, sp.cos):
        if _is_unwieldy(number):
            return middle
    elif any(power.base.is_Add and power.exp.is_negative for power in number.atoms(sp.Pow)):
        number = sp.radsimp(number, max_terms=2)
    number = sp.expand(number)
    return middle if _is_unwieldy(number) else number


def subtract(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Return the difference, which is 0 if nothing but rounding is left of it."""
    if first.is_Rational and second.is_Rational:
        return first - second
    if _middle(enclose(first, {}) - enclose(second, {})) == 0:
        return sp.S.Zero
    return tidy(first - second)


def dot(first: Iterable[sp.Expr], second: Iterable[sp.Expr]) -> sp.Expr:
    """Return the inner product."""
    total = sp.S.Zero
    for a, b in zip(first, second, strict=True):
        if a != 0 and b != 0:
            total = subtract(total, -a * b)
    return total


def sign(number: sp.Expr) -> int:
    """Return −1, 0 or 1."""
    if number.is_Rational:
        return (number.p > 0) - (number.p < 0)
    size = enclose(number, {})
    return (size.a > 0) - (size.b < 0)


def is_exact(numbers: Iterable[sp.Expr]) -> bool:
    """Return whether none of the numbers is rounded."""
    return not any(number.has(sp.Float) for number in numbers)


def approximate(number: sp.Expr) -> sp.Expr:
    """Return a rational or a `Float`, on which arithmetic is quick."""
    return number if number.is_Number else _middle(enclose(number, {}))


def rounded(expr: sp.Basic, digits: int) -> sp.Basic:
    """Return `expr` for display, with its floats and its endless fractions at so many digits."""
    long = (
        n
        for n in expr.atoms(sp.Number)
        if n.is_Float or (n.is_Rational and max(abs(n.p), n.q) > _LONGEST)
    )
    return expr.xreplace({number: number.evalf(digits) for number in long})


def _is_unwieldy(number: sp.Expr) -> bool:
    return sum(1 for _ in sp.preorder_traversal(number)) > _MAX_NODES


def _middle(size: Interval) -> sp.Expr:
    if not is_finite(size):
        raise UndefinedError
    return sp.S.Zero if 0 in size else sp.Float(MP.mpf(size.mid), DIGITS)

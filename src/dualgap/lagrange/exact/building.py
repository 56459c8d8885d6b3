"""Building expressions within size limits.

SymPy evaluates as it builds, and would spend all the time and memory on `9**9**9`. So every power
and function is built here, where its size is estimated first.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

import sympy as sp

from dualgap.lagrange.exact.intervals import UndefinedError, enclose

_MAX_BITS = 200_000


class TooLargeError(UndefinedError):
    """A power would have too many digits to compute."""


def build(head: Callable[..., sp.Expr], *parts: sp.Expr) -> sp.Expr:
    """Return `head(*parts)`, or raise `UndefinedError` if that is not real or is too large."""
    if head is sp.Pow:
        _check_real(*parts)
        _check_size(*parts)
    elif head is sp.exp and parts[0].has(sp.log):  # SymPy turns exp(n log 9) into 9**n
        _check_size(parts[0], parts[0])
    elif head is sp.log and parts[0].is_number and not enclose(parts[0], {}).a > 0:
        raise UndefinedError
    elif head in (sp.exp, sp.sin, sp.cos) and parts[0].is_number and _bulk(parts[0]) > 10**6:
        raise TooLargeError
    return head(*parts)


def substitute(expr: sp.Expr, values: Mapping[sp.Expr, sp.Expr]) -> sp.Expr:
    """Return `expr` with `values` in place of its variables, within the size limits."""
    if expr.is_Atom:
        return values.get(expr, expr)
    return build(expr.func, *(substitute(part, values) for part in expr.args))


@lru_cache(maxsize=4096)
def degree(expr: sp.Expr) -> float:
    """Return a bound on the degree, without expanding: infinite unless it is a polynomial."""
    if expr.is_number:
        return 0
    if expr.is_Symbol:
        return 1
    if expr.is_Add or expr.is_Mul:
        return (max if expr.is_Add else sum)(map(degree, expr.args))
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return degree(expr.base) * int(expr.exp)
    return float("inf")


@lru_cache(maxsize=16384)
def derivative(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """Return the partial derivative: as `expr.diff` would, but several times faster."""
    if expr.is_Atom:
        return sp.Integer(expr == variable)
    parts = expr.args
    slopes = [derivative(part, variable) for part in parts]
    if expr.is_Add or all(slope == 0 for slope in slopes):
        return sp.Add(*slopes)
    if expr.is_Mul:
        moving = (i for i, slope in enumerate(slopes) if slope != 0)
        return sp.Add(*(sp.Mul(*parts[:i], slopes[i], *parts[i + 1 :]) for i in moving))
    if expr.is_Pow and slopes[1] == 0:
        return expr.exp * expr.base ** (expr.exp - 1) * slopes[0]
    if expr.is_Pow:
        return expr * (slopes[1] * sp.log(expr.base) + slopes[0] * expr.exp / expr.base)
    return expr.fdiff() * slopes[0]


def _check_real(base: sp.Expr, exponent: sp.Expr) -> None:
    if base.is_number and not (exponent.is_Integer and exponent >= 0):
        size = enclose(base, {})
        by_zero = 0 in size and not (exponent.is_number and enclose(exponent, {}).a > 0)
        if by_zero or (size.b < 0 and not exponent.is_Integer):
            raise UndefinedError


def _check_size(base: sp.Expr, exponent: sp.Expr) -> None:
    numbers = base.atoms(sp.Rational)
    bits = max((max(abs(n.p), n.q).bit_length() for n in numbers), default=1)
    roots = max((n.q for n in exponent.atoms(sp.Rational)), default=1) if numbers else 1
    if bits * max(_bulk(exponent), roots) > _MAX_BITS:
        raise TooLargeError


def _bulk(expr: sp.Expr) -> float:
    """Return a bound on the coefficients that `expr` would have if it were expanded."""
    if expr.is_Rational:
        return min(abs(expr.p) // expr.q, 10**300)
    return float(abs(enclose(_majorant(expr), {})).b)


def _majorant(expr: sp.Expr) -> sp.Expr:
    if expr.is_number:
        return expr if enclose(expr, {}).a > 0 else -expr
    if expr.is_Add or expr.is_Mul:
        return expr.func(*map(_majorant, expr.args), evaluate=False)
    if degree(expr) < float("inf") and expr.is_Pow:
        return sp.Pow(_majorant(expr.base), expr.exp, evaluate=False)
    return sp.S.One

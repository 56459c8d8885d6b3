"""Interval arithmetic: ranges that are sure to hold every value of an expression."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from itertools import accumulate
from math import inf, isfinite, nextafter
from operator import add, mul
from typing import Any

import sympy as sp
from mpmath.ctx_iv import MPIntervalContext

Interval = Any
Box = Mapping[sp.Expr, Interval]
"""What is known about variables, and about larger expressions."""

IV = MPIntervalContext()
IV.dps = 120
WHOLE = IV.mpf(["-inf", "inf"])
POSITIVE = IV.mpf([0, "inf"])
ZERO = IV.mpf(0)
_FLOAT_ERROR = 1 + IV.mpf(["-1e-60", "1e-60"])
_LARGEST_ARGUMENT = IV.mpf(10**6)


class UndefinedError(ArithmeticError):
    """An expression has no real value here, or none of a size that can be computed."""


class EmptyError(UndefinedError):
    """No point satisfies everything that was assumed."""


def is_finite(interval: Interval) -> bool:
    """Return whether both ends are finite."""
    return bool(interval.a > WHOLE.a and interval.b < WHOLE.b)


def float_ends(interval: Interval) -> tuple[float, float]:
    """Return the ends, rounded to floats."""
    return float(interval.a), float(interval.b)


def rational_ends(interval: Interval) -> list[sp.Rational | None]:
    """Return rational ends that lie no further in, or None in place of one that is infinite."""
    low, high = float_ends(interval)
    ends = (
        low if low <= interval.a else nextafter(low, -inf),
        high if high >= interval.b else nextafter(high, inf),
    )
    return [sp.Rational(end) if isfinite(end) else None for end in ends]


def intersect(first: Interval, second: Interval) -> Interval:
    """Return the common part, or raise `EmptyError`."""
    low, high = max(first.a, second.a), min(first.b, second.b)
    if low > high:
        raise EmptyError
    return IV.mpf([low, high])


def enclose(expr: sp.Expr, box: Box) -> Interval:
    """Return a range that holds `expr` at every point of `box` where it is defined."""
    if expr.is_Symbol:
        return box.get(expr, WHOLE)
    if expr.is_Atom:
        return _constant(expr)
    return _enclose_parts(expr, box) if box and not _is_number(expr) else _enclose_anywhere(expr)


@lru_cache(maxsize=16384)
def _is_number(expr: sp.Expr) -> bool:
    return expr.is_number


@lru_cache(maxsize=16384)
def _enclose_anywhere(expr: sp.Expr) -> Interval:
    return _enclose_parts(expr, {})


def _enclose_parts(expr: sp.Expr, box: Box) -> Interval:
    parts = [enclose(part, box) for part in expr.args]
    if expr.is_Add or expr.is_Mul:
        found = reduce(add if expr.is_Add else mul, parts)
    elif expr.is_Pow and expr.exp.is_Integer:
        found = parts[0] ** abs(int(expr.exp))
        found = found if expr.exp > 0 else 1 / found
    elif expr.is_Pow:
        base = intersect(parts[0], POSITIVE)
        found = ZERO if base.b == 0 and parts[1].a > 0 else _exp(parts[1] * IV.ln(base))
    elif expr.func is sp.exp:
        found = _exp(parts[0])
    elif expr.func is sp.log:
        found = IV.ln(intersect(parts[0], POSITIVE))
    elif expr.func in (sp.sin, sp.cos):
        small = abs(parts[0]).b < _LARGEST_ARGUMENT**10
        found = getattr(IV, expr.func.__name__)(parts[0]) if small else IV.mpf([-1, 1])
    else:
        raise UndefinedError
    return intersect(found, box[expr]) if expr in box else found


def propagate(ranges: Iterable[tuple[sp.Expr, Interval]]) -> dict[sp.Expr, Interval]:
    """Return a box that holds every point where each expression lies in its range.

    Raises `EmptyError` when that shows there to be no such point.
    """
    box: dict[sp.Expr, Interval] = {}
    for expr, allowed in 3 * list(ranges):
        _narrow(expr, allowed, box)
    return box


def _narrow(expr: sp.Expr, allowed: Interval, box: dict[sp.Expr, Interval]) -> None:
    """Record that `expr` lies in `allowed`, and what follows for its parts."""
    if allowed == WHOLE:
        return
    allowed = intersect(enclose(expr, box), allowed)
    if expr.is_number:
        return
    box[expr] = allowed
    if expr.is_Add or expr.is_Mul:
        parts = [enclose(part, box) for part in expr.args]
        join, neutral = (add, ZERO) if expr.is_Add else (mul, ZERO + 1)
        before = accumulate(parts, join, initial=neutral)
        after = list(accumulate(reversed(parts[1:]), join, initial=neutral))[::-1]
        for part, others in zip(expr.args, map(join, before, after), strict=True):
            if expr.is_Add:
                _narrow(part, allowed - others, box)
            elif not (0 in others and 0 in allowed):
                _narrow(part, allowed / others, box)
    elif expr.is_Pow and expr.exp.is_Rational and expr.exp > 0 and is_finite(allowed):
        size = abs(allowed).b
        radius = _exp(IV.ln(size) / _constant(expr.exp)).b if size > 0 else ZERO
        _narrow(expr.base, IV.mpf([-radius, radius]), box)


@lru_cache(maxsize=4096, typed=True)
def _constant(number: sp.Expr) -> Interval:
    if number.is_Rational:
        return IV.mpf(number.p) / number.q
    if number.is_Float:
        return IV.mpf(number) * _FLOAT_ERROR
    if number in (sp.pi, sp.E):
        return +(IV.pi if number is sp.pi else IV.e)
    raise UndefinedError


def _exp(power: Interval) -> Interval:
    """Return exp, widened where mpmath would need millions of digits."""
    limit = _LARGEST_ARGUMENT
    low = WHOLE.a if power.a < -limit else min(power.a, limit)
    high = WHOLE.b if power.b > limit else max(power.b, -limit)
    return IV.exp(IV.mpf([low, high]))

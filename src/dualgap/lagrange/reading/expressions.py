"""Checked construction of the user's expressions, which notes where they are defined."""

import time
from collections.abc import Callable

import sympy as sp

from dualgap.core.errors import InputError
from dualgap.lagrange.exact.building import TooLargeError, build
from dualgap.lagrange.exact.intervals import UndefinedError, enclose
from dualgap.lagrange.problem import Restriction

MAX_DIGITS = 100
MAX_EXPONENT = 1000
MAX_DEPTH = 40

TOO_LARGE = (
    f"A number is too large or too finely divided: the limits are {MAX_DIGITS} digits for a "
    f"number and {MAX_EXPONENT} for an exponent."
)
TOO_DEEP = f"An expression is nested more than {MAX_DEPTH} deep."
NOT_SMOOTH = (
    "The KKT conditions need derivatives, which abs, max and min lack. Add a variable t in "
    "their place: for abs(u), constrain -t <= u <= t; for max(u, v), u <= t and v <= t."
)


class Builder:
    """Builds the expressions of one problem, and collects their `variables` and `domain`."""

    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self.variables: set[sp.Symbol] = set()  # also those that cancel
        self.domain: dict[Restriction, None] = {}

    def apply(self, head: Callable[..., sp.Expr], *parts: sp.Expr) -> sp.Expr:
        """Return `head(*parts)`, or raise an `InputError` that says why it has no value."""
        if time.perf_counter() > self._deadline:
            raise InputError("Reading the problem took longer than the time limit.")
        try:
            result = build(head, *parts)
            too_large = result.is_number and abs(enclose(result, {})).b > 10**MAX_DIGITS
        except TooLargeError:
            raise InputError(TOO_LARGE) from None
        except UndefinedError:
            raise InputError(
                "A value is not a real number: it divides by zero, or takes a logarithm, a root "
                "or a variable power of a number that is not positive."
            ) from None
        exponents = (power.exp for power in result.atoms(sp.Pow) if power.exp.is_Rational)
        if too_large or any(abs(exponent) > MAX_EXPONENT for exponent in exponents):
            raise InputError(TOO_LARGE)
        for number in result.atoms(sp.Rational):
            _check_digits(number)
        if head is sp.log:
            self._restrict(Restriction(parts[0], ">"))
        elif head is sp.Pow and not (parts[1].is_Integer and parts[1] >= 0):
            positive = parts[1].is_number and parts[1].is_positive
            relation = "!=" if parts[1].is_Integer else ">=" if positive else ">"
            self._restrict(Restriction(parts[0], relation))  # type: ignore[arg-type]
        return result

    def variable(self, name: str) -> sp.Symbol:
        """Return the variable of this name."""
        self.variables.add(sp.Symbol(name))
        return sp.Symbol(name)

    def adopt(self, expr: sp.Basic, depth: int = 0) -> sp.Expr:
        """Rebuild a SymPy expression with plain symbols and exact numbers."""
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        if expr.is_Symbol:
            return self._adopt_symbol(expr)
        if expr.is_Float:
            short = float(expr)  # Python prints the shortest decimal, so 0.1 stays 1/10
            return decimal(repr(short) if sp.Float(short) == expr else str(expr))
        if expr.is_Rational:
            return _check_digits(expr)
        if expr in (sp.pi, sp.E):
            return expr
        if expr.func in (sp.Abs, sp.Max, sp.Min):
            raise InputError(NOT_SMOOTH)
        if expr.func not in (sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.sin, sp.cos):
            raise InputError(
                f"{type(expr).__name__} is not supported: use finite real numbers, arithmetic, "
                "powers, sqrt, exp, log, sin and cos."
            )
        return self.apply(expr.func, *(self.adopt(part, depth + 1) for part in expr.args))

    def _adopt_symbol(self, symbol: sp.Symbol) -> sp.Symbol:
        if symbol.is_rational or symbol.is_real is False:
            raise InputError(f"The variable {symbol.name!r} must range over the real numbers.")
        plain = self.variable(symbol.name)
        if symbol.is_nonnegative or symbol.is_nonpositive:
            argument = plain if symbol.is_nonnegative else -plain
            self._restrict(Restriction(argument, ">" if symbol.is_nonzero else ">="))
        elif symbol.is_nonzero:
            self._restrict(Restriction(plain, "!="))
        return plain

    def _restrict(self, restriction: Restriction) -> None:
        if not enclose(restriction.argument, {}).a > 0 and not restriction.argument.is_number:
            self.domain[restriction] = None


def decimal(digits: str) -> sp.Rational:
    """Return the exact value of a decimal such as `0.1` or `2e-3`."""
    mantissa, _, exponent = digits.lower().partition("e")
    if len(digits) > 2 * MAX_DIGITS or abs(int(exponent or 0)) > 2 * MAX_DIGITS:
        raise InputError(TOO_LARGE)
    whole, _, fraction = mantissa.partition(".")
    shift = int(exponent or 0) - len(fraction)
    return _check_digits(int(whole + fraction) * sp.Integer(10) ** shift)


def _check_digits(number: sp.Rational) -> sp.Rational:
    if max(abs(number.p), number.q) > 10**MAX_DIGITS:
        raise InputError(TOO_LARGE)
    return number

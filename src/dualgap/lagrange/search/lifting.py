"""Rewriting roots and divisions as polynomial constraints on extra variables."""

import sympy as sp

from dualgap.lagrange.problem import Constraint, Problem

_MAX_ROOT = 6


class _NotAlgebraicError(Exception):
    """A logarithm, an exponential or π stands in the way."""


def lift(problem: Problem) -> Problem | None:
    """Return an equivalent polynomial problem with rational coefficients, or None.

    `sqrt(u)` becomes `s` with `s² = u` and `s >= 0`, and `1/u` becomes `w` with `w·u = 1`. The
    problem's own variables and constraints come first. Its feasible set is closed, and the edges
    of the domain are constraints like any other.
    """
    lifter = _Lifter()
    try:
        objective = lifter.rewrite(problem.objective)
        own = [c._replace(function=lifter.rewrite(c.function)) for c in problem.constraints]
        for argument, relation in problem.domain:
            lifter.restrict(lifter.rewrite(argument), relation)
    except _NotAlgebraicError:
        return None
    variables = (*problem.variables, *lifter.extras.values())
    return Problem(objective, (*own, *lifter.constraints), variables, (), problem.sense)


class _Lifter:
    def __init__(self) -> None:
        self.extras: dict[tuple[sp.Expr, int], sp.Symbol] = {}
        self.constraints: list[Constraint] = []

    def rewrite(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Symbol or expr.is_Rational:
            return expr
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self.rewrite, expr.args))
        if not (expr.is_Pow and expr.exp.is_Rational and expr.exp.q <= _MAX_ROOT):
            raise _NotAlgebraicError
        base = self.rewrite(expr.base)
        base = base if expr.exp.q == 1 else self._extra(base, expr.exp.q)
        return (base if expr.exp > 0 else self._extra(base, -1)) ** abs(expr.exp.p)

    def restrict(self, argument: sp.Expr, relation: str) -> None:
        if relation != ">=":
            self._extra(argument, -1)
        if relation != "!=" and not any(base == argument and q % 2 == 0 for base, q in self.extras):
            self._require(-argument, is_equality=False)

    def _extra(self, base: sp.Expr, root: int) -> sp.Symbol:
        """Return the variable that stands for `base**(1/root)`."""
        if (base, root) not in self.extras:
            extra = self.extras[base, root] = sp.Dummy()
            self._require(extra * base - 1 if root < 0 else extra**root - base, is_equality=True)
            if root > 0:
                self._require(-extra, is_equality=False)
        return self.extras[base, root]

    def _require(self, function: sp.Expr, is_equality: bool) -> None:
        self.constraints.append(Constraint(function, is_equality, sp.Dummy()))

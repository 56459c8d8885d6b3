"""A constrained problem, in the standard form that every other module reads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import sympy as sp

from dualgap.lagrange.exact.building import degree
from dualgap.lagrange.exact.intervals import POSITIVE, WHOLE, ZERO, Interval
from dualgap.lagrange.exact.linear import echelon, solve_rows
from dualgap.lagrange.exact.numbers import Point, Vector, evaluate, gradient


class Constraint(NamedTuple):
    """`function <= 0` or `function = 0`, and the symbol of its multiplier."""

    function: sp.Expr
    is_equality: bool
    multiplier: sp.Symbol

    @property
    def is_affine(self) -> bool:
        """Whether the function is linear, plus a constant."""
        return degree(self.function) <= 1


class Restriction(NamedTuple):
    """What a logarithm, a root or a division needs of its argument: `argument relation 0`."""

    argument: sp.Expr
    relation: Literal[">", ">=", "!="]

    def allows(self, sign: int | None) -> bool:
        """Return whether an argument of this sign is allowed."""
        return sign in {">": (1,), ">=": (0, 1), "!=": (-1, 1)}[self.relation]


@dataclass(frozen=True)
class Problem:
    """An objective and its constraints.

    Attributes
    ----------
    objective : sympy.Expr
    constraints : tuple of Constraint
    variables : tuple of sympy.Symbol
        In alphabetical order.
    domain : tuple of Restriction
        Where the functions are defined, as they were written: `sqrt(x)^2` still needs `x >= 0`.
    sense : int
        1 to minimise, −1 to maximise.
    """

    objective: sp.Expr
    constraints: tuple[Constraint, ...]
    variables: tuple[sp.Symbol, ...]
    domain: tuple[Restriction, ...] = ()
    sense: int = 1

    @cached_property
    def cost(self) -> sp.Expr:
        """The function to minimise: the objective, or its negative."""
        return self.sense * self.objective

    @cached_property
    def functions(self) -> list[sp.Expr]:
        """The constraints, signed so that `cost + Σ multiplier·function` is `sense·Lagrangian`."""
        return [(self.sense if c.is_equality else 1) * c.function for c in self.constraints]

    @cached_property
    def equalities(self) -> list[int]:
        """The positions of the equality constraints."""
        return [i for i, c in enumerate(self.constraints) if c.is_equality]

    @cached_property
    def inequalities(self) -> list[int]:
        """The positions of the inequality constraints."""
        return [i for i, c in enumerate(self.constraints) if not c.is_equality]

    @cached_property
    def nonpositive(self) -> list[sp.Expr]:
        """Functions that are all at most 0 just where the constraints hold: two for an equality."""
        return [*self.functions, *(-self.functions[i] for i in self.equalities)]

    @cached_property
    def origin(self) -> Point:
        """The point where every variable is 0."""
        return dict.fromkeys(self.variables, sp.S.Zero)

    @cached_property
    def lagrangian(self) -> sp.Expr:
        """`f + Σαg + Σβh` to minimise, and `f − Σαg + Σβh` to maximise."""
        weights = ((1 if c.is_equality else self.sense) * c.multiplier for c in self.constraints)
        terms = (weight * c.function for weight, c in zip(weights, self.constraints, strict=True))
        return sp.Add(self.objective, *terms)

    def penalised_cost(self, multipliers: Sequence[sp.Expr]) -> sp.Expr:
        """Return `cost + Σ multiplier·function`, term by term."""
        pairs = zip(multipliers, self.functions, strict=True)
        return sp.Add(self.cost, *(m * term for m, f in pairs for term in sp.Add.make_args(f)))

    def affine_row(self, function: sp.Expr) -> Vector:
        """Return the coefficients of an affine function, and then its constant."""
        return [*gradient(function, self.origin), evaluate(function, self.origin)]

    @cached_property
    def elimination(self) -> dict[sp.Symbol, sp.Expr]:
        """The variables that the affine equalities determine, in terms of the others."""
        affine = (c.function for c in self.constraints if c.is_equality and c.is_affine)
        terms = (*self.variables, sp.S.One)
        return {
            terms[pivot]: terms[pivot] - sp.Add(*map(sp.Mul, row, terms))
            for pivot, row in echelon([self.affine_row(f) for f in affine]).items()
            if pivot < len(self.variables)
        }

    @cached_property
    def affine_point(self) -> Vector | None:
        """A point within all the affine constraints and edges of the domain, if there is one."""
        limits = [(c.function, c.is_equality) for c in self.constraints]
        limits += [(-r.argument, False) for r in self.domain if r.relation != "!="]
        affine = [(self.affine_row(f), is_equality) for f, is_equality in limits if degree(f) <= 1]
        return solve_rows(affine, len(self.variables))

    def ranges(self, constraints: Iterable[Constraint]) -> list[tuple[sp.Expr, Interval]]:
        """Return the ranges that the domain and these constraints impose on expressions."""
        domain = [(r.argument, WHOLE if r.relation == "!=" else POSITIVE) for r in self.domain]
        return domain + [(c.function, ZERO if c.is_equality else -POSITIVE) for c in constraints]

"""The kinds of proof, and those that show one point to be a global minimum."""

from enum import Enum

import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.intervals import Box, enclose, propagate
from dualgap.lagrange.exact.numbers import approximate, sign
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.proofs.convexity import is_convex_on_affine_set, is_convex_on_domain


class Proof(Enum):
    """A status and its reason. Braces hold the words that depend on the problem's sense."""

    CONVEX = "optimal", "the problem is convex, so a KKT point is a global {minimum}"
    CONVEX_WHERE_AFFINE = (
        "optimal",
        "the problem is convex once the affine constraints are taken into account, so a KKT "
        "point is a global {minimum}",
    )
    CONVEX_LAGRANGIAN = (
        "optimal",
        "with these multipliers the Lagrangian is {convex}, so the duality gap is zero",
    )
    CONVEX_LAGRANGIAN_WHERE_AFFINE = (
        "optimal",
        "with these multipliers the Lagrangian is {convex} where the affine constraints hold, so "
        "no feasible point is better",
    )
    GEOMETRIC = (
        "optimal",
        "the problem is convex in the logarithms of its variables (a geometric program), so a KKT "
        "point is a global {minimum}",
    )
    BOUND = "optimal", "the objective is nowhere {below} this value, so the duality gap is zero"
    BOUND_WHERE_FEASIBLE = (
        "optimal",
        "the ranges that the constraints allow keep the objective from going {below} this value",
    )
    ENUMERATION = (
        "optimal",
        "a {minimum} must exist, since the feasible points this good are closed and bounded, and "
        "every point where one could lie was examined",
    )
    CURVE = "unbounded", "the objective tends to {infinity} along a feasible curve"
    CONTRADICTION = "infeasible", "the affine constraints contradict each other or the domain"
    EMPTY_RANGE = "infeasible", "the ranges that the constraints allow have no point in common"
    FIRST_PHASE = (
        "infeasible",
        "the constraints are convex, and the least possible violation of them is positive",
    )
    NO_NEAREST_POINT = (
        "infeasible",
        "a feasible set would have a point nearest to any given one, and complete enumeration "
        "finds none",
    )

    def __init__(self, status: str, reason: str) -> None:
        self.status, self.reason = status, reason


ZERO_GAP = (Proof.CONVEX, Proof.CONVEX_LAGRANGIAN, Proof.BOUND)


def prove_optimal(
    problem: Problem, candidate: Candidate, is_convex: bool, is_convex_where_affine: bool
) -> Proof | None:
    """Return why a feasible point is a global minimum, judged by itself, or None."""
    if candidate.is_kkt and is_convex:
        return Proof.CONVEX
    excess = problem.cost - candidate.cost
    if enclose(excess, propagate(problem.ranges(()))).a >= 0:
        return Proof.BOUND
    if candidate.is_kkt:
        # The point is stationary for this Lagrangian, which no feasible point's cost is below.
        weights = zip(candidate.multipliers or (), problem.constraints, strict=True)
        lagrangian = [
            problem.penalised_cost(
                [sp.S.Zero if c.is_affine else approximate(m) for m, c in weights]
            )
        ]
        if is_convex_on_domain(problem, lagrangian):
            return Proof.CONVEX_LAGRANGIAN
        if is_convex_where_affine:
            return Proof.CONVEX_WHERE_AFFINE
        if is_convex_on_affine_set(problem, lagrangian):
            return Proof.CONVEX_LAGRANGIAN_WHERE_AFFINE
    box = propagate(problem.ranges(problem.constraints))
    if enclose(excess, box).a >= 0:
        return Proof.BOUND_WHERE_FEASIBLE
    return Proof.GEOMETRIC if candidate.is_kkt and _is_geometric(problem, candidate, box) else None


def _is_geometric(problem: Problem, candidate: Candidate, box: Box) -> bool:
    """Return whether the cost and the binding constraints turn convex when each x is exp(u)."""
    if not all(enclose(x, box).a >= 0 and value != 0 for x, value in candidate.point.items()):
        return False
    pairs = zip(candidate.multipliers or (), problem.functions, strict=True)
    for function in (problem.cost, *(sign(m) * f for m, f in pairs if m != 0)):
        terms = [term for term in sp.Add.make_args(sp.expand(function)) if not term.is_number]
        parts = [term.as_independent(*problem.variables, as_Add=False) for term in terms]
        powers = [item for _, core in parts for item in core.as_powers_dict().items()]
        if not all(base.is_Symbol and exponent.is_number for base, exponent in powers):
            return False
        # Positive terms sum to a log-convex function, and a single negative one is log-affine.
        if len(parts) > 1 and any(sign(coefficient) < 0 for coefficient, _ in parts):
            return False
    return True

"""Proofs that no point is feasible, and the auxiliary problems that some of them solve."""

from dataclasses import replace

import sympy as sp

from dualgap.lagrange.exact.building import degree
from dualgap.lagrange.exact.intervals import EmptyError, enclose, propagate
from dualgap.lagrange.problem import Constraint, Problem
from dualgap.lagrange.proofs.optimality import Proof


def plain_contradiction(problem: Problem) -> Proof | None:
    """Return a proof that needs no search, if there is one."""
    if problem.affine_point is None:
        return Proof.CONTRADICTION
    try:
        box = propagate(problem.ranges(problem.constraints))
        strict = (r.argument for r in problem.domain if r.relation != ">=")
        return Proof.EMPTY_RANGE if any(enclose(a, box) == 0 for a in strict) else None
    except EmptyError:
        return Proof.EMPTY_RANGE


def least_violation(problem: Problem) -> Problem:
    """Return the problem of least violating the curved constraints. A positive optimum refutes."""
    excess = sp.Dummy()
    relaxed = [
        c if c.is_affine else c._replace(function=c.function - excess) for c in problem.constraints
    ]
    # What only the objective needs of the domain becomes a constraint, which can have a multiplier.
    parts = sp.Tuple(*problem.functions).atoms(sp.log, sp.Pow)
    needed = {p.args[0] for p in parts if degree(p) == float("inf")}
    domain = tuple(r for r in problem.domain if r.argument in needed)
    edges = [r.argument for r in problem.domain if r not in domain and r.relation != "!="]
    limits = [-excess - 1, *(-edge for edge in edges if degree(edge) <= 1)]
    relaxed += [Constraint(function, False, sp.Dummy()) for function in limits]
    return Problem(excess, tuple(relaxed), (*problem.variables, excess), domain)


def nearest_point(lifted: Problem) -> Problem:
    """Return a problem that has a minimum if this polynomial one has any feasible point."""
    distance = sum((x - i - 1) ** 2 for i, x in enumerate(lifted.variables))
    return replace(lifted, objective=distance, sense=1)

"""What is known so far about a problem."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

from dualgap.lagrange.conditions import Candidate, examine
from dualgap.lagrange.duality import Dual
from dualgap.lagrange.exact.numbers import Point, approximate, subtract
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.proofs.optimality import Proof
from dualgap.lagrange.search.lifting import lift


@dataclass
class Case:
    """One active set that was tried, and what it gave."""

    active: tuple[int, ...]
    candidates: list[Candidate] = field(default_factory=list)
    skipped_because: str = ""
    is_continuum: bool = False
    is_complete: bool = True


@dataclass(eq=False)
class Findings:
    """The record that the steps add to. It stays true even when one is cut off."""

    problem: Problem
    proof: Proof | None = None
    best: list[Candidate] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)  # from algebra
    is_enumerated: bool = False
    searched: list[Candidate] = field(default_factory=list)  # from numerical search
    visited: list[np.ndarray] = field(default_factory=list)  # where those searches ended
    is_convex: bool = False  # on its whole domain
    is_convex_where_affine: bool = False
    slater: bool | None = None
    curve: Point | None = None
    dual: Dual | None = None
    dual_value: sp.Expr | None = None
    ran_out_of_time: bool = False
    _candidates: dict[tuple, Candidate] = field(default_factory=dict)

    @cached_property
    def lifted(self) -> Problem | None:
        """The problem in polynomial form, if it has one."""
        return lift(self.problem)

    @property
    def status(self) -> str:
        """What has been proved."""
        if self.proof:
            return self.proof.status
        return "local" if self.best and self.best[0].kind == "minimum" else "unknown"

    @property
    def gap(self) -> sp.Expr | None:
        """The optimum less the dual's, where both are known."""
        if self.status != "optimal" or self.dual_value is None:
            return None
        return sp.oo if self.dual_value is -sp.oo else sp.S.Zero

    @property
    def feasible(self) -> list[Candidate]:
        """The feasible candidates, best first."""
        found = (candidate for candidate in self._candidates.values() if candidate.is_feasible)
        return sorted(found, key=lambda c: (approximate(c.cost), not c.is_exact))

    @property
    def leaders(self) -> list[Candidate]:
        """The feasible candidates that share the least cost, KKT points first."""
        feasible = self.feasible
        ties = (c for c in feasible if subtract(c.cost, feasible[0].cost) == 0)
        return sorted(ties, key=lambda candidate: (not candidate.is_kkt, not candidate.is_exact))

    def examine(self, point: Point) -> Candidate:
        """Return the candidate at `point`, which is the same object however often it is found."""
        key = tuple(v if v.is_Rational else str(approximate(v).evalf(60)) for v in point.values())
        if key not in self._candidates:
            self._candidates[key] = examine(self.problem, point)
        return self._candidates[key]

    def accept(self, proof: Proof | None) -> None:
        """Accept a proof that the leaders are global minima, if there is one."""
        if proof:
            self.best, self.proof = self.leaders, proof
            for candidate in self.best:
                candidate.kind = "global minimum"

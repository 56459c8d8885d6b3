"""The order of work: find candidates, then try each proof that could settle the problem."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from dualgap.lagrange.clock import Clock
from dualgap.lagrange.conditions import Candidate, classify, examine, has_inward_direction
from dualgap.lagrange.duality import Dual, closed_dual
from dualgap.lagrange.exact.intervals import EmptyError, UndefinedError, propagate
from dualgap.lagrange.exact.numbers import Point, approximate, sign, subtract
from dualgap.lagrange.problem import Constraint, Problem
from dualgap.lagrange.proofs.convexity import (
    convexity_claims,
    is_convex_on_affine_set,
    is_convex_on_domain,
)
from dualgap.lagrange.proofs.existence import has_minimum
from dualgap.lagrange.proofs.infeasible import least_violation, nearest_point, plain_contradiction
from dualgap.lagrange.proofs.optimality import ZERO_GAP, Proof, prove_optimal
from dualgap.lagrange.proofs.unbounded import affine_point, escape_curve
from dualgap.lagrange.search.closed_forms import closed_form
from dualgap.lagrange.search.descent import Landscape, descents
from dualgap.lagrange.search.enumeration import Enumeration, is_within
from dualgap.lagrange.search.lifting import lift
from dualgap.lagrange.search.polishing import polished

# Algebra goes first when it is sure to be quick, and last when it may finish at all.
_FEW_SETS, _FEW_POINTS = 64, 16
_MANY_SETS, _MANY_POINTS = 5000, 200
_SETS_TO_SHOW = 32  # after so many, a convex problem stops at its first KKT point


@dataclass
class Case:
    """One active set that was tried, and what it gave."""

    active: tuple[int, ...]
    candidates: list[Candidate] = field(default_factory=list)
    note: str = ""
    is_continuum: bool = False


class Analysis:
    """What is known about a problem. Every step leaves it true, even one cut off by the clock."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.proof: Proof | None = None
        self.best: list[Candidate] = []
        self.cases: list[Case] = []  # from algebra
        self.searched: list[Candidate] = []  # from numerical search
        self.is_enumerated = False
        self.is_convex = False  # on its whole domain
        self.is_convex_where_affine = False
        self.slater: bool | None = None
        self.curve: Point | None = None
        self.dual: Dual | None = None
        self.dual_value: sp.Expr | None = None
        self.ran_out_of_time = False
        self._candidates: dict[tuple, Candidate] = {}
        self._visited: list[np.ndarray] = []

    def run(self, clock: Clock) -> None:
        """Take the steps in turn until one gives a proof, and then describe the outcome."""
        steps: list[tuple[Callable[[], object], float]] = [
            (self._refute_quickly, 0.1),
            (self._test_convexity, 0.15),
            (partial(self._enumerate, _FEW_SETS, _FEW_POINTS), 0.15),
            (self._follow_up_enumeration, 0.15),
            (self.search, 0.4),
            (self._escape, 0.15),
            (self._refute, 0.2),
            (partial(self._enumerate, _MANY_SETS, _MANY_POINTS, only_to_prove=True), 0.4),
        ]
        clock.reserve(0.2)
        for step, share in steps:
            if self.proof is None:
                self.ran_out_of_time |= not clock.run(_declining(step), share)
        clock.reserve(0)
        for step, share in (
            (self._choose, 0.2),
            (self._make_exact, 0.05),
            (self._dualise, 0.1),
            (self._label, 0.1),
        ):
            clock.run(_declining(step), share)

    def search(self) -> None:
        """Look for minima numerically, until one is proved optimal."""
        landscape = Landscape(self.problem)
        costs: list[float] = []
        for x in descents(landscape, 12 if self.is_convex_where_affine else 40):
            cost = landscape.values(x)[0]
            if (
                any(np.allclose(x, seen, rtol=1e-4, atol=1e-4) for seen in self._visited)
                and self.searched
            ):
                continue
            self._visited.append(x)
            tolerance = 1e-7 * (1 + abs(cost))
            if not np.isfinite(cost) or sum(other < cost + tolerance for other in costs) >= 4:
                continue
            costs.append(cost)
            for point in polished(landscape, x):
                candidate = self._examine(point)
                near = candidate.is_feasible and float(candidate.cost) < cost + 100 * tolerance
                if near and not any(candidate is other for other in self.searched):
                    self.searched.append(candidate)
                    self._prove(candidate)
                if self.proof:
                    return
                if near and candidate.is_kkt:
                    break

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

    @cached_property
    def _lifted(self) -> Problem | None:
        return lift(self.problem)

    def _examine(self, point: Point) -> Candidate:
        key = tuple(str(approximate(value).evalf(40)) for value in point.values())
        if key not in self._candidates:
            self._candidates[key] = examine(self.problem, point)
        return self._candidates[key]

    def _prove(self, candidate: Candidate) -> None:
        best = self.feasible[0]
        if _ties(best, candidate):
            self._conclude(
                prove_optimal(self.problem, candidate, self.is_convex, self.is_convex_where_affine)
            )

    def _conclude(self, proof: Proof | None) -> None:
        """Accept a proof of optimality for the best candidates, if there is one."""
        if proof:
            feasible = self.feasible
            best = [candidate for candidate in feasible if _ties(candidate, feasible[0])]
            for candidate in best:
                candidate.kind = "global minimum"
            self.best, self.proof = best, proof

    def _test_convexity(self) -> None:
        claims = convexity_claims(self.problem)
        self.is_convex = is_convex_on_domain(self.problem, claims)
        self.is_convex_where_affine = self.is_convex or is_convex_on_affine_set(
            self.problem, claims
        )

    def _refute_quickly(self) -> None:
        self.proof = plain_contradiction(self.problem)

    def _enumerate(self, most_sets: int, most_points: int, only_to_prove: bool = False) -> None:
        lifted = self._lifted
        if lifted is None or self.is_enumerated or not is_within(lifted, most_sets, most_points):
            return
        if only_to_prove and not (self.feasible and has_minimum(lifted, self.feasible[0].cost)):
            return
        enumeration, complete = Enumeration(lifted, self.problem), True
        self.cases = []
        for active in enumeration.active_sets():
            found = enumeration.solve(active)
            if isinstance(found, str):
                self.cases.append(Case(active, note=found))
                continue
            note = "a continuum of points, of which these are samples" * found.continuum
            note = note if found.complete else "not every solution could be found"
            self.cases.append(
                Case(
                    active, [self._examine(point) for point in found.points], note, found.continuum
                )
            )
            complete &= found.complete and all(
                c.cost is not None for c in self.cases[-1].candidates
            )
            long = found.continuum or len(self.cases) > _SETS_TO_SHOW
            if long and self.is_convex and any(c.is_kkt for c in self.feasible):
                complete = False
                break
        self.is_enumerated = complete
        if feasible := self.feasible:
            self._prove(
                next((c for c in feasible if c.is_kkt and _ties(c, feasible[0])), feasible[0])
            )
            weak = self.proof in (None, Proof.BOUND_WHERE_FEASIBLE, Proof.GEOMETRIC)
            if weak and complete and has_minimum(lifted, feasible[0].cost):
                self._conclude(Proof.ENUMERATION)

    def _follow_up_enumeration(self) -> None:
        """Candidates that prove nothing, or none at all, point to no optimum: test that first."""
        if self.is_enumerated:
            self._escape()
        if self.is_enumerated and self.proof is None:
            self._refute()

    def _escape(self) -> None:
        known = [np.array(list(c.point.values()), dtype=float) for c in self.feasible[:2]]
        self.curve = escape_curve(self.problem, known + self._visited)
        self.proof = Proof.CURVE if self.curve else None

    def _refute(self) -> None:
        """Prove infeasibility, by solving a problem that has a minimum if this one has a point."""
        if self.feasible:
            return
        if self.is_convex_where_affine:
            first_phase = Analysis(least_violation(self.problem))
            first_phase._test_convexity()
            first_phase.search()
            if first_phase.proof and sign(first_phase.feasible[0].cost) > 0:
                self.proof = Proof.FIRST_PHASE
                return
        if self._lifted and not self._visited:
            nearest = Analysis(nearest_point(self._lifted))
            nearest._enumerate(_MANY_SETS, _MANY_POINTS)
            if nearest.is_enumerated and not nearest.feasible:
                self.proof = Proof.NO_NEAREST_POINT

    def _choose(self) -> None:
        """Without a proof, keep the best candidates that may be minima."""
        chosen: list[Candidate] = []
        for candidate in [] if self.proof else self.feasible:
            if chosen and not _ties(candidate, chosen[0]):
                break
            candidate.kind = classify(self.problem, candidate)
            if candidate.kind in ("minimum", "undecided"):
                chosen.append(candidate)
                self.best = [c for c in chosen if c.kind != "undecided"] or list(chosen)

    def _make_exact(self) -> None:
        for candidate in self.best:
            if candidate in self.searched and candidate.is_kkt and not candidate.is_exact:
                point = closed_form(self.problem, self._lifted, candidate)
                if point and (exact := examine(self.problem, point)).is_kkt:
                    vars(candidate).update(vars(exact), kind=candidate.kind)
                    if self.proof is None:
                        self._prove(candidate)

    def _dualise(self) -> None:
        best = self.best[0] if self.best else None
        if self.proof is Proof.CURVE:
            self.dual_value = -sp.oo
        elif best and self.proof in ZERO_GAP:
            self.dual_value = best.cost
        elif best and self.proof and self.is_convex and self._lifted == self.problem:
            # A convex problem whose minima are bounded has no gap, even without multipliers.
            self.dual_value = best.cost if has_minimum(self.problem, best.cost) else None
        if best and best.is_smooth and self.is_convex:
            self.slater = has_inward_direction(self.problem, best, excuse_affine=True)
        self.dual = Dual(-sp.oo) if self.proof is Proof.CURVE else closed_dual(self.problem)
        if self.dual and self.dual.function is -sp.oo:
            self.dual_value = -sp.oo

    def _label(self) -> None:
        for candidate in self.feasible:
            if candidate.kind == "undecided" and candidate not in self.best:
                candidate.kind = classify(self.problem, candidate)


def _ties(first: Candidate, second: Candidate) -> bool:
    return subtract(first.cost, second.cost) == 0


def _declining(step: Callable[[], object]) -> Callable[[], None]:
    """Let a step end, having proved nothing, at a value that it cannot compute."""

    def guarded() -> None:
        with suppress(UndefinedError, OverflowError), np.errstate(all="ignore"):
            step()

    return guarded

"""The order of work: find candidates, try each proof that could settle the problem, describe it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import sympy as sp

from dualgap.lagrange.conditions import Candidate, classify, examine, has_inward_direction
from dualgap.lagrange.duality import Dual, closed_dual
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.numbers import sign, subtract
from dualgap.lagrange.findings import Case, Findings
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.proofs.convexity import is_convex_on_affine_set, is_convex_on_domain
from dualgap.lagrange.proofs.existence import has_minimum
from dualgap.lagrange.proofs.infeasible import least_violation, nearest_point, plain_contradiction
from dualgap.lagrange.proofs.optimality import ZERO_GAP, Proof, prove_optimal
from dualgap.lagrange.proofs.unbounded import escape_curve
from dualgap.lagrange.search.closed_forms import closed_form
from dualgap.lagrange.search.descent import NumericalProblem, descents
from dualgap.lagrange.search.enumeration import Enumeration, is_within
from dualgap.lagrange.search.polishing import polished
from dualgap.lagrange.worker import TimedSteps, checkpoint

# Active sets, and points in each. Algebra goes first if it is quick, and last if it may finish.
_QUICK, _PATIENT = (64, 16), (5000, 200)
_SETS_TO_SHOW = 32  # after so many, a convex problem stops at its first KKT point
_CONVEX_STARTS, _STARTS = 12, 40
_MINIMA_TO_POLISH = 4


def analyse(problem: Problem, seconds: float) -> Findings:
    """Take the steps in turn, each within its share of the time, until one gives a proof."""
    steps = TimedSteps(Findings(problem), 0.8 * seconds)
    ran_out_of_time = False
    for step, share in (
        (_refute_plainly, 0.15),
        (_test_convexity, 0.15),
        (_enumerate_quickly, 0.15),
        (_explain_enumeration, 0.15),
        (_search, 0.5),
        (_escape, 0.15),
        (_refute, 0.2),
        (_enumerate_patiently, 0.4),
    ):
        ran_out_of_time |= not steps.run(partial(_attempt, step), share * seconds)
        if steps.state.proof:
            break
    steps.extend(0.2 * seconds)
    for step, share in (_choose, 0.2), (_make_exact, 0.1), (_dualise, 0.1), (_label, 0.1):
        steps.run(partial(_attempt, step), share * seconds)
    findings = steps.state
    findings.ran_out_of_time = ran_out_of_time
    return findings


def _attempt(step: Callable[[Findings], None], findings: Findings) -> None:
    """Let a step end, having proved nothing, at a value that it cannot compute."""
    with suppress(UndefinedError, OverflowError), np.errstate(all="ignore"):
        step(findings)


def _refute_plainly(findings: Findings) -> None:
    findings.proof = plain_contradiction(findings.problem)


def _test_convexity(findings: Findings) -> None:
    problem = findings.problem
    functions = [problem.cost, *problem.nonpositive]
    findings.is_convex = findings.is_convex_where_affine = is_convex_on_domain(problem, functions)
    if not findings.is_convex:
        findings.is_convex_where_affine = is_convex_on_affine_set(problem, functions)


def _enumerate_quickly(findings: Findings) -> None:
    _enumerate(findings, *_QUICK)
    _prove_by_enumeration(findings)


def _enumerate_patiently(findings: Findings) -> None:
    lifted, feasible = findings.lifted, findings.feasible
    if (
        lifted
        and feasible
        and is_within(lifted, *_PATIENT)
        and has_minimum(lifted, feasible[0].cost)
    ):
        _enumerate(findings, *_PATIENT)
        _prove_by_enumeration(findings)


def _enumerate(findings: Findings, most_sets: int, most_points: int) -> None:
    lifted = findings.lifted
    if lifted is None or findings.is_enumerated or not is_within(lifted, most_sets, most_points):
        return
    enumeration = Enumeration(lifted, findings.problem)
    cases = findings.cases = []
    for active in enumeration.active_sets():
        found = enumeration.solve(active)
        if isinstance(found, str):
            cases.append(Case(active, skipped_because=found))
            continue
        candidates = [findings.examine(point) for point in found.points]
        complete = found.complete and all(c.cost is not None for c in candidates)
        cases.append(Case(active, candidates, "", found.continuum, complete))
        if any(c.is_kkt for c in candidates):
            checkpoint()
        may_stop = found.continuum or len(cases) > _SETS_TO_SHOW
        if may_stop and findings.is_convex and any(c.is_kkt for c in findings.feasible):
            return
    findings.is_enumerated = all(case.is_complete for case in cases)
    checkpoint()


def _prove_by_enumeration(findings: Findings) -> None:
    if findings.lifted is None or not findings.feasible:
        return
    leader = findings.leaders[0]
    _prove(findings, leader)
    # Where several proofs hold, give the one that a textbook would.
    unusual = findings.proof in (None, Proof.BOUND_WHERE_FEASIBLE, Proof.GEOMETRIC)
    if unusual and findings.is_enumerated and has_minimum(findings.lifted, leader.cost):
        findings.accept(Proof.ENUMERATION)


def _prove(findings: Findings, candidate: Candidate) -> None:
    if candidate in findings.leaders:
        known = findings.is_convex, findings.is_convex_where_affine
        findings.accept(prove_optimal(findings.problem, candidate, *known))


def _explain_enumeration(findings: Findings) -> None:
    """Suspect that there is no optimum, since a complete list of candidates proved none."""
    for step in (_escape, _refute):
        if findings.is_enumerated and findings.proof is None:
            step(findings)


def _search(findings: Findings) -> None:
    """Look for minima numerically, until one is proved optimal."""
    numerical = NumericalProblem(findings.problem)
    costs: list[float] = []
    for x in descents(numerical, _CONVEX_STARTS if findings.is_convex_where_affine else _STARTS):
        if findings.searched and any(np.allclose(x, seen, 1e-4, 1e-4) for seen in findings.visited):
            continue
        findings.visited.append(x)
        checkpoint()
        cost = numerical.values(x)[0]
        ceiling = cost + 1e-5 * (1 + abs(cost))
        if not np.isfinite(cost) or sum(other < ceiling for other in costs) >= _MINIMA_TO_POLISH:
            continue
        costs.append(cost)
        for candidate in map(findings.examine, polished(numerical, x)):
            if not candidate.is_feasible or candidate.cost > ceiling:
                continue
            if candidate not in findings.searched:
                findings.searched.append(candidate)
                checkpoint()
                _prove(findings, candidate)
            if findings.proof:
                return
            if candidate.is_kkt:
                break


def _escape(findings: Findings) -> None:
    known = [np.array(list(c.point.values()), dtype=float) for c in findings.feasible[:2]]
    if curve := escape_curve(findings.problem, known + findings.visited):
        findings.curve, findings.proof = curve, Proof.CURVE


def _refute(findings: Findings) -> None:
    """Prove infeasibility, by solving a problem that has a minimum if this one has a point."""
    if findings.feasible:
        return
    if findings.is_convex_where_affine:
        first_phase = Findings(least_violation(findings.problem))
        _test_convexity(first_phase)
        _search(first_phase)
        if first_phase.proof and sign(first_phase.best[0].cost) > 0:
            findings.proof = Proof.FIRST_PHASE
            return
    if findings.lifted and not findings.visited:
        nearest = Findings(nearest_point(findings.lifted))
        _enumerate(nearest, *_PATIENT)
        if nearest.is_enumerated and not nearest.feasible:
            findings.proof = Proof.NO_NEAREST_POINT


def _choose(findings: Findings) -> None:
    """Without a proof, keep the best candidates that may be minima."""
    chosen: list[Candidate] = []
    for candidate in [] if findings.proof else findings.feasible:
        if chosen and subtract(candidate.cost, chosen[0].cost) != 0:
            break
        candidate.kind = classify(findings.problem, candidate)
        if candidate.kind in ("minimum", "undecided"):
            chosen.append(candidate)
            findings.best = [c for c in chosen if c.kind == "minimum"] or list(chosen)
            checkpoint()


def _make_exact(findings: Findings) -> None:
    for candidate in findings.best:
        if candidate in findings.searched and candidate.is_kkt and not candidate.is_exact:
            point = closed_form(findings.problem, findings.lifted, candidate)
            if point and (exact := examine(findings.problem, point)).is_kkt:
                vars(candidate).update(vars(exact), kind=candidate.kind)
                checkpoint()
                if findings.proof is None:
                    _prove(findings, candidate)


def _dualise(findings: Findings) -> None:
    problem, best = findings.problem, next(iter(findings.best), None)
    if best and findings.proof in ZERO_GAP:
        findings.dual_value = best.cost
    elif best and findings.proof and findings.is_convex and findings.lifted == problem:
        # A convex problem whose minima are bounded has no gap, even without multipliers.
        findings.dual_value = best.cost if has_minimum(problem, best.cost) else None
    if best and best.is_smooth and findings.is_convex:
        findings.slater = has_inward_direction(problem, best, excuse_affine=True)
    checkpoint()
    findings.dual = Dual(-sp.oo) if findings.proof is Proof.CURVE else closed_dual(problem)
    if findings.dual and findings.dual.function is -sp.oo:
        findings.dual_value = -sp.oo


def _label(findings: Findings) -> None:
    for candidate in findings.feasible:
        if candidate.kind == "undecided" and candidate not in findings.best:
            candidate.kind = classify(findings.problem, candidate)

"""The steps of an analysis, written out as a student would."""

from collections import defaultdict
from collections.abc import Iterator

import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.building import derivative
from dualgap.lagrange.findings import Case, Findings
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.writing.document import Document, Line, listed, relation
from dualgap.lagrange.writing.points import (
    WORDS,
    checklist,
    coordinates,
    judgement,
    kind_of,
    multipliers_of,
    numbered,
)

_MAX_CASES = 64


def reason_for(findings: Findings) -> str:
    """Return the grounds for the status."""
    if findings.proof:
        reason = findings.proof.reason
    elif findings.status == "local":
        reason = "the second-order conditions prove a local {minimum}, but not that it is global"
        if findings.feasible[0].kind != "minimum" and findings.feasible[0] not in findings.best:
            reason += "; a better feasible point is known"
    elif findings.best:
        reason = "this is the best candidate found, but it is not proved to be a {minimum}"
    else:
        reason = "no {minimum} was found, and no proof that the problem is infeasible or unbounded"
    late = " (some steps ran out of time)" * (findings.ran_out_of_time and not findings.proof)
    return reason.format(**WORDS[findings.problem.sense]) + late


def write_up(findings: Findings) -> Document:
    """Return the whole working, which ends with the answer."""
    problem, document = findings.problem, Document()
    document.add("Problem", _statement(problem))
    document.add("Lagrangian", [[relation(_name(problem), "==", problem.lagrangian)]])
    document.add("KKT conditions", _conditions(problem))
    document.add("Active sets", _cases(findings))
    document.add("Numerical search", _searched(findings))
    if findings.best:
        document.add("KKT conditions at the solution", checklist(problem, findings.best[0]))
    document.add("Convexity", _convexity(findings))
    document.add("Dual", _dual(findings))
    document.add("Answer", _answer(findings))
    return document


def write_check(problem: Problem, candidate: Candidate) -> Document:
    """Return the KKT conditions at one given point."""
    document = Document()
    document.add("Problem", _statement(problem))
    document.add("Point", [coordinates(problem, candidate)])
    document.add("KKT conditions", checklist(problem, candidate))
    verdict = "a KKT point" if candidate.is_kkt else "not a KKT point"
    kind = kind_of(problem, candidate)
    kind = "" if kind == "undecided" else f": {kind}"
    document.add("Answer", [[verdict, kind, "" if candidate.is_exact else " (numerical)"]])
    return document


def _name(problem: Problem) -> sp.Symbol:
    """Return the Lagrangian's name, which is not L if that stands for labour or a length."""
    return sp.Symbol("Lagrangian" if sp.Symbol("L") in problem.variables else "L")


def _statement(problem: Problem) -> Iterator[Line]:
    """Yield the problem in standard form."""
    yield ["minimise " if problem.sense > 0 else "maximise ", problem.objective]
    for i, c in enumerate(problem.constraints, 1):
        form = relation(c.function, "==" if c.is_equality else "<=", 0)
        yield [f"({i}) ", form, ", with multiplier ", c.multiplier]
    if problem.domain:
        yield [
            "defined where ",
            *listed(relation(r.argument, r.relation, 0) for r in problem.domain),
        ]


def _conditions(problem: Problem) -> Iterator[Line]:
    yield ["stationarity: the derivative of ", _name(problem), " by each variable vanishes"]
    for x in problem.variables:
        yield ["  by ", x, ": ", relation(derivative(problem.lagrangian, x), "==", 0)]
    if problem.constraints:
        yield ["primal feasibility: every constraint holds"]
    if signed := [problem.constraints[i] for i in problem.inequalities]:
        yield ["dual feasibility: ", *listed(relation(c.multiplier, ">=", 0) for c in signed)]
        products = (relation(c.multiplier * c.function, "==", 0) for c in signed)
        yield ["complementary slackness: ", *listed(products)]


def _cases(findings: Findings) -> Iterator[Line]:
    problem, cases = findings.problem, findings.cases
    shown = cases
    if len(cases) > _MAX_CASES:
        shown = [case for case in cases if any(c.is_feasible for c in case.candidates)][:_MAX_CASES]
        yield [f"{len(cases):,} sets were tried; these are {len(shown)} that gave a feasible point"]
    for case in shown:
        yield [f"{_title(problem, case.active)}: {_note(case)}".rstrip()]
        for candidate in case.candidates:
            yield ["  ", *judgement(problem, candidate)]
    if cases and not findings.is_enumerated and all(case.is_complete for case in cases):
        yield ["the remaining sets were not tried"]


def _note(case: Case) -> str:
    if not case.is_complete:
        return "not every solution could be found"
    if case.is_continuum:
        return "a continuum of points, of which these are samples"
    return "" if case.candidates else case.skipped_because or "the equations have no real solution"


def _title(problem: Problem, active: tuple[int, ...]) -> str:
    own = [i for i in active if i < len(problem.constraints)]
    title = f"{numbered(own)} active" if own else "no inequality active"
    return title + ", on an edge of the domain" * (len(own) < len(active))


def _searched(findings: Findings) -> Iterator[Line]:
    problem, groups = findings.problem, defaultdict(list)
    for candidate in findings.searched:
        groups[tuple(i for i in candidate.active if i in problem.inequalities)].append(candidate)
    for active, candidates in groups.items():
        yield [_title(problem, active), ":"]
        yield from (["  ", *judgement(problem, candidate)] for candidate in candidates)


def _convexity(findings: Findings) -> Iterator[Line]:
    shape = WORDS[findings.problem.sense]["convex"]
    parts = f"the objective is {shape}, the inequalities convex and the equalities affine"
    if findings.is_convex:
        yield [f"the problem is convex: {parts}"]
    elif findings.is_convex_where_affine:
        yield [f"where the affine constraints hold, {parts}"]
    else:
        yield ["the problem is not shown to be convex, so a KKT point need not be optimal"]
    if findings.slater is not None:
        verdict = "holds: some" if findings.slater else "fails: no"
        yield [
            f"Slater's condition {verdict} feasible point meets the curved inequalities strictly"
        ]
    elif not findings.is_convex:
        yield ["Slater's condition does not apply: it needs convexity on the whole domain"]


def _dual(findings: Findings) -> Iterator[Line]:
    sense, dual = findings.problem.sense, findings.dual
    bound = "infimum" if sense > 0 else "supremum"
    name = _name(findings.problem)
    subject = [f"the dual function, the {bound} of ", name, " over the variables, "]
    if dual is None:
        yield [*subject, "has no closed form that was found"]
    else:
        yield [*subject, "is ", sense * dual.function]
        if dual.conditions:
            yield ["  where ", *listed(dual.conditions)]
    if findings.dual_value is not None:
        gap = [] if findings.gap is None else [", so the duality gap is ", findings.gap]
        yield ["its best value is ", sense * findings.dual_value, *gap]


def _answer(findings: Findings) -> Iterator[Line]:
    problem = findings.problem
    yield [f"{findings.status}: {reason_for(findings)}"]
    if findings.curve:
        curve = listed(relation(x, "==", path) for x, path in findings.curve.items())
        parameter = next(iter(sp.Tuple(*findings.curve.values()).free_symbols))
        yield ["as ", parameter, " grows: ", *curve]
    for candidate in findings.best:
        found = multipliers_of(problem, candidate) if candidate.is_kkt else ["no multipliers"]
        mark = "" if candidate.is_exact else " (numerical)"
        yield [*coordinates(problem, candidate), ", with " * bool(found), *found, mark]
    if any(
        case.is_continuum and set(case.candidates) & set(findings.best) for case in findings.cases
    ):
        yield ["other points may be just as good: these lie on a continuum with the same value"]

"""The steps of an analysis, written out as a student would."""

from collections.abc import Iterator

import sympy as sp

from dualgap.lagrange.analysis import Analysis, Case
from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.building import derivative
from dualgap.lagrange.exact.numbers import sign
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.writing.document import Document, Line, listed, relation

_MAX_CASES = 64
_WORDS = {
    1: {
        "minimum": "minimum",
        "maximum": "maximum",
        "convex": "convex",
        "below": "below",
        "infinity": "minus infinity",
    },
    -1: {
        "minimum": "maximum",
        "maximum": "minimum",
        "convex": "concave",
        "below": "above",
        "infinity": "infinity",
    },
}
_KINDS = {
    "global minimum": "global {minimum}",
    "minimum": "local {minimum}",
    "maximum": "local {maximum}",
    "saddle": "saddle",
    "no minimum": "no {minimum}",
    "undecided": "undecided",
}


def kind_of(problem: Problem, candidate: Candidate) -> str:
    """Return what the point is for the objective, whether that is minimised or maximised."""
    return _KINDS[candidate.kind].format(**_WORDS[problem.sense])


def reason_for(analysis: Analysis) -> str:
    """Return why the analysis has its status."""
    if analysis.proof:
        reason = analysis.proof.reason
    elif analysis.status == "local":
        reason = "the second-order conditions prove a local {minimum}, but not that it is global"
        if analysis.feasible[0].kind != "minimum" and analysis.feasible[0] not in analysis.best:
            reason += "; a better feasible point is known"
    elif analysis.best:
        reason = "this is the best candidate found, but it is not proved to be a {minimum}"
    else:
        reason = "no {minimum} was found, and no proof that the problem is infeasible or unbounded"
    late = " (some steps ran out of time)" * (analysis.ran_out_of_time and not analysis.proof)
    return reason.format(**_WORDS[analysis.problem.sense]) + late


def write_up(analysis: Analysis) -> Document:
    """Return the whole working, which ends with the answer."""
    problem, document = analysis.problem, Document()
    document.add("Problem", statement(problem))
    document.add("Lagrangian", [[relation(sp.Symbol("L"), "==", problem.lagrangian)]])
    document.add("KKT conditions", _conditions(problem))
    document.add("Active sets", _cases(analysis))
    document.add(
        "Numerical search", (line for c in analysis.searched for line in _searched(problem, c))
    )
    if analysis.best:
        document.add("KKT conditions at the solution", checklist(problem, analysis.best[0]))
    document.add("Convexity", _convexity(analysis))
    document.add("Dual", _dual(analysis))
    document.add("Answer", _answer(analysis))
    return document


def statement(problem: Problem) -> Iterator[Line]:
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


def checklist(problem: Problem, candidate: Candidate) -> Iterator[Line]:
    """Yield each KKT condition, and whether the point meets it."""
    if candidate.cost is None:
        yield ["the problem's functions are not defined at this point"]
        return
    pairs = zip(problem.constraints, candidate.values, strict=True)
    values = [
        [f"({i}) is ", value * (problem.sense if c.is_equality else 1)]
        for i, (c, value) in enumerate(pairs, 1)
    ]
    verdict = f"fails for {_numbers(candidate.violated)}" if candidate.violated else "holds"
    yield [
        f"primal feasibility {verdict}",
        *(p for i, v in enumerate(values) for p in (", " if i else ": ", *v)),
    ]
    if candidate.multipliers is None:
        cause = "no multipliers of the active constraints cancel the objective's gradient"
        yield [
            "stationarity fails: ",
            cause if candidate.is_smooth else "a derivative is undefined",
        ]
        return
    yield [
        "stationarity holds",
        " with " * bool(problem.constraints),
        *_multipliers(problem, candidate),
    ]
    if problem.inequalities:
        negative = _negative(problem, candidate)
        yield [
            "dual feasibility ",
            *(
                ["fails: ", *negative]
                if negative
                else ["holds: no inequality has a negative multiplier"]
            ),
        ]
        yield ["complementary slackness holds: each inequality is active or has multiplier 0"]


def coordinates(problem: Problem, candidate: Candidate) -> Line:
    """Return the point, and the objective's value there."""
    line = listed(relation(x, "==", value) for x, value in candidate.point.items())
    return line if candidate.cost is None else [*line, ", value ", problem.sense * candidate.cost]


def _conditions(problem: Problem) -> Iterator[Line]:
    yield ["stationarity: the derivative of ", sp.Symbol("L"), " by each variable vanishes"]
    for x in problem.variables:
        yield ["  by ", x, ": ", relation(derivative(problem.lagrangian, x), "==", 0)]
    if problem.constraints:
        yield ["primal feasibility: every constraint holds"]
    if signed := [problem.constraints[i] for i in problem.inequalities]:
        yield ["dual feasibility: ", *listed(relation(c.multiplier, ">=", 0) for c in signed)]
        products = (relation(c.multiplier * c.function, "==", 0) for c in signed)
        yield ["complementary slackness: ", *listed(products)]


def _cases(analysis: Analysis) -> Iterator[Line]:
    problem, cases = analysis.problem, analysis.cases
    shown = cases
    if len(cases) > _MAX_CASES:
        shown = [case for case in cases if any(c.is_feasible for c in case.candidates)][:_MAX_CASES]
        yield [f"{len(cases):,} sets were tried; these are {len(shown)} that gave a feasible point"]
    for case in shown:
        note = case.note or ("" if case.candidates else "the equations have no real solution")
        yield [_case_title(problem, case), f": {note}" if note else ":"]
        for candidate in case.candidates:
            yield ["  ", *_verdict(problem, candidate)]


def _case_title(problem: Problem, case: Case) -> str:
    own = [i for i in case.active if i < len(problem.constraints)]
    title = f"{_numbers(own)} active" if own else "no inequality active"
    return title + ", on an edge of the domain" * (len(own) < len(case.active))


def _searched(problem: Problem, candidate: Candidate) -> Iterator[Line]:
    active = tuple(i for i in candidate.active if i in problem.inequalities)
    yield [_case_title(problem, Case(active)), ":"]
    yield ["  ", *_verdict(problem, candidate)]


def _verdict(problem: Problem, candidate: Candidate) -> Line:
    point = coordinates(problem, candidate)
    if not candidate.is_feasible:
        cause = f"violates {_numbers(candidate.violated)}" if candidate.violated else "is undefined"
        return [*point, f". Rejected: it {cause}."]
    kind = kind_of(problem, candidate)
    kept = "Kept" if candidate.kind in ("global minimum", "minimum", "undecided") else "Rejected"
    if candidate.is_kkt:
        found = _multipliers(problem, candidate)
        return [*point, ", with " * bool(found), *found, f". {kept}: a KKT point, {kind}."]
    if candidate.kind == "no minimum" and (negative := _negative(problem, candidate)):
        return [*point, ". Rejected: ", *negative, "."]
    cause = "no multipliers exist" if candidate.is_smooth else "a derivative is undefined"
    if candidate.is_smooth and kept == "Kept":
        cause = "the constraint qualification fails and " + cause
    return [*point, f". {kept}: {cause}, {kind}."]


def _convexity(analysis: Analysis) -> Iterator[Line]:
    shape = _WORDS[analysis.problem.sense]["convex"]
    parts = f"the objective is {shape}, the inequalities convex and the equalities affine"
    if analysis.is_convex:
        yield [f"the problem is convex: {parts}"]
    elif analysis.is_convex_where_affine:
        yield [f"where the affine constraints hold, {parts}"]
    else:
        yield ["the problem is not shown to be convex, so a KKT point need not be optimal"]
    if analysis.slater:
        yield [
            "Slater's condition holds: some feasible point meets every non-affine inequality strictly"
        ]
    elif analysis.slater is not None:
        yield [
            "Slater's condition fails: no feasible point meets every non-affine inequality strictly"
        ]
    elif not analysis.is_convex:
        yield ["Slater's condition does not apply: it needs convexity on the whole domain"]


def _dual(analysis: Analysis) -> Iterator[Line]:
    sense, dual = analysis.problem.sense, analysis.dual
    subject = [
        "the dual function, the ",
        "infimum" if sense > 0 else "supremum",
        " of ",
        sp.Symbol("L"),
        " over the variables, ",
    ]
    if dual is None:
        yield [*subject, "has no closed form that was found"]
    else:
        yield [*subject, "is ", sense * dual.function]
        if dual.conditions:
            yield ["  where ", *listed(dual.conditions)]
    if analysis.dual_value is not None:
        gap = [] if analysis.gap is None else [", so the duality gap is ", analysis.gap]
        yield ["its best value is ", sense * analysis.dual_value, *gap]


def _answer(analysis: Analysis) -> Iterator[Line]:
    problem = analysis.problem
    yield [f"{analysis.status}: {reason_for(analysis)}"]
    if analysis.curve:
        curve = listed(relation(x, "==", path) for x, path in analysis.curve.items())
        parameter = next(iter(sp.Tuple(*analysis.curve.values()).free_symbols))
        yield ["as ", parameter, " grows: ", *curve]
    for candidate in analysis.best:
        found = _multipliers(problem, candidate) if candidate.is_kkt else ["no multipliers"]
        mark = "" if candidate.is_exact else " (numerical)"
        yield [*coordinates(problem, candidate), ", with " * bool(found), *found, mark]
    if any(
        case.is_continuum and set(case.candidates) & set(analysis.best) for case in analysis.cases
    ):
        yield ["other points may be just as good: these lie on a continuum with the same value"]


def _multipliers(problem: Problem, candidate: Candidate) -> Line:
    pairs = zip(problem.constraints, candidate.multipliers or (), strict=True)
    return listed(relation(c.multiplier, "==", value) for c, value in pairs)


def _negative(problem: Problem, candidate: Candidate) -> Line:
    found = candidate.multipliers
    wrong = [i for i in problem.inequalities if found and sign(found[i]) < 0]
    values = listed(
        relation(problem.constraints[i].multiplier, "==", found[i]) for i in wrong if found
    )
    return [*values, " is negative" if len(wrong) == 1 else " are negative"] if wrong else []


def _numbers(indices: tuple[int, ...] | list[int]) -> str:
    return ", ".join(f"({i + 1})" for i in indices)

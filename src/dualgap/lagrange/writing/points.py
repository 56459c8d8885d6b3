"""What the working says about one point."""

from collections.abc import Iterator

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.numbers import sign
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.writing.document import Line, listed, relation

WORDS = {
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
    if not candidate.is_feasible:
        return "infeasible"
    return _KINDS[candidate.kind].format(**WORDS[problem.sense])


def coordinates(problem: Problem, candidate: Candidate) -> Line:
    """Return the point, and the objective's value there."""
    line = listed(relation(x, "==", value) for x, value in candidate.point.items())
    return line if candidate.cost is None else [*line, ", value ", problem.sense * candidate.cost]


def checklist(problem: Problem, candidate: Candidate) -> Iterator[Line]:
    """Yield each KKT condition, and whether the point meets it."""
    if candidate.cost is None:
        yield ["the problem's functions are not defined at this point, or are too large to compute"]
        return
    pairs = zip(problem.constraints, candidate.values, strict=True)
    values = [
        [f"({i}) is ", value * (problem.sense if c.is_equality else 1)]
        for i, (c, value) in enumerate(pairs, 1)
    ]
    verdict = f"fails for {numbered(candidate.violated)}" if candidate.violated else "holds"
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
        *multipliers_of(problem, candidate),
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


def judgement(problem: Problem, candidate: Candidate) -> Line:
    """Return the point, and why it is kept or rejected."""
    point = coordinates(problem, candidate)
    if not candidate.is_feasible:
        cause = f"violates {numbered(candidate.violated)}" if candidate.violated else "is undefined"
        return [*point, f". Rejected: it {cause}."]
    kind = kind_of(problem, candidate)
    kept = "Kept" if candidate.kind in ("global minimum", "minimum", "undecided") else "Rejected"
    if candidate.is_kkt:
        found = multipliers_of(problem, candidate)
        return [*point, ", with " * bool(found), *found, f". {kept}: a KKT point, {kind}."]
    if candidate.kind == "no minimum" and (negative := _negative(problem, candidate)):
        return [*point, ". Rejected: ", *negative, "."]
    if not candidate.is_smooth:
        cause = "a derivative is undefined"
    elif kept == "Kept":
        cause = "the constraint qualification fails and no multipliers exist"
    else:
        cause = "stationarity fails"
    return [*point, f". {kept}: {cause}, {kind}."]


def multipliers_of(problem: Problem, candidate: Candidate) -> Line:
    """Return each multiplier with its value."""
    pairs = zip(problem.constraints, candidate.multipliers or (), strict=True)
    return listed(relation(c.multiplier, "==", value) for c, value in pairs)


def _negative(problem: Problem, candidate: Candidate) -> Line:
    found = candidate.multipliers
    wrong = [i for i in problem.inequalities if found and sign(found[i]) < 0]
    values = listed(
        relation(problem.constraints[i].multiplier, "==", found[i]) for i in wrong if found
    )
    return [*values, " is negative" if len(wrong) == 1 else " are negative"] if wrong else []


def numbered(indices: tuple[int, ...] | list[int]) -> str:
    """Return the constraints' numbers, as the statement shows them."""
    return ", ".join(f"({i + 1})" for i in indices)

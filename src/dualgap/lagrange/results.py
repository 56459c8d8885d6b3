"""What `minimize`, `maximize` and `check` return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.numbers import rounded, sign
from dualgap.lagrange.findings import Findings
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.writing import working
from dualgap.lagrange.writing.document import Document
from dualgap.lagrange.writing.points import kind_of

_rounded = partial(rounded, digits=15)


@dataclass(frozen=True)
class Solution:
    """A feasible point, and what is known about it.

    Attributes
    ----------
    point : dict of str to number
        The coordinates by variable name, as SymPy numbers.
    value : number
        The objective there.
    multipliers : list of numbers, or None
        In the constraints' order. None if no multipliers meet the KKT conditions.
    kind : str
        `"global minimum"`, `"local minimum"`, the same for a maximum, `"saddle"`, `"no minimum"`,
        `"no maximum"` or `"undecided"`.
    exact : bool
        False if the numbers are rounded.
    """

    point: dict[str, sp.Expr]
    value: sp.Expr
    multipliers: list[sp.Expr] | None
    kind: str
    exact: bool

    @classmethod
    def _of(cls, problem: Problem, candidate: Candidate) -> Self:
        return cls(
            {x.name: _rounded(value) for x, value in candidate.point.items()},
            _rounded(problem.sense * candidate.cost),
            list(map(_rounded, candidate.multipliers or ())) if candidate.is_kkt else None,
            kind_of(problem, candidate),
            candidate.is_exact and _rounded(candidate.cost) == candidate.cost,
        )


@dataclass(frozen=True, repr=False)
class _Written:
    """A result that prints its working: as text, in a notebook, or as LaTeX."""

    _write: Callable[[], Document] = field(compare=False)

    def latex(self) -> str:
        """Return the working as LaTeX, for the body of a document."""
        return self._write().latex()

    def __repr__(self) -> str:
        return self._write().text()

    def _repr_markdown_(self) -> str:
        return self._write().markdown()


@dataclass(frozen=True, repr=False)
class Result(_Written):
    """The outcome of `minimize` or `maximize`. Print it to see the working.

    Attributes
    ----------
    status : {"optimal", "local", "infeasible", "unbounded", "unknown"}
        What was proved. `"optimal"` means a global optimum.
    reason : str
        How it was proved, or what is missing.
    value : number or None
        The objective at the solutions; infinite if infeasible or unbounded; None without a point.
    solutions : list of Solution
        The optima found. Under `"unknown"`, the best candidates, which are not proved to be optima.
    candidates : list of Solution
        Every feasible point examined, best first, including saddles and the opposite extreme.
    curve : dict of str to sympy.Expr, or None
        If unbounded, the proof: a path that is feasible for all large values of its parameter `t`.
    lagrangian : sympy.Expr
    dual_function : sympy.Expr or None
        Its closed form in the multipliers, valid where all `dual_conditions` hold.
    dual_conditions : list of sympy relations
    dual_value, gap : number or None
        The dual's optimum and its distance from `value`, where they were established.
    problem : Problem
        The standard form, with the `variables` and each constraint's `function` and `multiplier`.
    """

    status: str
    reason: str
    value: sp.Expr | None
    solutions: list[Solution]
    candidates: list[Solution]
    curve: dict[str, sp.Expr] | None
    lagrangian: sp.Expr
    dual_function: sp.Expr | None
    dual_conditions: list[sp.Rel]
    dual_value: sp.Expr | None
    gap: sp.Expr | None
    problem: Problem

    @classmethod
    def _of(cls, findings: Findings) -> Self:
        problem, dual, sense = findings.problem, findings.dual, findings.problem.sense
        solutions = [Solution._of(problem, candidate) for candidate in findings.best]
        limits = {"infeasible": sense * sp.oo, "unbounded": -sense * sp.oo}
        return cls(
            partial(working.write_up, findings),
            findings.status,
            working.reason_for(findings),
            solutions[0].value if solutions else limits.get(findings.status),
            solutions,
            [Solution._of(problem, candidate) for candidate in findings.feasible],
            None
            if findings.curve is None
            else {x.name: path for x, path in findings.curve.items()},
            problem.lagrangian,
            None if dual is None else sense * dual.function,
            [] if dual is None else list(dual.conditions),
            None if findings.dual_value is None else _rounded(sense * findings.dual_value),
            findings.gap,
            problem,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes for JSON. A number becomes `{"text": "1/2", "float": 0.5}`."""
        skipped = ("_write", "problem")
        symbols = [constraint.multiplier.name for constraint in self.problem.constraints]
        plain = {name: _plain(value) for name, value in vars(self).items() if name not in skipped}
        dual = None if self.dual_function is None else str(self.dual_function)
        curve = self.curve and {name: str(path) for name, path in self.curve.items()}
        formulas = {"curve": curve, "lagrangian": str(self.lagrangian), "dual_function": dual}
        return plain | formulas | {"multiplier_names": symbols}


@dataclass(frozen=True, repr=False)
class Check(_Written):
    """Which KKT conditions a point meets. It is true if they all hold.

    Attributes
    ----------
    primal_feasibility, stationarity, dual_feasibility, complementary_slackness : bool
        Inactive inequalities get multiplier 0, so the last two fail if stationarity does.
    multipliers : list of numbers, or None
        Those that give stationarity, with the right signs if that is possible.
    kind : str
        What the point is locally, as in `Solution`, or `"infeasible"`.
    exact : bool
        False if the conditions were judged within a tolerance.
    """

    primal_feasibility: bool
    stationarity: bool
    dual_feasibility: bool
    complementary_slackness: bool
    multipliers: list[sp.Expr] | None
    kind: str
    exact: bool

    @classmethod
    def _of(cls, problem: Problem, candidate: Candidate) -> Self:
        found = candidate.multipliers
        return cls(
            partial(working.write_check, problem, candidate),
            candidate.is_feasible,
            found is not None,
            found is not None and all(sign(found[i]) >= 0 for i in problem.inequalities),
            found is not None,
            None if found is None else list(map(_rounded, found)),
            kind_of(problem, candidate),
            candidate.is_exact,
        )

    @property
    def is_kkt(self) -> bool:
        """Whether all four conditions hold."""
        return self.primal_feasibility and self.dual_feasibility

    def __bool__(self) -> bool:
        return self.is_kkt


def _plain(value: Any) -> Any:
    if isinstance(value, Solution):
        value = vars(value)
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, sp.Expr) and value.is_number:
        return {"text": str(value), "float": float(value) if abs(value) < 1e308 else None}
    return str(value) if isinstance(value, sp.Basic) else value

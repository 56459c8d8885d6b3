"""The three public functions."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any, TypeVar

from dualgap.core.errors import InputError, ParameterError
from dualgap.lagrange.analysis import analyse
from dualgap.lagrange.clock import Clock
from dualgap.lagrange.conditions import Candidate, classify, examine, find_multipliers
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.numbers import Point
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.reading.statement import read_point, read_problem
from dualgap.lagrange.results import Check, Result
from dualgap.lagrange.tolerance import within_tolerance

Value = TypeVar("Value")


def minimize(objective: Any, constraints: Any = (), *, time_limit: float = 10) -> Result:
    """Minimise a function under constraints, and show the working.

    Parameters
    ----------
    objective : str or sympy.Expr
        Such as `"x1^2 + x2^2"`. Text is parsed as mathematics, and never run as Python.
    constraints : list of str or of sympy relations
        Such as `["x1 - x2 = 3", "0 <= x1 <= 1"]`. `a <= b` and `a = b` become `a − b`, and
        `a >= b` becomes `b − a`. The Lagrangian is `f + Σαg + Σβh`, with `α >= 0`.
    time_limit : float, default=10
        Seconds. What is not proved by then is not claimed.

    Returns
    -------
    Result

    Examples
    --------
    >>> result = minimize("x1^2 + x2^2", ["x1 - x2 = 3", "(x1-3)^2 + x2^2 <= 2"])
    >>> result.status, result.solutions[0].point, result.solutions[0].multipliers
    ('optimal', {'x1': 2, 'x2': -1}, [-3, 1/2])
    """
    return _solve(objective, constraints, 1, time_limit)


def maximize(objective: Any, constraints: Any = (), *, time_limit: float = 10) -> Result:
    """Maximise a function under constraints, and show the working.

    The parameters are those of `minimize`. The Lagrangian is `f − Σαg + Σβh`, with `α >= 0`.

    Returns
    -------
    Result
    """
    return _solve(objective, constraints, -1, time_limit)


def check(
    objective: Any,
    constraints: Any,
    point: Any,
    *,
    maximize: bool = False,
    tol: float = 1e-6,
    time_limit: float = 10,
) -> Check:
    """Say which KKT conditions a point meets, and find its multipliers.

    Parameters
    ----------
    objective, constraints, time_limit
        As for `minimize`.
    point : dict or sequence
        Values by variable name, or in the names' alphabetical order: numbers, or text such as
        `"sqrt(2)/2"`.
    maximize : bool, default=False
        Whether the objective is to be maximised.
    tol : float, default=1e-6
        The relative error allowed if a coordinate is a Python or NumPy float. Other points are
        judged exactly.

    Returns
    -------
    Check
    """
    clock = _start_clock(time_limit)
    if not (isinstance(tol, Real) and tol >= 0):
        raise ParameterError(f"tol must be a number that is not negative, not {tol!r}.")
    problem = _needed(clock, lambda: read_problem(objective, constraints, -1 if maximize else 1))
    coordinates, has_floats = _needed(clock, lambda: read_point(problem, point))
    candidate = _needed(clock, lambda: _judge(problem, coordinates, tol * has_floats))

    def label() -> None:
        with suppress(UndefinedError):
            candidate.kind = classify(problem, candidate)

    if candidate.is_feasible and candidate.is_exact:
        clock.run(label)
    return Check._of(problem, candidate)


def _solve(objective: Any, constraints: Any, sense: int, time_limit: float) -> Result:
    clock = _start_clock(time_limit)
    problem = _needed(clock, lambda: read_problem(objective, constraints, sense))
    return Result._of(analyse(problem, clock))


def _judge(problem: Problem, point: Point, tol: float) -> Candidate:
    """Return the exact verdict, unless allowing for rounding lets more of the conditions hold."""
    exact = examine(problem, point)
    if exact.violated:
        find_multipliers(problem, exact)
    if exact.is_kkt or not tol:
        return exact
    rounded = within_tolerance(problem, exact, tol)
    return max(
        exact, rounded, key=lambda c: (c.is_kkt, -len(c.violated), c.multipliers is not None)
    )


def _start_clock(time_limit: float) -> Clock:
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise ParameterError(
            f"time_limit must be a positive number of seconds, not {time_limit!r}."
        )
    return Clock(min(float(time_limit), 1e6))


def _needed(clock: Clock, step: Callable[[], Value]) -> Value:
    """Run a step without which there is nothing to return."""
    values: list[Value] = []
    if not clock.run(lambda: values.append(step())):
        raise InputError(
            f"Reading the problem took longer than the time limit of {clock.seconds:g} s."
        )
    return values[0]

"""The three public functions."""

import math
import time
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any

from dualgap.core.errors import InputError, ParameterError
from dualgap.lagrange.analysis import analyse
from dualgap.lagrange.conditions import Candidate, classify, examine, find_multipliers
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.reading.statement import read_point, read_problem
from dualgap.lagrange.results import Check, Result
from dualgap.lagrange.tolerance import within_tolerance
from dualgap.lagrange.worker import TimedSteps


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
        Seconds, apart from starting a worker process. What is not proved by then is not claimed.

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
    deadline = _deadline(time_limit)
    if not (isinstance(tol, Real) and tol >= 0):
        raise ParameterError(f"tol must be a number that is not negative, not {tol!r}.")
    problem = read_problem(objective, constraints, -1 if maximize else 1, deadline)
    coordinates, has_floats = read_point(problem, point, deadline)
    steps = TimedSteps(Candidate(coordinates), deadline - time.perf_counter())
    if not steps.run(partial(_judge, problem, tol * has_floats), math.inf):
        raise InputError(f"Checking the point took longer than time_limit={time_limit:g} s.")
    steps.run(partial(_label, problem), math.inf)
    return Check._of(problem, steps.state)


def _solve(objective: Any, constraints: Any, sense: int, time_limit: float) -> Result:
    deadline = _deadline(time_limit)
    problem = read_problem(objective, constraints, sense, deadline)
    return Result._of(analyse(problem, deadline - time.perf_counter()))


def _deadline(time_limit: float) -> float:
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise ParameterError(
            f"time_limit must be a positive number of seconds, not {time_limit!r}."
        )
    return time.perf_counter() + min(float(time_limit), 1e6)


def _judge(problem: Problem, tol: float, candidate: Candidate) -> None:
    """Fill in the exact verdict, unless allowing for rounding lets more of the conditions hold."""
    verdicts = [exact := examine(problem, candidate.point)]
    if exact.violated:
        find_multipliers(problem, exact)
    if tol and not exact.is_kkt:
        verdicts.append(within_tolerance(problem, exact, tol))
    best = max(verdicts, key=lambda c: (c.is_kkt, -len(c.violated), c.multipliers is not None))
    vars(candidate).update(vars(best))


def _label(problem: Problem, candidate: Candidate) -> None:
    if candidate.is_feasible and candidate.is_exact:
        with suppress(UndefinedError):
            candidate.kind = classify(problem, candidate)

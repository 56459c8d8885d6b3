"""The KKT conditions at a point given in rounded decimals, judged within a tolerance."""

import numpy as np
import scipy
import sympy as sp

from dualgap.lagrange.conditions import Candidate
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.numbers import gradient
from dualgap.lagrange.problem import Problem


def within_tolerance(problem: Problem, exact: Candidate, tol: float) -> Candidate:
    """Judge a point again, allowing each equation an error of `tol` times the size of its terms."""
    try:
        slopes = np.array(
            [gradient(f, exact.point) for f in (problem.cost, *problem.functions)], float
        )
    except UndefinedError:
        return exact
    if exact.cost is None or not np.isfinite(slopes).all():
        return exact
    slope, rows = slopes[0], slopes[1:]
    x, values = np.array(list(exact.point.values()), float), np.array(exact.values, float)
    values[abs(values) <= tol * (abs(rows) @ abs(x))] = 0
    equal = problem.equalities
    violated = tuple(i for i in exact.violated if values[i] != 0)
    active = [i for i in problem.inequalities if values[i] == 0] + equal
    point = {variable: sp.Float(value) for variable, value in zip(exact.point, x, strict=True)}
    candidate = Candidate(point, sp.Float(float(exact.cost)), tuple(map(_number, values)), violated)
    for free in (equal, active):  # the multipliers that may be negative
        columns = np.vstack([rows[active], -rows[free], np.zeros(len(x))]).T
        weights, error = scipy.optimize.nnls(columns, -slope, maxiter=1000)
        if error <= tol * max(float(np.linalg.norm(slope)), 1):
            multipliers = np.zeros(len(rows))
            multipliers[active] += weights[: len(active)]
            multipliers[free] -= weights[len(active) : -1]
            candidate.multipliers = list(map(_number, multipliers))
            candidate.is_kkt = free is equal and not violated
            break
    return candidate


def _number(value: float) -> sp.Expr:
    return sp.Float(value) if value else sp.S.Zero

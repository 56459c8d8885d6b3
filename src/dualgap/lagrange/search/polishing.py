"""From a rough numerical minimum to a point that is exact, or right to 80 digits."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import scipy
import sympy as sp

from dualgap.lagrange.exact.intervals import IV, UndefinedError, enclose
from dualgap.lagrange.exact.numbers import DIGITS, MP, Point
from dualgap.lagrange.search.descent import NumericalProblem


def polished(numerical: NumericalProblem, x: np.ndarray) -> Iterator[Point]:
    """Yield guesses at the KKT point near `x`. The caller checks them."""
    variables = numerical.problem.variables
    rounded = [_nearby_fraction(value) for value in x]
    if None not in rounded:
        yield dict(zip(variables, map(sp.Rational, rounded), strict=True))
    # Newton's method crawls at a flat minimum such as that of x⁴, unless it starts right there.
    starts = [[MP.mpf(value) for value in x]]
    if any(fraction is not None for fraction in rounded):
        starts.append([MP.convert(v if f is None else f) for v, f in zip(x, rounded, strict=True)])
    for start in starts:
        precise = _solve_active_set(numerical, start)
        if precise is not None:
            yield dict(zip(variables, map(_recognise, precise), strict=True))
    yield {variable: sp.Integer(round(value)) for variable, value in zip(variables, x, strict=True)}


def _solve_active_set(numerical: NumericalProblem, start: list) -> list | None:
    """Guess the active set, solve its equations, and correct the guess while a sign is wrong."""
    problem = numerical.problem
    x = np.array(start, dtype=float)
    slopes = numerical.jacobian(x)
    sizes = np.nan_to_num(np.linalg.norm(slopes, axis=1), posinf=0) * (1 + abs(x).max())
    near = [
        1 + i for i in problem.inequalities if numerical.values(x)[1 + i] > -1e-6 * sizes[1 + i]
    ]
    equal = [1 + i for i in problem.equalities]
    if not np.isfinite(slopes[[0, *near, *equal]]).all():
        return None
    if near:
        columns = np.vstack([slopes[near], slopes[equal], -slopes[equal]]).T
        weights = scipy.optimize.nnls(columns, -slopes[0], maxiter=1000)[0]
        near = [row for row, weight in zip(near, weights, strict=False) if weight > 0]
    for _ in range(4):
        solved = _newton(numerical, start, near + equal)
        if solved is None:
            return None
        precise, weights = solved
        values = numerical.values(np.array(precise, dtype=float))
        broken = [1 + i for i in problem.inequalities if values[1 + i] > 1e-14 * sizes[1 + i]]
        kept = [row for row, weight in zip(near, weights, strict=False) if weight > -1e-50]
        if kept == near and set(broken) <= set(near):
            return precise
        near = sorted({*kept, *broken})
    return None


def _newton(numerical: NumericalProblem, start: list, rows: list[int]) -> tuple[list, list] | None:
    """Solve the Lagrange equations: residuals to 100 digits, and each correction in floats."""
    size = len(start)
    slopes = numerical.jacobian(np.array(start, dtype=float))
    if not np.isfinite(slopes[rows]).all():
        return None
    unknowns = [*start, *map(MP.mpf, np.linalg.lstsq(slopes[rows].T, -slopes[0])[0])]
    last = np.inf
    for iteration in range(60):
        x, weights = np.array(unknowns[:size], dtype=float), np.array([1, *unknowns[size:]], float)
        curvature = np.tensordot(weights, numerical.hessians(x)[[0, *rows]], 1)
        slopes = numerical.jacobian(x)[rows]
        matrix = np.block([[curvature, slopes.T], [slopes, np.zeros((len(rows), len(rows)))]])
        residual = _residual(numerical, unknowns, rows)
        if not (np.isfinite(matrix).all() and np.isfinite(residual).all()):
            return None
        step = _balanced_solve(matrix, residual)
        length = np.max(abs(step) / (1 + abs(np.append(x, weights[1:]))))
        if length < 1e-90:
            return unknowns[:size], unknowns[size:]
        if not length < (np.inf if iteration < 12 else last / 10):
            return None
        for _ in range(30):
            if not np.isnan(numerical.values(x - step[:size])).any():
                break
            step *= 0.7
        unknowns = [value - MP.mpf(s) for value, s in zip(unknowns, step, strict=True)]
        last = length
    return None


def _residual(numerical: NumericalProblem, unknowns: list, rows: list[int]) -> np.ndarray:
    """Return the errors in stationarity and in the active constraints; NaN outside the domain."""
    variables = numerical.problem.variables
    box = {x: IV.mpf(value) for x, value in zip(variables, unknowns, strict=False)}
    try:
        slopes = [[_precise(slope, box) for slope in numerical.slopes[i]] for i in (0, *rows)]
        values = [_precise(numerical.functions[i], box) for i in rows]
    except UndefinedError:
        return np.array([np.nan])
    weights = [1, *unknowns[len(variables) :]]
    return np.array([*(MP.fdot(weights, c) for c in zip(*slopes, strict=True)), *values], float)


def _balanced_solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a symmetric system by least squares, once its rows are scaled to a like size."""
    scale = np.ones(len(right))
    for _ in range(6):
        largest = abs(matrix * scale * scale[:, None]).max(axis=1)
        scale /= np.sqrt(np.where(largest > 0, largest, 1))
    return scale * np.linalg.lstsq(matrix * scale * scale[:, None], scale * right, rcond=1e-13)[0]


def _precise(expr: sp.Expr, box: dict) -> object:
    return MP.mpf(enclose(expr, box).mid) if expr != 0 else MP.zero


def _nearby_fraction(value: float) -> Fraction | None:
    """Return a simple fraction so close to `value` that it is unlikely to be chance."""
    for largest, tolerance in ((1, 3e-3), (12, 1e-3), (1000, 1e-8)):
        fraction = Fraction(value).limit_denominator(largest)
        if abs(fraction - value) <= tolerance:
            return fraction
    return None


def _recognise(value: object) -> sp.Expr:
    number = sp.Float(value, DIGITS)
    fraction = sp.Rational(Fraction(MP.nstr(value, DIGITS)).limit_denominator(10**30))
    return fraction if abs(fraction - number) < 1e-80 else number

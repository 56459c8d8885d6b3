"""Proofs that a problem is unbounded: a feasible curve along which the cost tends to −∞.

Curves are guessed and screened in floating point. Only an exact check makes one a proof.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
import sympy as sp

from dualgap.lagrange.curves import (
    T,
    falls_without_limit,
    is_eventually_feasible,
    parametrisations,
)
from dualgap.lagrange.exact.building import degree, substitute
from dualgap.lagrange.exact.intervals import UndefinedError
from dualgap.lagrange.exact.linear import solve_rows
from dualgap.lagrange.exact.numbers import Point, Vector
from dualgap.lagrange.floats import compile_floats
from dualgap.lagrange.problem import Problem
from dualgap.lagrange.proofs.existence import recession_rows

_TIMES = np.array([1e2, 1e3, 1e4])
_MAX_GUESSES = 20_000
_MAX_CHECKS = 6


def escape_curve(problem: Problem, visited: Sequence[np.ndarray]) -> Point | None:
    """Return such a curve in a parameter `t`, or None. Solvers ended at the `visited` points."""
    parameter = next(t for t in sp.symbols("t s tau t:30") if t not in problem.variables)
    for curve in _guesses(problem, visited):
        try:
            if is_eventually_feasible(problem, curve) and falls_without_limit(
                substitute(problem.cost, curve)
            ):
                return {x: curve[x].xreplace({T: parameter}) for x in problem.variables}
        except UndefinedError:
            continue
    return None


def _guesses(problem: Problem, visited: Sequence[np.ndarray]) -> Iterator[Point]:
    start = problem.affine_point
    if start is None:
        return
    near = [[_simple(v * (abs(v) < 1e4), 1000) for v in x] for x in visited]
    starts = [start, *near[:4]]
    directions = _recession_direction(problem)
    for x in [x for x in visited if np.abs(x).max() >= 1e4][:4]:
        directions += [[_simple(v / np.abs(x).max(), most) for v in x] for most in (1, 10, 1000)]
    rays = [
        {x: a + T * b for x, a, b in zip(problem.variables, origin, direction, strict=True)}
        for direction, origin in product(directions, starts)
    ]
    yield from rays[: len(starts)]
    for free, determined in parametrisations(problem):
        options = [_options(problem, x, starts) for x in free]
        along_rays = [[ray[x] for ray in rays] for x in free]
        each_ray = np.tile(np.arange(len(rays)), (len(free), 1))
        for menu, choices in (along_rays, each_ray), (options, _choices(list(map(len, options)))):
            if not choices.size:
                continue
            for column in _screen(problem, free, determined, menu, choices)[:_MAX_CHECKS]:
                moved = {x: items[i] for x, items, i in zip(free, menu, column, strict=True)}
                try:
                    yield moved | {x: substitute(value, moved) for x, value in determined.items()}
                except UndefinedError:
                    continue


def _recession_direction(problem: Problem) -> list[Vector]:
    """Return the direction of descent that an unbounded linear or convex quadratic problem has."""
    if degree(problem.cost) > 2:
        return []
    functions = [problem.cost, *problem.nonpositive]
    rows = [[*row, sp.S.Zero] for row in recession_rows(problem, functions)]
    rows.append([*problem.affine_row(problem.cost)[:-1], sp.S.One])
    direction = solve_rows([(row, False) for row in rows], len(problem.variables))
    return [direction] if direction else []


def _options(problem: Problem, x: sp.Symbol, starts: list[Vector]) -> list[sp.Expr]:
    """Return simple paths for one variable: it stays, runs away, or closes in on a pole."""
    edges = [r.argument for r in problem.domain if r.argument.free_symbols == {x}]
    poles = [sp.S.Zero, *(sp.expand(x - e / e.diff(x)) for e in edges if degree(e) == 1)]
    fixed = [sp.S.Zero, sp.S.One, *(start[problem.variables.index(x)] for start in starts[:2])]
    moving = [way * T**k for k in (1, 2, 3) for way in (1, -1)]
    closing = [pole + way / T for pole in poles for way in (1, -1)]
    return list(dict.fromkeys(fixed + moving + closing))


def _choices(counts: list[int]) -> np.ndarray:
    """Return combinations of options as columns, the simplest first."""
    if prod(counts) <= _MAX_GUESSES:
        choices = np.array(list(product(*map(range, counts))), dtype=int)
    else:
        shares = np.random.default_rng(0).random((_MAX_GUESSES, len(counts)))
        choices = (shares**2 * counts).astype(int)
    return choices[np.argsort(choices.sum(axis=1), kind="stable")].T


def _screen(
    problem: Problem, free: list[sp.Symbol], determined: Point, menu: list, choices: np.ndarray
) -> np.ndarray:
    """Return the choices whose curves look feasible, with a cost that does not level off."""
    paths = compile_floats([T], [item for items in menu for item in items])([_TIMES])
    offsets = np.cumsum([0, *map(len, menu)])[:-1]
    coordinates = [determined.get(x, x) for x in problem.variables]
    points = compile_floats(free, coordinates)(paths[choices + offsets[:, None]])
    inequalities = [problem.functions[i] for i in problem.inequalities]
    values = compile_floats(problem.variables, [problem.cost, *inequalities])(points)
    first, second, third = np.nan_to_num(values[0], nan=0, neginf=-1e300, posinf=1e300).T
    falling = (second < first) & (third - second < 0.9 * (second - first)) | (third == -1e300)
    return choices.T[falling & (values[1:, :, -1] <= 1e-6).all(axis=0)]


def _simple(value: float, largest_denominator: int) -> sp.Rational:
    return sp.Rational(Fraction(value).limit_denominator(largest_denominator))

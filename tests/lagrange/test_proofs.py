"""The provers, each against an independent judge."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog

from dualgap.lagrange.exact.building import derivative
from dualgap.lagrange.exact.intervals import IV, enclose, propagate
from dualgap.lagrange.exact.linear import combination, curvatures
from dualgap.lagrange.exact.polynomials import real_solutions
from dualgap.lagrange.floats import compile_floats
from dualgap.lagrange.proofs.convexity import is_convex_on_affine_set
from dualgap.lagrange.proofs.existence import has_minimum
from dualgap.lagrange.reading.statement import read_problem
from dualgap.lagrange.search.lifting import lift

x, y = sp.symbols("x y")
SMALL = st.integers(-3, 3)
EXPRESSIONS = [
    x**3 * y - 1 / (x + 4),
    sp.sqrt(x**2 + y**2 + 1) * sp.exp(-x * y),
    sp.log(5 + x * sp.sin(y)) + sp.cos(x),
    (x + 4) ** y,
]


def problem_of(statement):
    objective, *constraints = statement.split(";")
    return read_problem(objective, constraints, 1)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x^4 - x^3 + x^2", True),
        ("x^4 - x^2", False),
        ("x^4 - x^2; x >= 0.41", True),
        ("x^4 - x^2; x >= 0.40", False),
        ("x^3; x >= 0", True),
        ("x^3; x >= -0.001", False),
        ("-xy; x + y = 1", True),
        ("xy; x + y = 1", False),
        ("1/x; x >= 0", True),
        ("1/x", False),
        ("1/x^2", False),
        ("-sqrt(x^2)", False),
        ("sqrt(x^2 + y^2)", True),
        ("sqrt(x^2 - 1)", False),
        ("-log(x^2)", False),
        ("x^2/y; y >= 0", True),
        ("x log(x/y); x >= 0; y >= 0", True),
        ("log(exp(x) + 2exp(y) + 1)", True),
        ("log(exp(x) - 1)", False),
        ("(x^2 - 1)^2", False),
        ("(x^2 + 1)^3 + 2^x + exp(y^2)", True),
        ("exp(-x^2)", False),
        ("-x^0.3 y^0.7", True),
        ("-x^0.4 y^0.7", False),
        ("-sqrt(xy)", False),
        ("-sqrt(xy); x >= 0; y >= 0", True),
        ("-sin(x); 0 <= x <= 3", True),
        ("-sin(x); 0 <= x <= 3.2", False),
    ],
)
def test_convexity(statement, expected):
    problem = problem_of(statement)
    assert is_convex_on_affine_set(problem, [problem.cost]) is expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x^4 + y^4 - 9xy^2", True),
        ("x^2 + y^4 - 9xy^2", False),
        ("x^2 + (xy - 1)^2", False),
        ("x^3; x >= -1", True),
        ("x^3; x <= 1", False),
        ("x^2 + 1.9xy + y^2", True),
        ("x^2 + 2xy + y^2", False),
        ("xy; x >= y; x + y >= 0; 2x + y <= 1", True),
        ("xy; x >= y; x + y >= 0", False),
        ("x; y >= x^2", False),
        ("x + y; xy = 1; x >= 0", True),
        ("x; xy = 1; x >= 0", False),
        ("xy + 2xz + 2yz; xyz = 32; x >= 0; y >= 0; z >= 0", True),
        ("x + 1/x; x >= 0", True),
        ("1/x; x >= 0", False),
    ],
)
def test_bounded_level_sets(statement, expected):
    assert has_minimum(lift(problem_of(statement)), sp.Integer(100)) is expected


@given(arrays(int, (3, 5), elements=SMALL), arrays(int, 3, elements=SMALL))
def test_the_exact_simplex_agrees_with_highs(matrix, target):
    columns = sp.Matrix(matrix.T).tolist()
    weights = combination(list(sp.Matrix(target)), columns[:4], columns[4:])
    reference = linprog(
        np.zeros(5), A_eq=matrix, b_eq=target, bounds=[(0, None)] * 4 + [(None, None)]
    )
    assert (weights is not None) == reference.success
    if weights is not None:
        assert sp.Matrix(matrix) * sp.Matrix(weights) == sp.Matrix(target)
        assert min(weights[:4]) >= 0


@given(arrays(int, (3, 2), elements=SMALL), arrays(int, 2, elements=SMALL))
def test_curvatures_agree_with_eigenvalues(factor, weights):
    matrix = factor * weights @ factor.T
    expected = set(np.sign(np.linalg.eigvalsh(matrix).round(9)))
    assert curvatures(sp.Matrix(matrix).tolist()) - {0} == expected - {0}


@pytest.mark.parametrize("expr", EXPRESSIONS, ids=str)
@given(st.floats(-3, 3), st.floats(-3, 3))
def test_intervals_floats_and_derivatives_agree_with_sympy(expr, a, b):
    value, slope = (float(e.subs({x: a, y: b})) for e in (expr, expr.diff(x)))
    floats = compile_floats([x, y], [expr, derivative(expr, x)])([a, b])
    assert floats == pytest.approx([value, slope], abs=1e-9)
    box = {x: IV.mpf([a - 0.5, a + 0.25]), y: IV.mpf([b - 0.25, b + 0.5])}
    assert value in enclose(expr, box)
    narrowed = propagate([*box.items(), (expr, IV.mpf([value - 1e-6, value + 1e-6]))])
    assert a in narrowed[x]
    assert b in narrowed[y]


def test_every_real_solution_is_found_even_without_radicals():
    _, u, v = sp.ring("x y", sp.QQ, order="grevlex")
    found = real_solutions([u**5 - 4 * u - 2, v**2 - u], u)
    (root,) = (r.real for r in np.roots([1, 0, 0, 0, -4, -2]) if r.imag == 0 and r.real > 0)
    points = sorted(tuple(map(float, point.values())) for point in found.points)
    assert found.complete
    np.testing.assert_allclose(points, [(root, -(root**0.5)), (root, root**0.5)])


def test_a_continuum_is_sampled_only_if_the_objective_is_constant_on_it():
    _, u, v = sp.ring("x y", sp.QQ, order="grevlex")
    circles = (u**2 + v**2 - 1) * (u**2 + v**2 - 4)
    found = real_solutions([circles], u**2 + v**2)
    assert {sp.expand(p[x] ** 2 + p[y] ** 2) for p in found.points} == {1, 4}
    assert found.complete
    assert not real_solutions([circles], u).complete

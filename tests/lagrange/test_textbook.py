"""Problems whose answers are known by hand."""

import numpy as np
import pytest
import sympy as sp
from sympy import E, Rational, exp, log, oo, pi, sqrt

from dualgap import SVC
from dualgap.lagrange import maximize, minimize

HALF = Rational(1, 2)
alpha, beta = sp.symbols("alpha beta")


def solve(statement):
    objective, *constraints = statement.split(";")
    return (minimize if objective.startswith("min") else maximize)(objective[4:], constraints)


def kinds(result):
    return {tuple(c.point.values()): c.kind for c in result.candidates}


@pytest.mark.parametrize(
    ("statement", "value", "point", "multipliers"),
    [
        ("max x*y; x + y = 1", HALF / 2, [HALF, HALF], [-HALF]),
        ("min x1^2 + x2^2; x1 - x2 = 3; (x1-3)^2 + x2^2 <= 2", 5, [2, -1], [-3, HALF]),
        ("min x; x^2 <= 0", 0, [0], None),
        ("min x; y^2 = x^3", 0, [0, 0], None),
        ("max x; y <= (1-x)^3; y >= 0", 1, [1, 0], None),
        ("min x + y; x^2 + y^2 = 2", -2, [-1, -1], [HALF]),
        ("min x^3; x >= -1", -1, [-1], [3]),
        ("min x*log(x) + y*log(y); x + y = 1", -log(2), [HALF, HALF], [log(2) - 1]),
        ("max x; 0 <= x <= 1", 1, [1], [0, 1]),
        ("max 3x + 5y; x <= 4; 2y <= 12; 3x + 2y <= 18; x >= 0", 36, [2, 6], [0, 3 * HALF, 1, 0]),
        ("min x + y; x^2 + y^2 <= 1", -sqrt(2), [-sqrt(2) / 2] * 2, [sqrt(2) / 2]),
        ("max sqrt(x) + sqrt(y); x + 2y <= 3", 3 * sqrt(2) / 2, [2, HALF], [sqrt(2) / 4]),
        ("min sqrt(x) + x", 0, [0], None),
        ("min x + 1/x; x >= 0", 2, [1], [0]),
        ("min xy + 2xz + 2yz; xyz = 32; x >= 0; y >= 0; z >= 0", 48, [4, 4, 2], [-1, 0, 0, 0]),
        ("min pi(r^2 + r h); r^2 h = 2; r >= 0; h >= 0", 3 * pi, [2, 1], [-pi, 0, 0]),
        ("min exp(x) - 2x", 2 - 2 * log(2), [log(2)], []),
        ("min x + y; exp(-x) + exp(-y) <= 1", 2 * log(2), [log(2)] * 2, [2]),
        ("min x^2; log(x) >= 1", exp(2), [E], [2 * exp(2)]),
        ("min x^x", exp(-exp(-1)), [exp(-1)], []),
        ("max sin(x); 0 <= x <= 3", 1, [pi / 2], [0, 0]),
        ("min 100(y - x^2)^2 + (1 - x)^2", 0, [1, 1], []),
        ("min log(x)^8", 0, [1], []),
        ("min x; x >= 1e-80; x <= 2e-80", Rational(1, 10**80), [Rational(1, 10**80)], [1, 0]),
    ],
)
def test_exact_optimum(statement, value, point, multipliers):
    result = solve(statement)
    (solution,) = result.solutions
    assert (result.status, result.value, solution.exact) == ("optimal", value, True)
    assert (list(solution.point.values()), solution.multipliers) == (point, multipliers)


@pytest.mark.parametrize(
    "statement",
    [
        "min x; x >= 1; x <= 0",
        "min x; x >= 1e-90; x <= 0",
        "min x; x^2 + 1 <= 0",
        "min log(x); x <= 0",
        "min x; x^2 + y^2 <= 1; x + y >= 1.42",
        "min x; x^2 + y^2 = 1; xy = 0.51",
        "min -sqrt(x) - sqrt(y); x + y + z = -1; z = y",
        "min x; exp(x) + exp(y) <= 1.99; x + y = 0",
    ],
)
def test_infeasible(statement):
    result = solve(statement)
    assert (result.status, result.value, result.solutions) == ("infeasible", oo, [])


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("min x*y; x + y = 1", -oo),
        ("min log(x - 1)", -oo),
        ("min x + 1/x", -oo),
        ("max x; x^2 - y^2 = 1", oo),
        ("max x; y >= x^2", oo),
        ("max y; x^3 = 216", oo),
        ("min x - 0.1y; -1 <= 1.234y - 13x <= 1", -oo),
        ("min x^2 - exp(y)", -oo),
    ],
)
def test_unbounded(statement, value):
    result = solve(statement)
    assert (result.status, result.value, result.solutions) == ("unbounded", value, [])
    far = {name: path.subs("t", 10**6) for name, path in result.curve.items()}
    assert sp.sign(value) * result.problem.objective.subs(far) > 10
    assert all(c.function.subs(far) <= 0 for c in result.problem.constraints)


@pytest.mark.parametrize(
    "statement",
    [
        "min exp(-x)",
        "min 1/x; x >= 1",
        "min x^2 + (xy - 1)^2",
        "min x; xy >= 1; y >= 0",
        "max x*log(x); x <= 1/2",
        "min x^3/x",
    ],
)
def test_an_infimum_that_is_not_attained_is_no_optimum(statement):
    assert solve(statement).status == "unknown"


def test_a_local_minimum_above_an_unattained_infimum_stays_local():
    result = solve("min exp(-x^2) * (x^2 + 1/10)")
    assert (result.status, result.solutions[0].point, result.gap) == ("local", {"x": 0}, None)


def test_an_imaginary_curve_does_not_prove_unboundedness():
    result = solve("max x; y = x^3 + u^2; y = x^2 - v^2")
    assert result.status in ("optimal", "local")
    assert result.value == 1


def test_a_variable_that_cancels_keeps_its_place():
    result = solve("min (x - 1)^2 + 0y; x - x <= 0")
    assert (result.status, result.solutions[0].point) == ("optimal", {"x": 1, "y": 0})


def test_a_domain_survives_simplification():
    assert solve("min sqrt(x)^2").value == 0
    assert solve("min exp(log(x))").status == "unknown"


def test_other_kkt_points_are_labelled():
    assert kinds(solve("min x + y; x^2 + y^2 = 2"))[1, 1] == "local maximum"
    assert kinds(solve("max x + y; x^2 + y^2 = 2"))[-1, -1] == "local minimum"
    assert kinds(solve("min x^3; x >= -1"))[0,] == "saddle"
    assert kinds(solve("min x*y; x + y = 1")) == {(HALF, HALF): "local maximum"}
    assert kinds(solve("min x^4 + y^4 - 4xy")) == {
        (1, 1): "global minimum",
        (-1, -1): "global minimum",
        (0, 0): "saddle",
    }


def test_a_continuum_of_optima_is_sampled_and_announced():
    result = solve("max x^2 + y^2; x^2 + y^2 <= 4")
    assert (result.status, result.value) == ("optimal", 4)
    assert "continuum" in str(result)


def test_a_root_with_no_closed_form_is_marked_numerical():
    result = solve("min x^6/6 - x^2/2 - x")
    (root,) = sp.real_roots(sp.Symbol("x") ** 5 - sp.Symbol("x") - 1)
    assert (result.status, result.solutions[0].exact) == ("optimal", False)
    assert float(result.solutions[0].point["x"]) == pytest.approx(float(root), rel=1e-14)
    assert "(numerical)" in str(result)


def test_softmax_is_exact():
    point = solve("min x log(x) + y log(y) + x; x + y = 1").solutions[0].point
    assert sp.simplify(point["x"] - 1 / (1 + E)) == 0


@pytest.mark.parametrize(
    ("statement", "function", "conditions", "dual_value", "gap"),
    [
        (
            "min x1^2 + x2^2; x1 - x2 = 3; (x1-3)^2 + x2^2 <= 2",
            7 * alpha - 3 * beta - ((6 * alpha - beta) ** 2 + beta**2) / (4 * (1 + alpha)),
            [],
            5,
            0,
        ),
        ("min x^3; x >= -1", -oo, [], -oo, oo),
        ("max x*y; x + y = 1", oo, [], oo, oo),
        ("min x; x^2 <= 0", -1 / (4 * alpha), [alpha > 0], 0, 0),
        ("min x + y; x^2 + y^2 = 2", -2 * beta - 1 / (2 * beta), [beta > 0], -2, 0),
        ("min 2x; x >= 3", 3 * alpha, [sp.Eq(2 - alpha, 0)], 6, 0),
        ("min x^2 + xy + y^2; x >= 1", alpha - alpha**2 / 3, [], Rational(3, 4), 0),
        ("min x; x^2 + xy + y^2 <= 3", -3 * alpha - 1 / (3 * alpha), [alpha > 0], -2, 0),
        ("min x log(x) + y log(y); x + y = 1", -beta - 2 * exp(-beta - 1), [], -log(2), 0),
        ("max log(x); x <= 2", 2 * alpha - log(alpha) - 1, [alpha > 0], log(2), 0),
    ],
)
def test_dual(statement, function, conditions, dual_value, gap):
    result = solve(statement)
    assert result.dual_function == function or sp.simplify(result.dual_function - function) == 0
    assert sp.And(*result.dual_conditions).as_set() == sp.And(*conditions).as_set()
    assert (result.dual_value, result.gap) == (dual_value, gap)


def test_a_written_out_svm_matches_the_estimator():
    X, y = np.array([[0, 0], [2, 2], [2, 0], [3, 0]]), np.array([-1, -1, 1, 1])
    rows = [f"{label}*({a}*w1 + {c}*w2 + b) >= 1" for (a, c), label in zip(X, y, strict=True)]
    (solution,) = minimize("(w1^2 + w2^2)/2", rows).solutions
    model = SVC(kernel="linear", C=np.inf, tol=1e-9).fit(X, y)
    multipliers = np.zeros(4)
    multipliers[model.support_] = abs(model.dual_coef_[0])
    expected = [*model.intercept_, *model.coef_[0], *multipliers]
    found = np.array([*solution.point.values(), *solution.multipliers], float)
    np.testing.assert_allclose(found, expected, atol=1e-8)

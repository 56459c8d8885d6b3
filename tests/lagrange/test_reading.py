"""Text as people type it, SymPy input, and the limits on both."""

import builtins

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from dualgap.core.errors import InputError
from dualgap.lagrange import check, minimize
from dualgap.lagrange.floats import compile_floats
from dualgap.lagrange.reading.statement import read_problem

x, y, z, x1, x2 = sp.symbols("x y z x1 x2")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2x + 0.1y - .5", 2 * x + y / 10 - sp.S.Half),
        ("-x^2 + 2^-1 + 2^3^2", -(x**2) + sp.S.Half + 512),
        ("x**2 − 3·y × x²", x**2 - 3 * y * x**2),
        ("x⁻¹ + ½y + √z + π", 1 / x + y / 2 + sp.sqrt(z) + sp.pi),
        ("3(x+1)(y - 2) + x(1-x)", sp.Mul(3, x + 1, y - 2) + x * (1 - x)),
        ("1/2x + 2e-3 + 2e", x / 2 + sp.Rational(1, 500) + 2 * sp.E),
        ("xy^2 + xz + xyz", x * y**2 + x * z + x * y * z),
        ("x₁ + 2x1x2", x1 + 2 * x1 * x2),
        ("xlog(x) + LN y + e^x + Exp[y]", x * sp.log(x) + sp.log(y) + sp.exp(x) + sp.exp(y)),
        ("log2(x) + sin(x)^2", sp.log(x) / sp.log(2) + sp.sin(x) ** 2),
        ("lambda + I + S + gamma", sp.Add(*sp.symbols("lambda I S gamma"))),
        ("x_{1} + width", sp.Symbol("x_1") + sp.Symbol("width")),
    ],
)
def test_text(text, expected):
    assert read_problem(text, [], 1).objective == expected


def test_constraints_take_the_documented_signs():
    problem = read_problem("x", ["x <= y", "x == y", "x ≥ y", "0 <= x <= 1"], 1)
    assert [c.function for c in problem.constraints] == [x - y, x - y, y - x, -x, x - 1]
    assert problem.equalities == [1]


def test_multipliers_avoid_the_variables_names():
    problem = read_problem("alpha1 + β", ["alpha1 >= 0", "β = 1"], 1)
    assert [c.multiplier.name for c in problem.constraints] == ["mu", "nu"]


def test_variables_are_in_natural_order():
    assert str(read_problem("x10 + x2 + b", None, 1).variables) == "(b, x2, x10)"


@pytest.mark.parametrize(
    ("objective", "constraint", "message"),
    [
        ("x +", "x >= 0", "found the end"),
        ("(x", "x >= 0", r"Expected '\)'"),
        ("2 3x", "x >= 0", "Expected an operator"),
        ("x = 1", "x >= 0", "must be an expression"),
        ("x", "x + 1", "needs =, <= or >="),
        ("x", "x > 0", "strict"),
        ("x", x < 0, "strict"),
        ("x", "x >= 1,5", "commas"),
        ("x", "x <= inf", "finite"),
        ("abs(x)", "x >= 0", "-t <= u <= t"),
        (sp.Abs(x), "x >= 0", "-t <= u <= t"),
        ("tanh(x)", "x >= 0", "not one of the functions"),
        (sp.tanh(x), "x >= 0", "tanh is not supported"),
        ("sin 2x", "x >= 0", "brackets"),
        ("d + e", "d >= 0", "Euler"),
        ("x/0", "x >= 0", "not a real number"),
        ("x + log(-1)", "x >= 0", "not a real number"),
        ("(-2)^x", "x >= 0", "not a real number"),
        ("3", "1 <= 2", "no variables"),
        ("x", x == 1, "Eq"),
        (None, "x >= 0", "NoneType"),
        (sp.Symbol("n", integer=True), "n >= 0", "real numbers"),
        ("__import__('os').getcwd()", "x >= 0", "Cannot read"),
        ("x + 9^9^9^9", "x >= 0", "too large"),
        ("x + exp(exp(exp(exp(3))))", "x >= 0", "too large"),
        ("exp(x + 1e30 log(9))", "x >= 0", "too large"),
        ("9^((x + 999)^9)", "x >= 0", "too large"),
        ("(x^1000)^1000", "x >= 0", "too large"),
        ("x + 12^0.123456789012", "x >= 0", "too large"),
        ("x + 1e999999999", "x >= 0", "too large"),
        ("(" * 41 + "x" + ")" * 41, "x >= 0", "nested"),
        ("-" * 5000 + "x", "x >= 0", "nested"),
        ("x+" * 5000 + "x", "x >= 0", "10,000 characters"),
        ("+".join(f"v{i}" for i in range(31)), "v1 >= 0", "31 variables"),
        ("x", "x" + " <= x" * 101, "101 constraints"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_cause(objective, constraint, message):
    with pytest.raises(InputError, match=message):
        minimize(objective, [constraint])


@given(st.text("xy12.e+-*/^()=<> log√²", max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        assert read_problem(text, [], 1).variables
    except InputError as error:
        assert str(error)  # noqa: PT017


def test_text_never_reaches_python_or_sympys_parser(monkeypatch):
    seen = []
    for owner, name in (
        (builtins, "eval"),
        (builtins, "exec"),
        (builtins, "compile"),
        (sp.parsing.sympy_parser, "parse_expr"),
    ):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, f=original, **k: seen.append(a[0]) or f(*a, **k)
        )
    problem = read_problem("marked^2 + exp(marked)", ["marked >= -1"], 1)
    assert compile_floats(problem.variables, [problem.cost])([0]) == 1
    assert "marked" not in str(seen)


def test_sympy_input_gives_the_same_answer_as_text():
    a, b = sp.symbols("a b", real=True)
    result = minimize(a**2 + 0.1 * b**2, [sp.Eq(a + b, 1), a >= 0.25])
    assert result == minimize("a^2 + 0.1b^2", ["a + b = 1", "a >= 0.25"])
    assert result.value == sp.Rational(19, 160)


def test_assumptions_restrict_the_domain():
    positive, nonnegative = sp.Symbol("p", positive=True), sp.Symbol("n", nonnegative=True)
    assert minimize(positive + 1 / positive).value == 2
    assert minimize(positive).status == "unknown"
    assert minimize(nonnegative).value == 0


@pytest.mark.parametrize("objective", ["x^x^x^x", "exp(exp(exp(exp(x))))", "((x+1)^999+x)^999"])
def test_a_tower_that_appears_only_at_the_point_is_not_computed(objective):
    assert "not defined at this point" in str(check(objective, [], 9))

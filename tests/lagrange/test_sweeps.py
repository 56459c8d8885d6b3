"""Seeded random problems against CVXPY and multistart SciPy.

SWEEP=0:200 runs that range of seeds, in place of the first few.
"""

import os

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize

from dualgap.lagrange import maximize, minimize

SEEDS = range(*map(int, os.environ.get("SWEEP", "0:10").split(":")))


class Convex:
    """Draws convex functions, each as text and as a CVXPY expression."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.size = int(self.random.integers(1, 7))
        self.scale = self.random.choice([1, 1, 10, 1000])  # whole numbers, or decimals
        self.x = cp.Variable(self.size)

    def numbers(self, *shape, reach=3):
        return self.random.integers(-reach * self.scale, reach * self.scale + 1, shape) / self.scale

    def affine(self):
        row, constant = self.numbers(self.size), self.numbers()
        row[0] += not row.any()
        text = " + ".join(f"{a}*x{i}" for i, a in enumerate(row))
        return f"({text} + {constant})", row @ self.x + constant

    def squares(self, count=None, power=2):
        parts = [self.affine() for _ in range(count or self.size + 1)]
        text = " + ".join(f"{text}^{power}" for text, _ in parts)
        return text, sum(cp.power(expr, power) for _, expr in parts)

    def ball(self):
        centre = self.numbers(self.size, reach=1)
        return " + ".join(f"(x{i} - {c})^2" for i, c in enumerate(centre)), cp.sum_squares(
            self.x - centre
        )

    def draw(self, kind):
        names = [f"x{i}" for i in range(self.size)]
        if kind == "flat":
            return self.squares(1)
        if kind == "quartic":
            (first, one), (second, other) = self.squares(2, 4), self.ball()
            return f"{first} + {second}", one + other
        if kind in ("exp", "logsumexp"):
            parts = [self.affine() for _ in range(3)]
            text = " + ".join(f"exp({text}/2)" for text, _ in parts)
            stack, (ball, expr) = cp.hstack([expr / 2 for _, expr in parts]), self.ball()
            if kind == "exp":
                return f"{text} + {ball}", cp.sum(cp.exp(stack)) + expr
            return f"log({text}) + {ball}", cp.log_sum_exp(stack) + expr
        if kind == "norm":
            centre = self.numbers(self.size)
            text = " + ".join(f"({x} - {c})^2" for x, c in zip(names, centre, strict=True))
            return f"sqrt(1 + {text})", cp.norm(cp.hstack([1, self.x - centre]))
        if kind == "entropy":
            text, expr = self.affine()
            return text + "".join(f" + {x}*log({x})" for x in names), expr - cp.sum(cp.entr(self.x))
        if kind in ("log", "sqrt"):
            (text, expr), function = self.ball(), getattr(cp, kind)
            return text + "".join(f" - {kind}({x})" for x in names), expr - cp.sum(function(self.x))
        return getattr(self, kind)()


def convex_problem(seed):
    source = Convex(seed)
    kinds = [
        "affine",
        "squares",
        "flat",
        "quartic",
        "exp",
        "logsumexp",
        "entropy",
        "log",
        "sqrt",
        "norm",
    ]
    text, objective = source.draw(kinds[seed % len(kinds)])
    inside = source.random.integers(1, 9, source.size) / 4
    source.x.value = inside
    texts, constraints = [], []
    for _ in range(source.random.integers(1, 6)):
        kind = source.random.choice(["affine"] * 5 + ["ball", "ball", "squares", "exp", "norm"])
        left, expr = source.draw(kind)
        bound = round(float(expr.value) + source.random.choice([0.2, 0.5, 1, 2, 2, 3, -1.3]), 2)
        texts.append(f"{left} <= {bound}")
        constraints.append(expr <= bound)
    for _ in range(source.random.integers(0, min(source.size, 3))):
        left, expr = source.affine()
        texts.append(f"{left} = {round(float(expr.value), 6)}")
        constraints.append(expr == round(float(expr.value), 6))
    if source.random.random() < 0.4:
        texts += [f"-4 <= x{i} <= 4" for i in range(source.size)]
        constraints += [source.x >= -4, source.x <= 4]
    return text, texts, cp.Problem(cp.Minimize(objective), constraints)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate", "ignore:Power atom")
@pytest.mark.parametrize("seed", SEEDS)
def test_convex_problems_agree_with_cvxpy(seed):
    objective, constraints, reference = convex_problem(seed)
    result = minimize(objective, constraints, time_limit=60)
    reference.solve(solver=cp.CLARABEL)
    assert result.status == reference.status.removesuffix("_inaccurate")
    assert float(result.value) == pytest.approx(reference.value, rel=2e-5, abs=2e-5)


def polynomial(random, size, degree, terms):
    powers = [
        random.multinomial(random.integers(1, degree + 1), [1 / size] * size) for _ in range(terms)
    ]
    powers, weights = np.array(powers), random.choice([-3, -2, -1, 1, 2, 3], terms)
    monomials = ("*".join(f"x{i}^{n}" for i, n in enumerate(row)) for row in powers)
    text = " + ".join(f"{weight}*{m}" for weight, m in zip(weights, monomials, strict=True))
    return text, lambda x: weights @ np.prod(x**powers, axis=1)


def nonconvex_problem(seed):
    """Return the texts, and the same functions for SciPy."""
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 4))
    text, smooth = polynomial(random, size, random.integers(2, 5), 4)
    wave, hill = seed % 7 == 3, seed % 7 == 5
    text += " + 2*sin(3*x0)" * wave + " - 3*exp(-x0^2)" * hill
    texts, constraints = [], []

    def add(left, function, relation, bound):
        texts.append(f"{left} {relation} {bound}")
        way = 1 if relation == ">=" else -1
        kind = "eq" if relation == "=" else "ineq"
        constraints.append({"type": kind, "fun": lambda x: way * (function(x) - bound)})

    for relation in random.choice(["<=", ">=", "="], random.integers(0, 3), p=[0.4, 0.35, 0.25]):
        add(*polynomial(random, size, random.integers(1, 4), 3), relation, random.integers(-3, 4))
    shape = random.choice(["free", "ball", "sphere", "box"])
    if shape in ("ball", "sphere"):
        squares = " + ".join(f"x{i}^2" for i in range(size))
        add(squares, lambda x: x @ x, "<=" if shape == "ball" else "=", random.integers(1, 9))
    for i in range(size * (shape == "box")):
        add(f"x{i}", lambda x, i=i: x[i], ">=", -2)
        add(f"x{i}", lambda x, i=i: x[i], "<=", 3)

    def objective(x):
        return smooth(x) + 2 * wave * np.sin(3 * x[0]) - 3 * hill * np.exp(-(x[0] ** 2))

    return size, text, texts, objective, constraints


def violation(constraints, x):
    errors = (abs(c["fun"](x)) if c["type"] == "eq" else -c["fun"](x) for c in constraints)
    return max(errors, default=0)


def multistart(cost, constraints, starts, reach):
    bounds = [(-reach, reach)] * starts.shape[1]
    options = {"method": "SLSQP", "bounds": bounds, "constraints": constraints, "tol": 1e-12}
    ends = (optimize.minimize(cost, start, **options).x for start in starts)
    return [cost(x) for x in ends if violation(constraints, x) < 1e-10]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")
@pytest.mark.parametrize("seed", SEEDS if "SWEEP" in os.environ else SEEDS[1::2])
def test_no_claim_about_a_nonconvex_problem_is_refuted_by_scipy(seed, record_property):
    size, text, texts, objective, constraints = nonconvex_problem(seed)
    sense = 1 if seed % 3 else -1
    result = (minimize if sense > 0 else maximize)(text, texts)
    record_property("status", result.status)
    random = np.random.default_rng(seed)
    starts = random.normal(size=(6 if "SWEEP" not in os.environ else 40, size)) * 2

    def cost(x):
        return sense * objective(x)

    if result.status == "unbounded":
        far = [
            np.array([float(path.subs("t", t)) for path in curve(result, size)]) for t in (1e3, 1e4)
        ]
        assert cost(far[1]) < cost(far[0]) - 1
        assert violation(constraints, far[0]) < 1e-4 * (1 + abs(far[0]).max() ** 3 * 1e-10)
        return
    costs = multistart(cost, constraints, starts, 50)
    if result.status == "infeasible":
        assert not costs
    if result.status == "optimal":
        assert min(costs, default=np.inf) >= sense * float(result.value) - 1e-3
    for solution in result.solutions:
        x = np.array([float(solution.point.get(f"x{i}", 0)) for i in range(size)])
        assert violation(constraints, x) < 1e-8 * (1 + abs(x).max() ** 3)
        assert objective(x) == pytest.approx(float(result.value), abs=1e-8)


def curve(result, size):
    return [result.curve.get(f"x{i}", 0 * result.lagrangian) for i in range(size)]
